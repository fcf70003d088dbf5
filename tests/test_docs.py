"""docs/settings.md is derived from the declaration. `python -m tests.test_docs` rewrites it."""

from pathlib import Path

from msgspec import inspect

from app.cli.group import parlour
from backend.engine.sampling import Sampling
from backend.engine.tuning import Tuning
from backend.settings import Settings, options

DOCS = Path(__file__).parent.parent / "docs"
TABLES = {
    "Settings": (
        Settings,
        "The Settings page writes these to `settings.json`. A bad value is ignored.",
    ),
    "Sampling": (
        Sampling,
        "A flag of `parlour ask` wins, then the chat's own, then `sampling` in the "
        "settings, then the model's recommendation, then temperature 0.7, top-k 40, "
        "top-p 0.95 and min-p 0.05.",
    ),
    "Overrides for one model": (Tuning, "Under Models, On this computer, Details."),
}


def reference():
    lines = ["# Settings reference"]
    for title, (declaration, about) in TABLES.items():
        lines += [
            "",
            f"## {title}",
            "",
            about,
            "",
            "| Name | Default | Values | Meaning |",
            "|---|---|---|---|",
        ]
        for option in options(declaration):
            values = ""
            if isinstance(option.type, inspect.IntType | inspect.FloatType):
                values = f"{option.type.ge} to {option.type.le:,}"
            elif isinstance(option.type, inspect.LiteralType):
                values = ", ".join(option.type.values)
            default = {None: "automatic", False: "off", "": "", (): ""}.get(
                option.default, option.default
            )
            lines.append(
                f"| `{option.name}` | {default} | {values} | {option.title}. {option.description} |"
            )
    return "\n".join(lines) + "\n"


def test_the_settings_reference_is_current():
    assert (DOCS / "settings.md").read_text() == reference()


def test_every_command_is_documented():
    assert [
        name
        for name in parlour.commands
        if f"`parlour {name}" not in (DOCS / "command-line.md").read_text()
    ] == []


if __name__ == "__main__":
    (DOCS / "settings.md").write_text(reference())
