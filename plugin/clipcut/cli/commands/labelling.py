"""`clipcut review`, `refine` and `certify`."""

import webbrowser
from collections.abc import Callable
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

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
    Path | None, typer.Option("--answers", help="Do not ask: look the answers up in this CSV file of paths and labels.")
]


def review(
    prompt: Annotated[str | None, typer.Argument(help="What to look for. Without it, type one in the page.")] = None,
    filter: options.Filter = "",
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65_535, help="The port on 127.0.0.1.", show_default="the same one each time for a collection"
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser. On by default.")] = True,
    *,
    further: options.FurtherTerms,
    source: options.SearchedCollection,
) -> None:
    """Open a local page to see, correct, certify and export a search.

    Example: clipcut review fog
    """
    from clipcut.review.app import Review, create_app
    from clipcut.review.serving import listen, server_of
    from clipcut.review.views import Question

    if prompt is None and any(vars(further).values()):
        raise InputError("Further terms need a PROMPT.")
    reviewed = Review(source.open())
    if prompt is not None:  # so that a mistake shows here
        terms = {name: tuple(given or ()) for name, given in vars(further).items()}
        terminal.warn_if_gone(reviewed.open_ahead(Question(prompt, "", filter=filter, **terms)))
    asked = {"prompt": prompt, **{name.rstrip("_"): terms for name, terms in vars(further).items()}, "filter": filter}
    view = urlencode({name: value for name, value in asked.items() if value}, doseq=True, errors="replace")
    with listen(port, reviewed.place) as listener:
        app = create_app(reviewed)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{'#' * bool(view)}{view}"
        terminal.say(f"Reviewing at {address} (Ctrl-C stops it; labels are saved as you give them)")
        if browser:  # in a thread, since a terminal browser would wait for the page before it is served
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server_of(app).run([listener])


def refine(
    prompt: Prompt,
    budget: Budget = 40,
    answers: AnswersFile = None,
    filter: options.Filter = "",
    *,
    further: options.FurtherTerms,
    source: options.SearchedCollection,
) -> None:
    """Improve a search by answering yes or no about a few pictures, in the terminal.

    The answers are saved, and `clipcut search --refined` uses them.

    Example: clipcut refine fog --budget 20
    """
    from clipcut.labels.refinement import Refinement
    from clipcut.output.formats import summary
    from clipcut.search.selection import further_parts

    refinement = Refinement(source.open().select(filter), [("query", prompt), *further_parts(**vars(further))])
    refinement.ask(_labeller(refinement.result(), answers), budget)
    print(printable(summary(refinement.result())))


def certify(
    prompt: Annotated[str | None, typer.Argument(help="What to look for. Saved labels refine it first.")] = None,
    cutoff: options.CutoffFile = None,
    min_precision: Annotated[
        float | None,
        typer.Option(
            help="The share of the hits that must be right, such as 0.9. It keeps as many hits as that allows."
        ),
    ] = None,
    confidence: Annotated[float, typer.Option(help="How sure the claim must be.")] = 0.95,
    budget: Budget = 100,
    answers: AnswersFile = None,
    filter: options.Filter = "",
    *,
    further: options.FurtherTerms,
    thinning: options.Thinning,
    files: ResultFiles,
    source: options.SearchedCollection,
) -> None:
    """Get a guarantee of how many hits are right, by answering yes or no about random ones.

    If --min-precision cannot be reached, it writes no file and exits with 3.

    Example: clipcut certify fog --min-precision 0.9 --copy-to fog
    """
    if (prompt is None) == (cutoff is None):
        raise InputError("Give either a PROMPT or a saved --cutoff.")
    searcher = source.open()
    find: Callable[..., SearchResult] = searcher.search if cutoff else searcher.refine
    query = clipcut.SavedCutoff.load(cutoff) if cutoff else prompt
    result = find(query, filter=filter, **vars(further), **thinning.arguments())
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
    from clipcut.media.locations import picture_fields
    from clipcut.output.view import card_of
    from clipcut.support.text import normalised

    def ask(key: "Key") -> bool | None:
        card = card_of(key, *picture_fields(result, np.flatnonzero(result.keys == key)))
        question = printable(f"{card['name']} shows {result.meaning!r}? y, n, or ? if unclear")
        while (reply := typer.prompt(question, err=True).strip().lower()) not in ("y", "yes", "n", "no", "?"):
            pass
        return None if reply == "?" else reply.startswith("y")

    if not answers:
        terminal.warn_if_gone(result)
        return ask
    known = read_labels(answers, result).by_id
    terms = [(term.role, normalised(term.prompt or "")) for term in result.all_terms if term.role != "versus"]
    present = set[str]().union(*known.values())
    if normalised(result.meaning) in present:  # the file labels the query as a whole
        terms = [("query", normalised(result.meaning))]
    if missing := [name for _, name in terms if name not in present]:
        raise InputError(f"No row of {answers} has the label {missing[0]!r}.")

    def look_up(key: "Key") -> bool | None:
        if key not in known:
            return None
        is_wanted = any(name in known[key] for role, name in terms if role in ("query", "or"))
        return is_wanted and all(
            (name in known[key]) == (role == "and") for role, name in terms if role in ("and", "not")
        )

    return look_up
