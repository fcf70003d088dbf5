"""Dictation at real-time pace, beside whisper.cpp given the whole recording at stop."""

import argparse
import asyncio
import re
import subprocess
import tempfile
import time
from pathlib import Path

import jiwer
import numpy as np
import psutil

from backend.engine.contract import SAMPLE_RATE
from backend.voice.dictation import Dictation
from backend.voice.phrases import FRAME
from benchmarks.harness import compare, heading, row, session, spread
from benchmarks.peers import WhisperServer
from tests.support.sound import RAW, save, spoken


def load_clips(folder):
    """Each from just before its first word to the end of its last, with its transcript."""
    clips = []
    for path in sorted(p for p in Path(folder).iterdir() if p.suffix != ".txt"):
        decoded = subprocess.run(
            ["ffmpeg", "-v", "error", "-i", path, *RAW, "-"], capture_output=True, check=True
        )
        samples = np.frombuffer(decoded.stdout, np.float32)
        loudness = np.sqrt(np.convolve(samples**2, np.ones(320) / 320, "same"))
        loud = np.flatnonzero(loudness > loudness.max() / 30)
        clips.append(
            (samples[max(0, loud[0] - 1600) : loud[-1]], path.with_suffix(".txt").read_text())
        )
    return clips


def quiet(seconds):
    return np.random.default_rng(0).normal(0, 3e-4, int(seconds * SAMPLE_RATE)).astype(np.float32)


def joined(clips, seconds, first=0):
    """Clips with half a second between them, until they last this long."""
    pieces, texts = [], []
    while sum(map(len, pieces)) < seconds * SAMPLE_RATE:
        samples, text = clips[(first + len(texts)) % len(clips)]
        pieces += [quiet(0.5), samples]
        texts.append(text)
    return np.concatenate(pieces[1:]), " ".join(texts)


async def dictate(services, samples, on_text=lambda text: None):
    """Seconds to the first words, the time of stop, and the final text."""
    dictation, shown = Dictation(services.speech), []

    def note(settled, provisional):
        shown.append(time.perf_counter())
        on_text(settled + provisional)

    dictation.changed.connect(note)
    running, began = asyncio.create_task(dictation.run()), time.perf_counter()
    for start in range(0, len(samples), FRAME):
        block = samples[start : start + FRAME]
        await asyncio.sleep(
            max(0, began + (start + len(block)) / SAMPLE_RATE - time.perf_counter())
        )
        dictation.feed(block.tobytes())
    stopped = time.perf_counter()
    dictation.stop()
    text = await running
    return shown[0] - began, stopped, text


def error_rate(truths, heard):
    def bare(text):
        return " ".join(re.sub(r"[^a-z0-9' ]", " ", text.lower()).split())

    return f"{100 * jiwer.wer([*map(bare, truths)], [*map(bare, heard)]):.1f}%"


async def race(ours, peer, name, clips, delay, *, score=False):
    waits, texts, firsts = ([], []), ([], []), []
    for samples, _ in clips:
        samples = np.concatenate([samples, quiet(delay)])
        first, stopped, text = await dictate(ours.services, samples)
        results = (
            (time.perf_counter() - stopped, text),
            await asyncio.to_thread(peer.transcribe, samples),
        )
        firsts.append(first)
        for side, (seconds, text) in enumerate(results):
            waits[side].append(seconds)
            texts[side].append(text)
    compare(f"stop to final text, {name}, stop after {delay * 1000:.0f} ms", *waits, "s")
    if score:
        row(
            f"word error rate, {name}",
            *(error_rate([text for _, text in clips], side) for side in texts),
            "",
        )
        row(f"first words on screen, {name}", spread(firsts, " s"), "", "")


async def transcribe_file(ours, clips, minutes):
    """Seconds taken, the text, the true text, and the most memory that Parlour's processes held."""
    peak = 0

    def watch(_):
        nonlocal peak
        family = [
            each
            for each in psutil.Process().children()
            if "worker_main" in " ".join(each.cmdline())
        ]
        peak = max(peak, sum(each.memory_info().rss for each in (psutil.Process(), *family)))

    samples, truth = joined(clips, 60 * minutes)
    with tempfile.TemporaryDirectory() as folder:
        path = save(Path(folder, "long.wav"), samples)
        del samples
        began = time.perf_counter()
        heard = await ours.services.inference.transcribe(path, watch)
    return time.perf_counter() - began, heard.text, truth, peak


async def numbered(ours):
    """Five minutes of synthetic speech, fed all at once."""
    pieces = []
    while sum(map(len, pieces)) < 300 * SAMPLE_RATE:
        number = 11 + len(pieces) // 2
        pieces += [
            spoken(f"This is sentence number {number} of the test."),
            quiet((0.2, 0.5, 0.9)[number % 3]),
        ]
    dictation = Dictation(ours.services.speech)
    dictation.feed(np.concatenate(pieces).tobytes())
    dictation.stop()
    heard = re.findall(r"\d+", await dictation.run())
    said = [str(11 + n) for n in range(len(pieces) // 2)]
    row(
        f"{len(said)} numbered sentences",
        "each once, in order" if heard == said else " ".join(heard),
        "",
        "",
    )


async def main(options):
    clips = load_clips(options.clips)
    short = [clip for clip in clips if 3.5 < len(clip[0]) / SAMPLE_RATE < 7]
    with WhisperServer(options.whisper_server, options.model) as peer:
        async with session(options.model, language="en") as ours:
            await dictate(ours.services, clips[1][0])
            peer.transcribe(clips[1][0])
            heading("Measure", "Parlour", "whisper.cpp", "Ratio")
            if "short" in options.parts:
                for delay in (0.3, 0, 0.8):
                    await race(ours, peer, f"{len(short)} clips of about 5 s", short, delay)
            if "all" in options.parts:
                await race(ours, peer, f"all {len(clips)} clips", clips, 0.3, score=True)
            if "minute" in options.parts:
                await race(ours, peer, "60 s", [joined(clips, 58)], 0.3, score=True)
            if "numbered" in options.parts:
                await numbered(ours)
            if "memory" in options.parts:
                await ours.services.settings.update(speech_model="repeater")
                for minutes in (10, 60):
                    peak = (await transcribe_file(ours, clips, minutes))[3]
                    row(
                        f"memory for a {minutes}-minute file, without Whisper's own",
                        f"{peak / 1e6:.0f} MB",
                        "",
                        "",
                    )
                await ours.services.settings.update(speech_model=None)
            if "file" in options.parts:
                seconds, text, truth, _ = await transcribe_file(ours, clips, options.minutes)
                samples, _ = joined(clips, 60 * options.minutes)
                peer_seconds, peer_text = await asyncio.to_thread(peer.transcribe, samples)
                compare(f"a {options.minutes}-minute file", [seconds], [peer_seconds], "s")
                row(
                    "its word error rate",
                    error_rate([truth], [text]),
                    error_rate([truth], [peer_text]),
                    "",
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("whisper_server")
    parser.add_argument("model")
    parser.add_argument("clips", help="a folder of audio files, each beside its transcript as .txt")
    parser.add_argument(
        "--parts", nargs="+", default=["short", "all", "minute", "numbered", "memory", "file"]
    )
    parser.add_argument("--minutes", type=int, default=10)
    asyncio.run(main(parser.parse_args()))
