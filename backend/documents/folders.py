"""The files in a folder, and which of a project's have changed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from backend.conversation.listings import ProjectFile
from backend.documents.requests import readable_name
from backend.errors import ParlourError

NOT_DOCUMENTS = {"node_modules", "__pycache__"}
MOST_FILES = 20_000


class Changes(NamedTuple):
    to_read: dict[Path, ProjectFile]
    outdated: list[str]  # the names of files that have changed or gone


def files_below(folder: Path) -> Iterator[Path]:
    """Lists a folder's files, but for links and hidden ones, which often hold secrets."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n not in NOT_DOCUMENTS)
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def files_of(roots: Sequence[str]) -> dict[Path, ProjectFile]:
    """Lists the files that a project follows, each under a name of its own."""
    found: dict[Path, ProjectFile] = {}
    names: set[str] = set()
    for root in map(Path, roots):
        for path in islice(files_below(root), MOST_FILES + 1) if root.is_dir() else [root]:
            plain = readable_name(path.relative_to(root.parent).as_posix())
            numbered = (f"{plain} ({number})" if number > 1 else plain for number in count(1))
            with suppress(OSError):  # it has gone
                if path not in found:
                    file, name = path.stat(), next(each for each in numbered if each not in names)
                    version = f"{file.st_size} {file.st_mtime_ns}"
                    found[path] = ProjectFile(name, readable_name(str(path)), version)
                    names.add(name)
        if len(found) > MOST_FILES:
            raise ParlourError(f"A project can have {MOST_FILES:,} files. Add a smaller folder.")
    return found


def changes(roots: Sequence[str], known: Sequence[ProjectFile]) -> Changes:
    """Compares the disk with what was read. What came from a path that is missing is kept."""
    now, read = files_of(roots), {file[:3] for file in known}
    to_read = {path: file for path, file in now.items() if file[:3] not in read}
    unchanged = {file.name for path, file in now.items() if path not in to_read}
    taken = {file.name for file in to_read.values()}
    missing = [root for root in roots if not Path(root).exists()]

    def is_kept(file: ProjectFile) -> bool:
        is_away = any(map(Path(file.path).is_relative_to, missing))
        return file.name in unchanged or (is_away and file.name not in taken)

    return Changes(to_read, [file.name for file in known if not is_kept(file)])
