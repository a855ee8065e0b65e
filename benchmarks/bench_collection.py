"""Every command and call that works on a collection, from its ingest to its drop.

Usage: python benchmarks/bench_collection.py URI ROWS
"""

import asyncio
import re
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np

import clipcut
import inputs
from clipcut import Searcher
from clipcut.cutoff.auto import prompt
from clipcut.defaults import DEFAULT_MODEL
from clipcut.labels.book import labels_file
from clipcut.store.connection import connected
from clipcut.support import cache as clipcut_cache
from harness import CLIPCUT, HERE, SERVER, call, command, new_path, process, report, timed, wanted
from inputs import new_prompt

URI, ROWS = sys.argv[1], int(sys.argv[2])
NAME, PLACE = f"clipcut_bench_{ROWS}", f"{'server' if URI == SERVER else 'Lite'} {ROWS:,}:"
IS_HUGE = ROWS > 100_000
AT = ("--uri", URI, "--collection", NAME)


def forget_labels():
    labels_file().unlink(missing_ok=True)
    Path(URI, "clipcut-labels.sqlite").unlink(missing_ok=True)


def ingest():
    """A million rows take minutes, so their collection is made once, like the other inputs, and is not timed."""

    def insert():
        return process(sys.executable, HERE / "plain_insert.py", URI if URI == SERVER else new_path(".db"), file)[0]

    file, case = inputs.vector_file(ROWS), f"{PLACE} ingest, ready-made vectors"
    if IS_HUGE or not wanted(case):
        process(*CLIPCUT, "ingest", file, "--model", DEFAULT_MODEL, *AT)
    else:
        process(*CLIPCUT, "drop", "--yes", *AT, ok=(0, 1))
        command(case, "ingest", file, "--model", DEFAULT_MODEL, *AT, peer=insert)
    clipcut_cache.clear()
    Searcher.from_vectors(np.ones((1, inputs.DIMENSION)), model=DEFAULT_MODEL).search("fog")  # caches the prompt
    command(f"{PLACE} overview, with an empty cache", "overview", *AT)


def commands():
    def importing():
        return float(np.median([process(sys.executable, "-c", "import open_clip")[0] for _ in range(3)]))

    answers, group = ("--answers", inputs.label_file(ROWS)), ("--group", "weather=fog,rain,snow", "--tag", "night")
    command(f"{PLACE} search, new prompt", "search", new_prompt, *AT, repeat=not IS_HUGE, peer=importing)
    command(f"{PLACE} overview --report", "overview", "--report", new_path(".html"), *AT)
    command(f"{PLACE} tag --output", "tag", *group, "--output", "tags.csv", *AT)
    command(f"{PLACE} refine, 40 answers", "refine", "fog", *answers, *AT)
    if not IS_HUGE:
        for option, ending in (("--plot", ".png"), ("--report", ".html"), ("--copy-to", "")):
            command(f"{PLACE} search {option}", "search", "fog", option, new_path(ending), *AT)
        command(f"{PLACE} evaluate", "evaluate", inputs.label_file(ROWS), *AT)
        command(f"{PLACE} certify, 100 answers", "certify", "fog", *answers, *AT)
        command(f"{PLACE} labels export", "labels", "export", "saved.csv", *AT)
        command(f"{PLACE} labels import", "labels", "import", "saved.csv", *AT)
    forget_labels()


def review():
    if not wanted(f"{PLACE} review"):
        return
    start = time.perf_counter()
    with subprocess.Popen([*CLIPCUT, "review", "fog", "--no-browser", *AT], stderr=subprocess.PIPE, text=True) as page:
        try:
            address = next(line for line in page.stderr if "Reviewing" in line).split()[2].partition("/#")[0]
            client = httpx.Client(base_url=address, headers={"origin": address}, timeout=600, trust_env=False)
            client.params = {"collection": re.search(r'COLLECTION = "(\w+)"', client.get("/").text)[1]}
            view = {"question": {"prompt": "fog"}}
            client.post("/api/state", json={"view": view, "afresh": True}).raise_for_status()
            report(f"{PLACE} review, until the page shows", time.perf_counter() - start)

            def answer():
                (card, *_) = client.post("/api/rows", json={"view": view, "name": "teach"}).json()["cards"]
                client.post("/api/answer", json=view | {"answers": {card["id"]: is_fog(card["name"])}})
                client.post("/api/state", json={"view": view}).raise_for_status()

            report(f"{PLACE} review, one answer", timed(answer, repeat=True))
        finally:
            page.terminate()
    forget_labels()


