"""Queries on projects. A chat belongs to the project whose name is its folder."""

import json
from collections.abc import Iterable
from typing import Any

import apsw
from msgspec import Struct, structs

from backend.conversation.listings import ProjectFile
from backend.conversation.messages import Passage, Project, new_id
from backend.errors import ParlourError
from backend.store import passages, search
from backend.store.rows import as_json, struct_from, text_from

COLUMNS = (
    "CAST(name AS BLOB), id, CAST(system AS BLOB), model, CAST(paths AS BLOB),"
    " (SELECT count(*) FROM project_files WHERE project = projects.id AND version != '')"
)


class ArchivedProject(Struct, frozen=True):
    """A project with its documents, for export, import and restoring. Its chats go apart."""

    project: Project
    files: list[ProjectFile] = []
    passages: list[Passage] = []


def where(db: apsw.Connection, condition: str, *values: str) -> list[Project]:
    query = f"SELECT {COLUMNS} FROM projects WHERE {condition} ORDER BY name COLLATE NOCASE"
    found: Any = db.execute(query, values)
    return [
        Project(text_from(name), id, text_from(system), model, tuple(struct_from(paths, list)), n)
        for name, id, system, model, paths, n in found
    ]


def listed(db: apsw.Connection) -> list[Project]:
    return where(db, "deleted IS NULL")


def named(db: apsw.Connection, name: str) -> Project | None:
    return next(iter(where(db, "name = ? AND deleted IS NULL", name)), None)


def with_id(db: apsw.Connection, project: str) -> Project | None:
    """Finds a project, in the bin or not."""
    return next(iter(where(db, "id = ?", project)), None)


def ensure(db: apsw.Connection, name: str) -> None:
    """Makes sure that a chat's folder is a project, and not one in the bin."""
    if name:
        db.execute(
            "INSERT INTO projects (id, name) VALUES (?, ?)"
            " ON CONFLICT (name) DO UPDATE SET deleted = NULL",
            (new_id(), name),
        )


def require_free(db: apsw.Connection, name: str) -> None:
    if not name.strip():
        raise ParlourError("A project needs a name.")
    if where(db, "name = ?", name):
        place = "" if named(db, name) else " in Recently deleted"
        raise ParlourError(f"There is a project called {name}{place}. Pick another name.")


def create(db: apsw.Connection, name: str) -> Project:
    require_free(db, name)
    ensure(db, name)
    return where(db, "name = ?", name)[0]


def amend(db: apsw.Connection, project_id: str, changes: dict[str, object]) -> Project:
    if (old := with_id(db, project_id)) is None:
        raise ParlourError("This project has been deleted.")
    new = structs.replace(old, **changes)
    if new.name != old.name:
        require_free(db, new.name)
        db.execute("UPDATE chats SET folder = ? WHERE folder = ?", (new.name, old.name))
    db.execute(
        "UPDATE projects SET name = ?, system = ?, model = ?, paths = ? WHERE id = ?",
        (new.name, new.system, new.model, as_json(new.paths), new.id),
    )
    return new


def chat_ids(db: apsw.Connection, project: str) -> list[str]:
    """Lists a project's chats: for one in the bin, those that went there with it."""
    found = db.execute(
        "SELECT chats.id FROM projects JOIN chats ON folder = name"
        " WHERE projects.id = ? AND chats.deleted IS projects.deleted",
        (project,),
    )
    return [chat for (chat,) in found]


def files(db: apsw.Connection, project: str) -> list[ProjectFile]:
    query = "SELECT name, path, version, notice FROM project_files WHERE project = ? ORDER BY name"
    return [ProjectFile(*row) for row in db.execute(query, (project,))]


def drop_files(db: apsw.Connection, project: str, names: Iterable[str]) -> None:
    among = (project, json.dumps(list(names)))
    theirs = "FROM passages WHERE document = ? AND file IN (SELECT value FROM json_each(?))"
    with search.deleting(db, "passage_search", db.execute(f"SELECT count(*) {theirs}", among).get):
        db.execute(f"DELETE {theirs}", among)
    db.execute(
        "DELETE FROM project_files WHERE project = ? AND name IN (SELECT value FROM json_each(?));"
        "DELETE FROM notes WHERE document = ?",
        (*among, project),
    )


def add_to_file(
    db: apsw.Connection, project: str, file: ProjectFile, content: Iterable[Passage]
) -> None:
    """Stores some of a file's passages. Until it has a version, it counts as not yet read."""
    if not db.execute("SELECT 1 FROM projects WHERE id = ?", (project,)).get:
        raise ParlourError("This project has been deleted.")
    passages.add(db, project, project, content)
    db.execute(
        "REPLACE INTO project_files (project, name, path, version, notice) VALUES (?, ?, ?, ?, ?)",
        (project, *file),
    )


def pack(db: apsw.Connection, project: Project) -> ArchivedProject:
    return ArchivedProject(project, files(db, project.id), passages.of(db, project.id))


def unpack(db: apsw.Connection, archived: ArchivedProject) -> bool:
    """Adds what the project of the same id or name lacks, and says whether there was any."""
    theirs = archived.project
    before = with_id(db, theirs.id) or next(iter(where(db, "name = ?", theirs.name)), None)
    if before is None:
        db.execute("INSERT INTO projects (id, name) VALUES (?, ?)", (theirs.id, theirs.name))
    ours = before or Project(theirs.name, theirs.id)
    was_listed = before is not None and named(db, ours.name) is not None
    ensure(db, ours.name)
    changes: dict[str, object] = {
        "system": ours.system or theirs.system,
        "model": ours.model or theirs.model,
        "paths": tuple(dict.fromkeys(ours.paths + theirs.paths)),
    }
    amended = amend(db, ours.id, changes)
    present = {file.name for file in files(db, ours.id)}
    missing = {
        file.name: (file, list[Passage]()) for file in archived.files if file.name not in present
    }
    for passage in archived.passages:
        if passage.file in missing:
            missing[passage.file][1].append(passage)
    for file, content in missing.values():
        add_to_file(db, ours.id, file, content)
    return bool(missing) or amended != ours or not was_listed
