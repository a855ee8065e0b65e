"""`clipcut review`, `refine` and `certify`."""

import webbrowser
from collections.abc import Callable
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer

import clipcut
from clipcut.cli import options, terminal
from clipcut.cli.result_files import ResultFiles
from clipcut.errors import InputError
from clipcut.support.text import printable

if TYPE_CHECKING:
    from clipcut.labels.answers import Labeller
    from clipcut.search.result import SearchResult
    from clipcut.store.protocol import Key

NOT_CERTIFIED = 3

Prompt = Annotated[str, typer.Argument(help="What to look for.")]
Budget = Annotated[int, typer.Option(min=0, help="Ask about at most this many pictures.")]
AnswersFile = Annotated[
    Path | None, typer.Option("--answers", help="Look the answers up in labels as evaluate takes them; do not ask.")
]


def review(
    prompt: Prompt,
    filter: options.Filter = "",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The port on 127.0.0.1.", show_default="a free one")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    *,
    source: options.SearchedCollection,
) -> None:
    """Open a local page to see, correct, certify and export a search.

    Example: clipcut review fog
    """
    from clipcut.review.app import create_app, listen, serve
    from clipcut.review.session import Session

    searcher = source.open()
    with listen(port) as listener:
        session = Session(searcher.select(filter), prompt)
        terminal.warn_if_gone(session.result)
        app, address = create_app(searcher, session), f"http://127.0.0.1:{listener.getsockname()[1]}/"
        terminal.say(f"Reviewing at {address} (Ctrl-C stops it; labels are saved as you give them)")
        if browser:  # in a thread, since a terminal browser would wait for the page before it is served
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        serve(app, listener)


def refine(
    prompt: Prompt,
    budget: Budget = 40,
    answers: AnswersFile = None,
    filter: options.Filter = "",
    *,
    source: options.SearchedCollection,
) -> None:
    """Answer yes or no for the most informative pictures. `search --refined` then uses the saved answers.

    Example: clipcut refine fog --budget 20
    """
    from clipcut.labels.refinement import Refinement
    from clipcut.output.formats import summary

    refinement = Refinement(source.open().select(filter), prompt)
    refinement.ask(_labeller(refinement.result(), answers), budget)
    print(printable(summary(refinement.result())))


def certify(
    prompt: Annotated[str | None, typer.Argument(help="What to look for. Saved labels refine it first.")] = None,
    cutoff: options.CutoffFile = None,
    min_precision: Annotated[float | None, typer.Option(help="Find the loosest cut that reaches this.")] = None,
    confidence: Annotated[float, typer.Option(help="How sure the claim must be.")] = 0.95,
    budget: Budget = 100,
    answers: AnswersFile = None,
    filter: options.Filter = "",
    *,
    thinning: options.Thinning,
    files: ResultFiles,
    source: options.SearchedCollection,
) -> None:
    """Guarantee the hits' precision from random labels. Exits 3, and writes no file, if no cut reaches the minimum.

    Example: clipcut certify fog --min-precision 0.9 --copy-to fog
    """
    if (prompt is None) == (cutoff is None):
        raise InputError("Give either a PROMPT or a saved --cutoff.")
    searcher = source.open()
    find: Callable[..., SearchResult] = searcher.search if cutoff else searcher.refine
    query = clipcut.SavedCutoff.load(cutoff) if cutoff else prompt
    result = find(query, filter=filter, **thinning.arguments())
    certificate = searcher.certify(
        result, label=_labeller(result, answers), budget=budget, confidence=confidence, min_precision=min_precision
    )
    print(certificate)
    if certificate.passed is False:
        raise typer.Exit(NOT_CERTIFIED)
    files.write(certificate.result, certificate)


def _labeller(result: "SearchResult", answers: Path | None) -> "Labeller":
    import numpy as np

    from clipcut.evaluation.labels import read_labels
    from clipcut.output.view import cards
    from clipcut.support.text import normalised

    def ask(key: "Key") -> bool | None:
        (card,) = cards(result, np.flatnonzero(result.keys == key))
        question = printable(f"{card['name']} shows {result.meaning!r}? y, n, or ? if unclear")
        while (reply := typer.prompt(question, err=True).strip().lower()) not in ("y", "yes", "n", "no", "?"):
            pass
        return None if reply == "?" else reply.startswith("y")

    if not answers:
        terminal.warn_if_gone(result)
        return ask
    known, wanted = read_labels(answers, result).by_id, normalised(result.meaning)
    if not any(wanted in labels for labels in known.values()):
        raise InputError(f"No row of {answers} has the label {wanted!r}.")
    return lambda key: wanted in known[key] if key in known else None
