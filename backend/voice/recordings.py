"""Transcribes audio files a window at a time, so memory stays flat however long they are."""

import asyncio
from contextlib import aclosing
from pathlib import Path
from typing import Literal

from backend.engine.contract import Load, Segment, Transcribe, Transcript
from backend.voice.phrases import (
    BYTES_PER_SECOND,
    FRAME_BYTES,
    FRAMES_PER_SECOND,
    frames,
    recording_window,
)
from backend.voice.requests import DECODER, LISTENER, DecodeAudio, DetectSpeech
from backend.voice.speech import Speech
from backend.workers.messages import OnEvent, Progress
from backend.workers.worker import Worker

# Not .ts or .mts, which are more often TypeScript than video.
AUDIO_SUFFIXES = (
    *(".wav", ".w64", ".aif", ".aiff", ".aifc", ".au", ".caf", ".flac", ".ape", ".wv", ".tta"),
    *(".mp2", ".mp3", ".mpga", ".aac", ".m4a", ".m4b", ".m4r", ".ac3", ".eac3", ".wma", ".mka"),
    *(".ogg", ".oga", ".opus", ".spx", ".weba", ".amr", ".awb", ".3ga", ".gsm"),
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"),
    *(".mpg", ".mpeg", ".vob", ".m2ts", ".3gp", ".3g2", ".mxf"),
)
WINDOW = frames(29.9)

Format = Literal["text", "srt", "vtt"]


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def stamp(seconds: float, point: str) -> str:
    whole, thousandths = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{thousandths:03}"


def formatted(transcript: Transcript, style: Format) -> str:
    if style == "text":
        return "".join(f"{segment.text.strip()}\n" for segment in transcript.segments)
    cues = ["WEBVTT\n"] if style == "vtt" else []
    for number, segment in enumerate(transcript.segments, 1):
        point, text = ("." if style == "vtt" else ","), " ".join(segment.text.split())
        text = text.replace("&", "&amp;").replace("<", "&lt;") if style == "vtt" else text
        times = f"{stamp(segment.start, point)} --> {stamp(segment.end, point)}"
        cues.append(f"{number}\n{times}\n{text.replace('-->', '→')}\n")
    return "\n".join(cues)


class Recordings:
    def __init__(self, speech: Speech) -> None:
        self._speech = speech

    async def transcribe(
        self,
        path: Path,
        on_event: OnEvent,
        model: str | None = None,
        language: str | None = None,
        hint: str = "",
    ) -> Transcript:
        speech, settings = self._speech, self._speech.settings.current
        load, language = await speech.load_request(model), language or settings.language
        loading = asyncio.create_task(speech.host.preload(load))
        try:
            with speech.host.series():
                return await self._transcribe(load, path, on_event, language, hint)
        finally:
            loading.cancel()

    async def _transcribe(
        self, load: Load, path: Path, on_event: OnEvent, language: str | None, hint: str
    ) -> Transcript:
        speech, settings = self._speech, self._speech.settings.current
        audio, chances = bytearray(), list[float]()
        segments: list[Segment] = []
        passed, duration, last = 0, 0.0, False
        # A listener of its own, since dictation may be using the other.
        async with aclosing(Worker(DECODER)) as decoder, aclosing(Worker(LISTENER)) as listener:
            while chances or not last:
                while len(chances) <= WINDOW and not last:
                    block = await decoder.call(DecodeAudio(str(path)))
                    duration, last = block.duration, not block.samples
                    audio += block.samples
                    unheard = bytes(audio[len(chances) * FRAME_BYTES :])
                    chances += (await listener.call(DetectSpeech(unheard))).frames
                offset = passed / FRAMES_PER_SECOND
                on_event(Progress("Transcribing", offset, duration))
                span, used = recording_window(chances, WINDOW, last=last)
                if span:
                    samples = bytes(audio[span.start * FRAME_BYTES : span.end * FRAME_BYTES])
                    request = Transcribe(
                        samples, language, settings.translate, speech.context(hint)
                    )
                    heard = await speech.transcribe(load, request)
                    offset += span.start / FRAMES_PER_SECOND
                    segments += (
                        Segment(s.start + offset, s.end + offset, s.text) for s in heard.segments
                    )
                    language = heard.language
                del audio[: used * FRAME_BYTES], chances[:used]
                passed += used
        return Transcript(
            tuple(segments), language or "", (passed * FRAME_BYTES + len(audio)) / BYTES_PER_SECOND
        )
