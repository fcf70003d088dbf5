"""`parlour project`."""

import click
import msgspec

from app.cli.running import (
    ProgressLine,
    json_flag,
    name_or_path,
    print_json,
    tell,
    through_owner,
    with_services,
    write,
)
from app.commands import SetUpProject
from backend.conversation.messages import Project
from backend.documents.requests import readable_name
from backend.profile import Profile
from backend.units import counted

PATH = click.Path(resolve_path=True)


def project_line(project: Project) -> str:
    return f"{project.id}  {project.name}  {counted(project.files, 'file')}\n"


@click.command()
@click.argument("name", required=False)
@click.option("--add", multiple=True, type=PATH, help="A file or a folder to read and follow.")
@click.option("--remove", multiple=True, type=PATH, help="One to follow no longer.")
@click.option("--system", help="Instructions for every chat in it.")
@click.option("-m", "--model", help="The model that its new chats use.")
@json_flag
@click.pass_obj
def project(
    profile: Profile,
    name: str | None,
    add: tuple[str, ...],
    remove: tuple[str, ...],
    system: str | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Make or change a project, and read what has changed in it. With no NAME, list them."""
    if name is None:
        if add or remove or system or model:
            raise click.UsageError("Name the project.")
        found = with_services(profile, lambda services: services.projects.listed())
        if as_json:
            print_json(found)
        else:
            write("".join(map(project_line, found)))
        return
    command = SetUpProject(
        name, tuple(map(readable_name, add)), remove, system, name_or_path(model)
    )
    with ProgressLine() as progress:
        report = through_owner(profile, command, progress)
    if as_json:
        more = {"read": report.read, "notices": report.notices}
        print_json(msgspec.structs.asdict(report.project) | more)
        return
    for notice in report.notices:
        tell(notice)
    write(project_line(report.project))
