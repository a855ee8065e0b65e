"""Every command and call that works on a collection, from its ingest to its drop.

Usage: python benchmarks/bench_collection.py URI ROWS
"""

import asyncio
import pickle
import re
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import httpx
import numpy as np

import clipcut
import inputs
from clipcut import SavedCutoff, Searcher
from clipcut.defaults import DEFAULT_MODEL
from clipcut.labels.book import labels_file
from clipcut.store.connection import connected
from harness import CLIPCUT, HERE, SERVER, call, command, new_path, process, report, timed, wanted
from inputs import new_prompt

URI, ROWS = sys.argv[1], int(sys.argv[2])
NAME, PLACE = f"clipcut_bench_{ROWS}", f"{'server' if URI == SERVER else 'Lite'} {ROWS:,}:"
AT = ("--uri", URI, "--collection", NAME)


def forget_labels():
    labels_file().unlink(missing_ok=True)
    Path(URI, "clipcut-labels.sqlite").unlink(missing_ok=True)


def ingest():
    def insert():
        return process(sys.executable, HERE / "plain_insert.py", URI if URI == SERVER else new_path(".db"), file)[0]

    peer = insert if ROWS <= 100_000 else None  # it would add ten minutes

    file, case = inputs.vector_file(ROWS), f"{PLACE} ingest, ready-made vectors"
    if wanted(case):
        process(*CLIPCUT, "drop", "--yes", *AT, ok=(0, 1))
    command(case, "ingest", file, "--model", DEFAULT_MODEL, *AT, peer=peer)
    Searcher.from_vectors(np.ones((1, 768)), model=DEFAULT_MODEL).search("fog")  # caches the prompt
    command(f"{PLACE} search, repeated prompt, first after a write", "search", "fog", *AT)
    command(f"{PLACE} ingest, unchanged", "ingest", file, "--model", DEFAULT_MODEL, *AT)


