"""Search beside its peer, with a new prompt each time. CLIPCUT_TEST_URI adds a server.

Usage: python benchmarks/search_speed.py [ROWS...]
"""

import statistics
import sys
from pathlib import Path

from clipcut import Searcher, cache
from clipcut.defaults import DEFAULT_MODEL
from harness import CLIPCUT, SCRATCH, SERVER, collection, median_time, new_prompts, process, report, timed

PEER_ROWS = 100_000
PROMPTS = new_prompts()
SCAN_MEMORY = """
import resource, sys, clipcut
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
clipcut.Searcher.from_vectors([[1] * 512]).search(sys.argv[3] + " ")
searcher, before = clipcut.Searcher.open(*sys.argv[1:3], model="ViT-B-32/openai"), peak()
searcher.search(sys.argv[3])
print(peak() - before)
"""


def command_line(uri, name, rows):
    def ours(prompt):
        return process(*CLIPCUT, "search", prompt, "--uri", uri, "--collection", name, "--model", DEFAULT_MODEL)[:2]

    def medians(runs):
        return map(statistics.median, zip(*runs, strict=True))

    ours("fog")
    for copy in cache.folder().glob("copy-*"):
        copy.unlink()
    first, peer = ours("fog"), None
    if rows == PEER_ROWS:
        script = Path(__file__).with_name("plain_search.py")
        peer, _ = medians(process(sys.executable, script, uri, name, "fog")[:2] for _ in range(3))
    for case, (seconds, megabytes) in {
        "new prompt": medians(ours(next(PROMPTS)) for _ in range(3)),
        "repeated prompt": medians(ours("fog") for _ in range(3)),
        **({"repeated prompt after a write": first} if uri != SERVER else {}),
    }.items():
        report(f"{'server' if uri == SERVER else 'Lite'} {rows:,}: command, {case}", seconds, peer, megabytes)


def warm(uri, name, rows):
    def each_prompt(search, repeats=7):
        search(next(PROMPTS))
        return median_time(lambda: search(next(PROMPTS)), repeats)

    label, searcher = f"{'server' if uri == SERVER else 'Lite'} {rows:,}", Searcher.open(uri, name, model=DEFAULT_MODEL)
    ours, peer = each_prompt(searcher.search), None
    if rows == PEER_ROWS:
        from plain_search import PlainSearch

        peer = each_prompt(PlainSearch(uri, name).search, 3)
    report(f"{label}: warm search", ours, peer)
    report(f"{label}: warm search, paper", each_prompt(lambda prompt: searcher.search(prompt, method="paper")), peer)
    report(f"{label}: search_many, 8 prompts", timed(lambda: searcher.search_many([next(PROMPTS) for _ in range(8)])))
    if uri == SERVER:
        growth = float(process(sys.executable, "-c", SCAN_MEMORY, uri, name, next(PROMPTS))[2])
        print(f"{label}: a live search takes {growth:.0f} MB beyond the model")
        report(f"{label}: approximate", each_prompt(lambda prompt: searcher.search(prompt, approximate=True), 3))
        snapshots = []
        report(f"{label}: taking a snapshot", timed(lambda: snapshots.append(searcher.snapshot())))
        report(f"{label}: searching the snapshot", each_prompt(snapshots[0].search))


def main(sizes):
    for uri in filter(None, [str(SCRATCH / "search.db"), SERVER]):
        names = {rows: collection(uri, rows) for rows in sizes}
        for rows, name in names.items():
            command_line(uri, name, rows)
        for rows, name in names.items():  # after the commands, since the peer keeps Lite's lock
            warm(uri, name, rows)


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [1000, 100_000, 1_000_000])
