"""The whisper.cpp engine, on pywhispercpp's low-level binding."""

import math
import re
import sys
from pathlib import Path
from typing import Any

import _pywhispercpp as whisper
import numpy as np
from msgspec import Struct

from backend.engine.contract import SAMPLE_RATE, Load, Loaded, Segment, Transcribe, Transcript
from backend.engine.cores import usable_cores
from backend.errors import ParlourError
from backend.workers.jobs import Handler, Job
from backend.workers.messages import Finding, Probe

FRAMES_PER_SECOND = 50  # of the encoder
WHOLE_WINDOW = 1500
# Flash attention pads a window to a multiple of this, and attends to whatever earlier audio left
# in the padding. So short windows have none, and the whole one is used only on a clean context.
WINDOW_STEP = 256
# The encoder's time follows its window. Whisper was trained on 30 s, and errs more as the window
# shrinks, so text that will be kept gets a longer one than text that will be replaced.
LEAST_WINDOW = {"recording": WHOLE_WINDOW, "phrase": 512, "provisional": 256}
SLACK = {"recording": 0, "phrase": 64, "provisional": 32}
MOST_TOKENS_PER_SECOND = 12  # more than anyone says, so more means that it is looping
LEAST_SAMPLES = SAMPLE_RATE // 5  # whisper.cpp skips anything much shorter
ANNOTATION = re.compile(r"\s*(\[[^\]]*\]|^\s*\([^)]*\)\s*$|^\s*\*[^*]*\*\s*$|♪)")
LOG_ERROR = 4


def encoder_window(mode: str, seconds: float) -> int:
    needed = math.ceil((seconds * FRAMES_PER_SECOND + SLACK[mode]) / WINDOW_STEP) * WINDOW_STEP
    return min(WHOLE_WINDOW, max(LEAST_WINDOW[mode], needed))


class WhisperEngine(Handler):
    def __init__(self) -> None:
        whisper.whisper_log_set(lambda level, text: level == LOG_ERROR and sys.stderr.write(text))
        self._context: Any = None
        self._threads = 1

    def handle(self, job: Job) -> Struct:
        match request := job.request:
            case Load():
                return self._load(request)
            case Probe():
                return Finding(whisper.whisper_print_system_info())
            case Transcribe() if self._context:
                return self._transcribe(request, job)
        return super().handle(job)

    def _load(self, request: Load) -> Loaded:
        path = Path(request.path)
        if not path.is_file():
            raise ParlourError(f"The model file {path} is gone. Add it again where it is now.")
        if self._context:
            whisper.whisper_free(self._context)
        params = whisper.whisper_context_default_params()
        params.flash_attn = True
        self._context = whisper.whisper_init_from_file_with_params(request.path, params)
        self._loaded, self._clean = request, True
        self._threads = request.tuning.threads or usable_cores()
        # The binding wraps a null context without a word. Using one ends the worker, and it is
        # better that this happens now than with the user's speech in hand.
        self._multilingual = whisper.whisper_is_multilingual(self._context)
        return Loaded(path.stem, "speech", WHOLE_WINDOW, "", "CPU")

    def _transcribe(self, request: Transcribe, job: Job) -> Transcript:
        samples = np.frombuffer(request.samples, np.float32)
        seconds = len(samples) / SAMPLE_RATE
        samples = np.pad(samples, (0, max(0, LEAST_SAMPLES - len(samples))))
        language = request.language if self._multilingual else "en"
        if language and whisper.whisper_lang_id(language) < 0:
            raise ParlourError(
                f"Whisper knows no language “{language}”. Use a code such as en or de."
            )
        window = encoder_window(request.mode, seconds)
        if window == WHOLE_WINDOW and not self._clean:
            self._load(self._loaded)
        self._clean = window == WHOLE_WINDOW
        segments = self._run(request, samples, language, window, job)
        looping = len(segments) == 1 and whisper.whisper_full_n_tokens(
            self._context, 0
        ) >= self._most_tokens(seconds)
        if request.mode == "phrase" and (looping or not segments):
            again = Transcribe(b"", language, request.translate)  # the careful way, without context
            segments = self._run(again, samples, language, window + WINDOW_STEP, job)
        language = language or whisper.whisper_lang_str(whisper.whisper_full_lang_id(self._context))
        kept = (Segment(each.start, min(each.end, seconds), each.text) for each in segments)
        return Transcript(tuple(kept), language or "", seconds)

    @staticmethod
    def _most_tokens(seconds: float) -> int:
        return min(220, int(MOST_TOKENS_PER_SECOND * seconds) + 12)

    def _run(
        self, request: Transcribe, samples: Any, language: str | None, window: int, job: Job
    ) -> list[Segment]:
        params = whisper.whisper_full_default_params(
            whisper.whisper_sampling_strategy.WHISPER_SAMPLING_GREEDY
        )
        params.n_threads = self._threads
        params.print_progress = params.print_realtime = False
        params.language = language or "en"
        params.translate = request.translate and self._multilingual
        params.no_context = params.suppress_nst = True
        params.audio_ctx = window
        if request.context:
            params.initial_prompt = request.context
        if request.mode != "recording":
            params.single_segment = params.no_timestamps = True
            params.temperature_inc = 0.0
            params.max_tokens = self._most_tokens(len(samples) / SAMPLE_RATE)
        if not language:
            # Detection runs before the window is taken from `params`, on the last call's. So
            # make a call that sets the window and ends before the encoder.
            params.set_encoder_begin_callback(lambda *_: False)
            whisper.whisper_full(self._context, params, samples, LEAST_SAMPLES)
            params.clear_encoder_begin_callback()
            params.language = ""
        params.set_abort_callback(job.should_stop)
        failed = whisper.whisper_full(self._context, params, samples, len(samples))
        job.check()
        if failed:
            raise ParlourError(f"The speech model failed (code {failed}). Try again.")
        segments = []
        for index in range(whisper.whisper_full_n_segments(self._context)):
            text = whisper.whisper_full_get_segment_text(self._context, index).decode(
                errors="ignore"
            )
            if any(map(str.isalnum, text := ANNOTATION.sub("", text))):
                start = whisper.whisper_full_get_segment_t0(self._context, index) / 100
                end = whisper.whisper_full_get_segment_t1(self._context, index) / 100
                segments.append(Segment(start, end, text))
        return segments
