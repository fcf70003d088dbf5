"""What the workers that decode audio and detect speech are asked."""

from msgspec import Struct

from backend.workers.messages import Request
from backend.workers.worker import Program

DECODER = Program("backend.voice.decoder:Decoder")
LISTENER = Program("backend.voice.listener:Listener")


class Samples(Struct, frozen=True):
    samples: bytes  # empty at the end
    duration: float


class DecodeAudio(Request[Samples], frozen=True):
    path: str


class SpeechChances(Struct, frozen=True):
    frames: list[float]


class DetectSpeech(Request[SpeechChances], frozen=True):
    samples: bytes
    restart: bool = False
