"""What a person sees, as against a pipe."""

import os
import subprocess
from contextlib import suppress

import pytest

from helpers import COMMAND, error_of, run

pty = pytest.importorskip("pty", reason="needs a POSIX terminal")


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=theirs) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux reports the end of a terminal as an error
            while more := os.read(ours, 65_536):
                shown += more
    os.close(ours)
    assert process.returncode == 0
    return shown.decode()


def test_a_long_result_is_brief_on_a_terminal_and_whole_in_a_pipe(database, scenes):
    everything = ("search", "--filter", "width > 0")
    shown = on_a_terminal(*everything)
    assert (shown.count(".jpg"), shown.count(str(scenes))) == (20, 1)
    assert "60 more are not shown" in shown and "80 rows satisfy the filter" in shown
    assert ".jpg" not in on_a_terminal(*everything, "--copy-to", "set")
    assert on_a_terminal(*everything, "--format", "table").count(str(scenes)) == 80
    assert run(*everything).stdout.count(str(scenes)) == 80
    assert "only a number" in error_of(*everything, "--count", "--format", "csv")


def test_an_example_is_named_by_its_file(database, scenes):
    example = next(scenes.glob("fog/*"))
    done = run("search", "--image", example, "--count")
    assert int(done.stdout) > 0
    assert f"pictures like {example.name}" in done.stderr
