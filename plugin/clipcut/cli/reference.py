"""Writes docs/cli.md from the commands themselves: `python -m clipcut.cli.reference > docs/cli.md`."""

import re
from collections.abc import Iterator
from inspect import cleandoc, unwrap
from typing import Any, get_type_hints

from typer.main import get_command

from clipcut.cli.main import app

_OPENING = """# Command reference

`make docs` generates this page from the commands.

Data goes to standard output, and messages and progress to standard error. The exit code is 0 for success, 1 for an
error, 2 for a mistyped command, 3 when `certify` or `requirements check` fails its target, and 4 when a check is
inconclusive.
"""


def reference() -> str:
    commands = dict(_commands("clipcut", get_command(app)))
    rows = {name: list(_rows(command)) for name, command in commands.items()}
    shared = [row for row in rows["clipcut search"] if row.startswith(("| `--uri", "| `--token", "| `--collection"))]
    sections = [_OPENING, "## Connection options\n", _table(shared)]
    for name, command in commands.items():
        text, _, example = cleandoc(command.help).partition("\n\nExample: ")
        taken = [row.split()[1].strip("`") for row in shared if row in rows[name]]
        sections += [f"## `{name}`\n", f"{text}\n"]
        sections += [f"```sh\n{' '.join(example.split())}\n```\n"] if example else []
        sections += [_table(own)] if (own := [row for row in rows[name] if row not in shared]) else []
        sections += [f"It takes {', '.join(f'`{each}`' for each in taken)}.\n"] if taken else []
    return "\n".join(sections)


def _commands(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, each in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", each)


def _table(rows: list[str]) -> str:
    return "| Option | Meaning | Default |\n|---|---|---|\n" + "".join(rows)


def _rows(command: Any) -> Iterator[str]:
    hints = get_type_hints(unwrap(command.callback))
    return (_row(option, str(hints[option.name])) for option in command.params)


def _row(option: Any, annotation: str) -> str:
    name = "/".join(option.opts + option.secondary_opts)
    if option.param_type_name == "argument":
        name = name.upper() + "..." * (option.nargs < 0)
    elif not option.is_flag:
        name += " " + (option.metavar or "\\|".join(re.findall(r"'(\w+)'[],]", annotation)) or _kind(annotation))
    default = f"`{option.default}`" if option.default not in (None, "") and not option.is_flag else ""
    default = (
        "required" if option.required else option.show_default if isinstance(option.show_default, str) else default
    )
    return f"| `{name}` | {option.help}{f' Also `{option.envvar}`.' if option.envvar else ''} | {default} |\n"


def _kind(annotation: str) -> str:
    return "PATH" if "Path" in annotation else "NUMBER" if re.search(r"\b(int|float)\b", annotation) else "TEXT"


if __name__ == "__main__":
    print(reference(), end="")
