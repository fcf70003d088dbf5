"""Where an export goes, and in what form."""

import json
import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.support.command_line import PARLOUR, parlour, refusal
from tests.support.stored import add_chat, opened


@pytest.fixture(autouse=True)
def chat(profile):
    with opened(profile) as db:
        add_chat(db, "secret \x1b[2J \x9b31m", title="\x1b]0;title\x07")


def test_a_file_keeps_its_permissions_and_a_new_one_is_private(tmp_path):
    (shared := tmp_path / "shared.md").touch()
    shared.chmod(0o640)
    for path, mode in ((shared, 0o640), (tmp_path / "new.md", 0o600)):
        parlour("export", "-o", path)
        assert (path.stat().st_mode & 0o777, "secret" in path.read_text()) == (mode, True)


def test_links_and_pipes_are_written_to(tmp_path):
    for kind in ("symlink_to", "hardlink_to"):
        (target := tmp_path / f"{kind}.md").write_text("old")
        getattr(link := tmp_path / kind, kind)(target)
        assert "no chat" in refusal("export", "--chat", "wrong", "-o", link)
        assert target.read_text() == "old"
        parlour("export", "-o", link)
        assert link.samefile(target) and "secret" in target.read_text()
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(parlour, "export", "-o", pipe)
        assert "secret" in pipe.read_text()
    assert "secret" in parlour("export", "-o", "/dev/stdout").stdout


def test_the_files_name_chooses_the_format_unless_one_is_given(tmp_path):
    for name, flags, start in (
        ("a.JSON", (), "["),
        ("a.html", (), "<!doctype"),
        ("a.json", ("--format", "md"), "# "),
    ):
        parlour("export", *flags, "-o", tmp_path / name)
        assert (tmp_path / name).read_text().startswith(start)


@pytest.mark.parametrize("style", ["md", "html", "json"])
def test_no_escape_sequence_reaches_a_terminal(style):
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([PARLOUR, "export", "--format", style], stdout=theirs), suppress(OSError):
        os.close(theirs)
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    assert "secret" in shown.decode() and not set(shown.decode()) & set("\x1b\x9b\x07")
    if style == "json":
        assert json.loads(shown) == json.loads(parlour("export", "--json").stdout)
