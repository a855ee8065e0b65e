"""Prints docs/cli.md, which holds every command's `--help`."""

from typer.main import get_command

from clipcut.cli.main import app

WIDTH = 110


def write(command, name, parent=None):
    context = command.context_class(command, info_name=name, parent=parent, terminal_width=WIDTH)
    print(f"\n## `{context.command_path}`\n\n```text\n{command.get_help(context)}\n```")
    for own_name, each in getattr(command, "commands", {}).items():
        write(each, own_name, context)


if __name__ == "__main__":
    print("# Command reference\n\nThis page holds what `--help` prints for each command.")
    write(get_command(app), "clipcut")
