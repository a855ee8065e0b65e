"""The `clipcut` command, and the one place where errors become messages."""

import errno
import gc
import sys
from typing import Annotated

import typer

import clipcut
from clipcut.cli import terminal
from clipcut.cli.commands import (
    admin,
    check,
    demo,
    doctor,
    evaluate,
    ingest,
    labelling,
    labels,
    requirements,
    search,
    survey,
)
from clipcut.cli.groups import with_groups
from clipcut.cli.help import Command, Group
from clipcut.errors import ClipcutError
from clipcut.support import process, progress

_REMEDIES: dict[int | None, str] = {
    errno.EROFS: ". Work in a folder that you can write to.",
    errno.EACCES: ". Change its permissions, or choose another place.",
    errno.ENOSPC: ". Free some space, and run the command again.",
    errno.ENOENT: ". Check the path.",
}

# Typer's own tracebacks can show local variables, a token among them.
app = typer.Typer(
    cls=Group, no_args_is_help=True, pretty_exceptions_enable=False, add_completion=False, rich_markup_mode=None
)
for command in (
    demo.demo,
    ingest.ingest,
    survey.overview,
    search.search,
    survey.tag,
    labelling.review,
    labelling.refine,
    labelling.certify,
    evaluate.evaluate,
    admin.collections,
    admin.info,
    admin.drop,
    admin.cache,
    doctor.doctor,
):
    app.command(cls=Command)(with_groups(command))

_labels = typer.Typer(
    cls=Group, no_args_is_help=True, help="Export and import labels: your yes and no answers about pictures."
)
_labels.command("export", cls=Command)(with_groups(labels.export))
_labels.command("import", cls=Command)(with_groups(labels.import_))
app.add_typer(_labels, name="labels")

_requirements = typer.Typer(
    cls=Group, no_args_is_help=True, help="Check whether a vision model holds up when its images degrade."
)
for subcommand in (requirements.generate, check.check, requirements.estimate):
    _requirements.command(cls=Command)(with_groups(subcommand))
app.add_typer(_requirements, name="requirements")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"clipcut {clipcut.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Search images by text, and get only the relevant ones: all of them, or none.

    Start with `clipcut ingest FOLDER`, and then `clipcut search fog`. Each command has its own --help.

    Data goes to standard output, and messages and progress to standard error. The exit code is 0 for success, 1 for an
    error, 2 for a mistyped command, 3 when certify or requirements check fails its target, and 4 when a check is
    inconclusive.
    """


def main() -> None:
    terminal.show_own_logs_only()
    process.take_over()
    try:
        with progress.reporting(terminal.show_progress):
            app(prog_name="clipcut")
    except ClipcutError as error:
        terminal.say(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        cause = f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
        terminal.say(f"Error: {cause}{_REMEDIES.get(error.errno, '')}")
        sys.exit(1)
    finally:
        gc.freeze()
