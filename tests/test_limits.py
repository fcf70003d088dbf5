"""Past each limit the refusal names it, and comes before the input has been taken in."""

import os
import struct
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.support import files
from tests.support.command_line import PARLOUR

MOST_MEMORY = 200_000_000
ATTACH = ("ask", "-m", "repeater", "Hi", "--attach")


def sparse(path, size, head=b""):
    path.write_bytes(head)
    os.truncate(path, size)
    return path


def claiming(path, member, size):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, "[]")
        archive.getinfo(member).file_size = size
    return path


def nine_hours(path):
    size, rate = 9 * 3600 * 8000, 8000
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, rate, rate, 1, 8)
    head = struct.pack("<4sI4s", b"RIFF", size + 36, b"WAVE") + form
    return sparse(path, 44 + size, head + struct.pack("<4sI", b"data", size))


CASES = {
    "2 MB": lambda at: ("ask", "-m", "repeater", "-"),
    "200 MB": lambda at: (*ATTACH, sparse(at / "a.txt", 10**10)),
    "5,000": lambda at: (*ATTACH, files.pdf(at / "a.pdf", *["Page"] * 5001)),
    "1 GB": lambda at: (*ATTACH, claiming(at / "a.docx", "word/document.xml", 2 * 10**9)),
    "8 hours": lambda at: ("transcribe", "-m", "repeater", nine_hours(at / "a.wav")),
    "5 GB": lambda at: ("import", claiming(at / "a.zip", "conversations.json", 6 * 10**9)),
}


@pytest.mark.parametrize("limit", CASES)
def test_input_past_a_limit_is_refused_with_little_work(tmp_path, limit):
    command = ["time", "-qf", "%M %U", PARLOUR, *CASES[limit](tmp_path)]
    with Path("/dev/zero").open("rb") as endless:
        done = subprocess.run(command, stdin=endless, capture_output=True, text=True)
    *_, message, usage = done.stderr.splitlines()
    kilobytes, seconds = usage.split()
    assert done.returncode == 1 and limit in message
    assert int(kilobytes) * 1024 < MOST_MEMORY and float(seconds) < 10