def is_fog(path):
    return int(path.rpartition("/")[2].removesuffix(".jpg")) < inputs.HITS[ROWS]


def calls():
    searcher = Searcher.open(URI, NAME)
    result = searcher.search(new_prompt())
    print(f"{PLACE} {len(result.ids):,} hits")

    def label(key):
        return is_fog(result.fields(np.flatnonzero(result.keys == key), ["path"])[0]["path"])

    @cache
    def peer():
        """Its seconds for the text, and for the rest."""
        return list(map(float, process(sys.executable, HERE / "plain_search.py", URI, NAME, "fog", "warm")[2].split()))

    searcher.search("fog")
    if URI == SERVER:
        call(f"{PLACE} search(), ids", lambda: searcher.search(new_prompt()).ids, lambda: sum(peer()), repeat=True)
        call(f"{PLACE} search(), paths", lambda: searcher.search(new_prompt()).hits, lambda: sum(peer()), not IS_HUGE)
        with patch.object(prompt, "OK_FROM", np.inf):  # the slowest way: a whole preview, which is then dropped
            call(
                f"{PLACE} search(), ids, two passes",
                lambda: searcher.search(new_prompt()).ids,
                lambda: sum(peer()),
                True,
            )
    else:
        without_text = None if IS_HUGE else lambda: peer()[1]  # Lite would hold a million rows twice in memory
        call(f"{PLACE} search(), new prompt", lambda: searcher.search(new_prompt()).ids, repeat=True)
        call(f"{PLACE} search(), without the text", lambda: searcher.search("fog").ids, without_text, repeat=True)
        if not IS_HUGE and wanted(case := f"{PLACE} search(), without the text, varied rows"):
            varied = Searcher.from_vectors(inputs.varied_vectors(ROWS), model=DEFAULT_MODEL)
            call(case, lambda: varied.search("fog").ids, without_text, repeat=True)
    if IS_HUGE:
        return
    for case, work in {
        "search(), filter": lambda: searcher.search("fog", filter=f"row < {ROWS // 2}"),
        "search(), and, not": lambda: searcher.search("fog", and_=["rain"], not_=["night"]),
        "search(), top": lambda: searcher.search("fog", top=50),
        "search(), dedupe and cap": lambda: searcher.search("fog", dedupe=True, max_per={"folder": 100}),
        "search_many(), 8 prompts": lambda: searcher.search_many([new_prompt() for _ in range(8)]),
        "refine(), 40 answers": lambda: searcher.refine("fog", label=label),
        "certify(), 100 answers": lambda: searcher.certify(result, label=label),
        "save_report()": lambda: clipcut.save_report(result, "report.html"),
        "export_set(), links": lambda: clipcut.export_set(result, new_path(), link=True),
        "snapshot()": searcher.snapshot,
    }.items():
        call(f"{PLACE} {case}", work)
    forget_labels()
    if URI != SERVER:
        serving(searcher, result)


def serving(searcher, result):
    async def fifty():
        searches, pauses = asyncio.gather(*(searcher.asearch(new_prompt(), output_fields=()) for _ in range(50))), []
        while not searches.done():
            start = time.perf_counter()
            await asyncio.sleep(0)
            await asyncio.sleep(0.005)
            pauses.append(time.perf_counter() - start - 0.005)
        await searches
        report(f"{PLACE} asearch(), the event loop's longest pause", max(pauses))

    call(f"{PLACE} asearch(), 50 at once", lambda: asyncio.run(fifty()))
    if wanted(case := f"{PLACE} search(), after each of another client's writes"):
        with connected(URI, "") as client:
            row, seconds = dict(result.page(0, 1, "*")[0].fields), []
            for _ in range(7):
                client.insert(NAME, row | {"vector": result.vectors(result.positions[:1])[0]})
                seconds.append(timed(lambda: searcher.search("fog")))
            report(case, float(np.median(seconds)))


if __name__ == "__main__":
    ingest()
    commands()
    review()
    calls()
    if not IS_HUGE:
        command(f"{PLACE} drop", "drop", "--yes", *AT)
