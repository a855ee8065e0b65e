"""The text of `--help`. Typer's own shows Python's types, such as <list[Path]>, in place of what to type."""

import inspect
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from typer.core import TyperCommand, TyperGroup

_PLACEHOLDERS = {Path: "FILE", int: "N", float: "NUMBER", str: "TEXT"}
_WIDEST_NAMES = 28


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter, {})


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        summaries = {name: (each.help or "").partition("\n\n")[0] for name, each in self.commands.items()}
        _write_help(self, ctx, formatter, summaries)


def _write_help(command: Any, context: Any, formatter: Any, subcommands: dict[str, str]) -> None:
    declared = inspect.signature(command.callback).parameters if command.callback else {}
    sections: dict[str, list[tuple[str, str]]] = defaultdict(list, Commands=list(subcommands.items()), Arguments=[])
    usage = ["COMMAND"] if subcommands else []
    for parameter in command.get_params(context):
        if parameter.param_type_name == "argument":
            name = parameter.name.upper()
            usage.append(name + "..." * (parameter.nargs != 1) if parameter.required else f"[{name}]")
            sections["Arguments"].append((name, _explanation(parameter)))
        else:
            value = "" if parameter.is_flag else parameter.metavar or _placeholder(declared[parameter.name].annotation)
            name = f"{', '.join([*parameter.opts, *parameter.secondary_opts])} {value}".rstrip()
            sections[parameter.rich_help_panel or "Options"].append((name, _explanation(parameter)))
    formatter.write_usage(context.command_path, " ".join([*usage, "[OPTIONS]"]))
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        formatter.write_paragraph()
        if paragraph.startswith("Example"):  # on one line, so that it can be copied
            formatter.write(" ".join(paragraph.split()) + "\n")
        else:
            formatter.write_text(paragraph)
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows, _WIDEST_NAMES)


def _placeholder(annotation: Any) -> str:
    """For a type that may lie inside Annotated, an optional and a list."""
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    return _placeholder(get_args(annotation)[0]) if get_args(annotation) else _PLACEHOLDERS[annotation]


def _explanation(parameter: Any) -> str:
    is_option = parameter.param_type_name == "option"
    sentences = [parameter.help]
    if is_option and parameter.required:
        sentences.append("Required.")
    if is_option and parameter.multiple:
        sentences.append("Can be repeated.")
    if isinstance(parameter.show_default, str):
        sentences.append(f"Default: {parameter.show_default}.")
    elif is_option and not parameter.is_flag and parameter.default not in (None, ""):
        sentences.append(f"Default: {parameter.default}.")
    if parameter.envvar:
        sentences.append(f"Also read from {parameter.envvar}.")
    return " ".join(sentences)
