"""Times every command and public call. docs/speed.md gives the method and the figures.

Usage: python benchmarks/run.py [collections] [pictures] [regions] [reliability] [limits] [ROWS...] [JPEG FOLDER]

CLIPCUT_TEST_URI adds a server. ONLY is a pattern that picks cases by name. `limits` runs only when named.
"""

import os
import subprocess
import sys
import tempfile

from harness import HERE, SCRATCH, SERVER
from inputs import HITS

PARTS = ("collections", "pictures", "regions", "reliability", "limits")


def run(script, *arguments):
    """In a process and a folder of its own, so that no part inherits memory, locks or files."""
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        subprocess.run([sys.executable, HERE / script, *map(str, arguments)], cwd=folder, check=True)


if __name__ == "__main__":
    given = sys.argv[1:]
    sizes = [int(each) for each in given if each.isdigit()] or HITS
    folders = [os.path.abspath(each) for each in given if each not in PARTS and not each.isdigit()]
    for part in [each for each in given if each in PARTS] or PARTS[:-1]:
        if part != "collections":
            run(f"bench_{part}.py", *folders)
            continue
        for rows in sizes:
            for uri in filter(None, [SCRATCH / f"rows-{rows}.db", SERVER]):
                run("bench_collection.py", uri, rows)