def commands():
    peer = cache(lambda: process(sys.executable, HERE / "plain_search.py", URI, NAME, "fog")[0])
    answers = ("--answers", inputs.label_file(ROWS))
    command(f"{PLACE} search, repeated prompt", "search", "fog", *AT, repeat=True, peer=peer)
    command(f"{PLACE} search, new prompt", "search", new_prompt, *AT, repeat=True, peer=peer)
    for option, ending in (("--output", ".csv"), ("--plot", ".png"), ("--report", ".html"), ("--copy-to", "")):
        command(f"{PLACE} search {option}", "search", "fog", option, new_path(ending), *AT)
    command(f"{PLACE} overview", "overview", "--report", new_path(".html"), *AT)
    command(f"{PLACE} tag", "tag", "--group", "weather=fog,rain,snow", "--tag", "night", "--output", "tags.csv", *AT)
    command(f"{PLACE} search --format coco", "search", "fog", "--format", "coco", *AT)
    command(f"{PLACE} evaluate", "evaluate", inputs.label_file(ROWS), *AT)
    command(f"{PLACE} refine, 40 answers", "refine", "fog", *answers, *AT)
    command(f"{PLACE} certify, 100 answers", "certify", "fog", *answers, *AT)
    command(f"{PLACE} labels export", "labels", "export", "saved.csv", *AT)
    forget_labels()
    command(f"{PLACE} labels import", "labels", "import", "saved.csv", *AT)
    forget_labels()
    command(f"{PLACE} collections", "collections", "--uri", URI)
    command(f"{PLACE} info", "info", *AT)
    command(f"{PLACE} doctor", "doctor", *AT)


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
    call(f"{PLACE} Searcher.open", lambda: Searcher.open(URI, NAME), repeat=True)
    searcher = Searcher.open(URI, NAME)
    result = searcher.search(new_prompt())
    print(f"{PLACE} {len(result.ids):,} hits")

    def label(key):
        return is_fog(result.fields(np.flatnonzero(result.keys == key), ["path"])[0]["path"])

    SavedCutoff.of(result).save("cutoff.json")
    for case, work in {
        "search(), paper": lambda: searcher.search(new_prompt(), method="paper"),
        "search(), filter": lambda: searcher.search("fog", filter=f"row < {ROWS // 2}"),
        "search(), and, not": lambda: searcher.search("fog", and_=["road"], not_=["night"]),
        "search(), dedupe and cap": lambda: searcher.search("fog", dedupe=True, max_per={"folder": 100}),
        "search(), approximate": lambda: searcher.search("fog", approximate=True),
        "search(), SavedCutoff": lambda: searcher.search(SavedCutoff.load("cutoff.json")),
        "search_many(), 8 prompts": lambda: searcher.search_many([new_prompt() for _ in range(8)]),
        "select()": searcher.select,
        "iter_hits()": lambda: sum(1 for _ in result.iter_hits()),
        "save_plot()": lambda: clipcut.save_plot(result, "plot.png"),
        "save_report()": lambda: clipcut.save_report(result, "report.html"),
        "export_set(), links": lambda: clipcut.export_set(result, new_path(), link=True),
    }.items():
        call(f"{PLACE} {case}", work, repeat=True)
    call(f"{PLACE} evaluate()", lambda: clipcut.evaluate(searcher, inputs.label_file(ROWS)))
    call(f"{PLACE} refine(), 40 answers", lambda: searcher.refine("fog", label=label))
    call(f"{PLACE} certify(), 100 answers", lambda: searcher.certify(result, label=label))
    call(f"{PLACE} export_labels()", lambda: clipcut.export_labels(searcher, "saved.csv"))
    forget_labels()
    call(f"{PLACE} import_labels()", lambda: clipcut.import_labels(searcher, "saved.csv"))
    forget_labels()
    serving(searcher, result)
    snapshots = []
    call(f"{PLACE} snapshot()", lambda: snapshots.append(searcher.snapshot()))
    for snapshot in snapshots:
        call(f"{PLACE} search(), on the snapshot", lambda s=snapshot: s.search(new_prompt()), repeat=True)

    def peer():
        return float(process(sys.executable, HERE / "plain_search.py", URI, NAME, "fog", "warm")[2])

    call(f"{PLACE} search(), new prompt", lambda: searcher.search(new_prompt()).hits, peer, repeat=True)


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

    if ROWS <= 100_000:
        call(f"{PLACE} asearch(), 50 at once", lambda: asyncio.run(fifty()))
    call(f"{PLACE} to_dict(), a page of 50", lambda: result.to_dict(5, 50), repeat=True)
    call(f"{PLACE} to_dict(), all hits", result.to_dict, repeat=True)
    call(f"{PLACE} pickle and back", lambda: pickle.loads(pickle.dumps(result)), repeat=True)
    if URI != SERVER and wanted(case := f"{PLACE} search(), after each of another client's writes"):
        with connected(URI, "") as client:
            row, seconds = dict(result.page(0, 1, "*")[0].fields), []
            for _ in range(7):
                client.insert(NAME, row | {"vector": result.vectors(result.positions[:1])[0]})
                seconds.append(timed(lambda: searcher.search(new_prompt())))
            report(case, float(np.median(seconds)))


def in_memory():
    matrix, place = inputs.vectors(0, ROWS, inputs.HITS[ROWS]), f"memory {ROWS:,}:"
    call(f"{place} from_vectors()", lambda: Searcher.from_vectors(matrix), repeat=True)
    distances = Searcher.from_vectors(matrix, model=DEFAULT_MODEL).search("fog").distances
    for method in ("auto", "paper"):
        call(f"{place} find_cutoff(), {method}", lambda m=method: clipcut.find_cutoff(distances, m), repeat=True)


if __name__ == "__main__":
    ingest()
    commands()
    review()
    calls()
    if URI != SERVER and wanted(f"memory {ROWS:,}: from_vectors find_cutoff"):
        in_memory()
    command(f"{PLACE} drop", "drop", "--yes", *AT)
