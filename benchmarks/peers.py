"""Natively built llama-server and whisper-server, run and timed over their own HTTP APIs."""

import base64
import http.client
import io
import json
import socket
import subprocess
import time
import wave
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from backend.engine.cores import usable_cores


class Timed(NamedTuple):
    first_token_s: float
    tokens_per_s: float
    prompt_tokens: int
    text: str


class Server:
    def __init__(self, program, model, *options):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        command = [
            program,
            "-m",
            model,
            "--host",
            "127.0.0.1",
            "--port",
            self.port,
            "-t",
            usable_cores(),
            *options,
        ]
        self.process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while True:
            assert self.process.poll() is None, f"{program} failed to start"
            with suppress(OSError):
                if self.request("GET", "/health").status == 200:
                    return
            time.sleep(0.005)

    def request(self, method, path, body=None, kind="application/json"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request(
            method,
            path,
            json.dumps(body) if isinstance(body, dict) else body,
            {"Content-Type": kind},
        )
        return connection.getresponse()

    def post(self, path, body):
        response = self.request("POST", path, body)
        assert response.status == 200, response.read()
        return json.load(response)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


def with_picture(picture, text):
    """Makes the content of a message that has a picture ahead of its text."""
    address = f"data:image/*;base64,{base64.b64encode(picture).decode()}"
    return [{"type": "image_url", "image_url": {"url": address}}, {"type": "text", "text": text}]


class LlamaServer(Server):
    def __init__(self, program, model, context, *options):
        super().__init__(program, model, "-c", context, "-np", 1, *options)

    def chat(self, texts, **options):
        """Times a reply. `texts` alternate between the user and the model."""
        messages = [
            {"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)
        ]
        body = {
            "messages": messages,
            "stream": True,
            "stream_options": {"include_usage": True},
        } | options
        began, times, text, usage = time.perf_counter(), [], "", {}
        response = self.request("POST", "/v1/chat/completions", body)
        assert response.status == 200, response.read()
        for line in response:
            if line.startswith(b"data: {"):
                chunk = json.loads(line[6:])
                usage = chunk.get("usage") or usage
                for choice in chunk["choices"]:
                    times.append(time.perf_counter())
                    text += choice["delta"].get("content") or ""
        speed = (usage["completion_tokens"] - 1) / (times[-1] - times[0])
        return Timed(times[0] - began, speed, usage["prompt_tokens"], text)


class WhisperServer(Server):
    def __init__(self, program, model):
        super().__init__(program, model, "--best-of", 1, "--beam-size", 1, "--language", "en")

    def transcribe(self, samples):
        with wave.open(audio := io.BytesIO(), "wb") as file:
            file.setparams((1, 2, 16_000, 0, "NONE", ""))
            file.writeframes((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes())
        head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'
        began = time.perf_counter()
        body = head + audio.getvalue() + b"\r\n--edge--\r\n"
        text = json.load(
            self.request("POST", "/inference", body, "multipart/form-data; boundary=edge")
        )["text"]
        return time.perf_counter() - began, " ".join(text.split())
