"""Synthesised speech, and a sound server whose microphone hears what a test plays."""

import asyncio
import os
import subprocess
import time
from contextlib import contextmanager

import numpy as np

RAW = ["-f", "f32le", "-ac", "1", "-ar", "16000"]


def spoken(text):
    """With Flite, which ffmpeg carries. Whisper mishears eSpeak."""
    voice = ["-f", "lavfi", "-i", f"flite=text='{text}':voice=rms"]
    raw = subprocess.run(
        ["ffmpeg", "-v", "error", *voice, *RAW, "-"], capture_output=True, check=True
    )
    return np.frombuffer(raw.stdout, np.float32)


def hush(seconds, level=2e-4):
    return np.random.default_rng(0).normal(0, level, int(16000 * seconds)).astype(np.float32)


def save(path, samples, *options):
    subprocess.run(
        ["ffmpeg", "-v", "error", *RAW, "-i", "-", *options, path],
        input=samples.tobytes(),
        check=True,
    )
    return path


async def play(samples):
    player = await asyncio.to_thread(
        subprocess.run,
        [
            "paplay",
            "--raw",
            "--format=float32le",
            "--rate=16000",
            "--channels=1",
            "--device=room",
            "--latency-msec=50",
        ],
        input=samples.tobytes(),
    )
    assert player.returncode == 0


def plug_in(name):
    """Returns what unplugs it. Like many real microphones, it offers 48 kHz stereo."""
    load = [
        "pactl",
        "load-module",
        "module-remap-source",
        "master=room.monitor",
        f"source_name={name}",
    ]
    module = subprocess.run(
        [*load, f"source_properties=device.description={name}"],
        capture_output=True,
        text=True,
        check=True,
    )
    return lambda: subprocess.run(["pactl", "unload-module", module.stdout.strip()], check=True)


@contextmanager
def sound_server(folder):
    socket = folder / "socket"
    modules = [
        f"module-native-protocol-unix auth-anonymous=1 socket={socket}",
        "module-null-sink sink_name=room rate=48000 channels=2 norewinds=1",
    ]
    os.environ["PULSE_SERVER"] = f"unix:{socket}"
    command = [
        "pulseaudio",
        "-n",
        "--exit-idle-time=-1",
        "--use-pid-file=no",
        *(f"--load={each}" for each in modules),
    ]
    private = {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder), "XDG_CONFIG_HOME": str(folder)}
    private |= {"DBUS_SESSION_BUS_ADDRESS": "disabled:", "DISPLAY": ""}  # or it starts a bus
    with subprocess.Popen(command, env=os.environ | private, stderr=subprocess.DEVNULL) as server:
        try:
            while not socket.exists():
                assert server.poll() is None
                time.sleep(0.05)
            plug_in("built-in")
            subprocess.run(["pactl", "set-default-source", "built-in"], check=True)
            yield
        finally:
            server.terminate()
