"""`parlour pull`, `add`, `models` and `remove`."""

from pathlib import Path

import click

from app.cli.running import (
    ProgressLine,
    json_flag,
    print_json,
    refresh_window,
    with_services,
    write,
)
from backend.models.library import LocalModel
from backend.profile import Profile
from backend.units import size_text


def as_record(model: LocalModel) -> dict[str, object]:
    facts = model.facts
    return {
        "name": model.name,
        "kind": model.kind,
        "path": model.path,
        "size": facts.size,
        "quant": facts.quant,
        "architecture": facts.architecture,
    }


def report(
    profile: Profile, changed: list[LocalModel], as_json: bool, sentence: str = "is ready."
) -> None:
    refresh_window(profile)
    if as_json:
        records = [as_record(model) for model in changed]
        print_json(records[0] if len(records) == 1 else records)
    else:
        write("".join(f"{model.name} {sentence}\n" for model in changed))


@click.command()
@click.argument("repo", metavar="REPO[:QUANT]")
@json_flag
@click.pass_obj
def pull(profile: Profile, repo: str, as_json: bool) -> None:
    """Download a model from Hugging Face, converting it if need be."""
    with ProgressLine() as progress:
        model = with_services(profile, lambda services: services.manager.pull(repo, progress))
    report(profile, [model], as_json)


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--name", help="What to call the model.")
@click.option("--quant", help="The quantisation for converted safetensors.  [default: Q8_0]")
@json_flag
@click.pass_obj
def add(profile: Profile, path: Path, name: str | None, quant: str | None, as_json: bool) -> None:
    """Use a model file where it lies, or convert a folder of safetensors."""
    with ProgressLine() as progress:
        added = with_services(
            profile, lambda services: services.manager.add(path, name, quant, progress)
        )
    report(profile, added, as_json)


@click.command()
@click.argument("name")
@json_flag
@click.pass_obj
def remove(profile: Profile, name: str, as_json: bool) -> None:
    """Remove a model. A file that was added in place is left where it is."""
    model = with_services(profile, lambda services: services.manager.remove(name))
    kept = "" if model.owned else f" Its file is still at {model.path}."
    report(profile, [model], as_json, f"was removed.{kept}")


@click.command()
@json_flag
@click.pass_obj
def models(profile: Profile, as_json: bool) -> None:
    """List the models."""
    found = with_services(profile, lambda services: services.manager.models())
    if as_json:
        print_json([as_record(model) for model in found])
        return
    width = max((len(model.name) for model in found), default=0)
    for model in found:
        size = size_text(model.facts.size)
        write(f"{model.name:{width}}  {model.kind:9}  {model.facts.quant:7} {size:>8}\n")
