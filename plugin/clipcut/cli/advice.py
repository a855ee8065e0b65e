"""What to do next, after a search."""

from contextlib import suppress

from clipcut.errors import ClipcutError
from clipcut.labels.answers import Answers
from clipcut.search.result import SearchResult
from clipcut.store.layout import PREPROCESSING_PROPERTY


def next_steps(result: SearchResult, is_prompt: bool) -> list[str]:
    """`is_prompt` says whether the query has a prompt, and not only example pictures."""
    if is_prompt and not result.labels and (saved := _saved_labels(result)):
        return [f"Saved labels for this query: {saved:,}. Add --refined to use them."]
    if result.status == "ok" or not result.scanned:
        return []
    steps = [] if result.top else ["To see the nearest pictures even if they do not match, add --top 20."]
    if is_prompt:
        steps.append("To correct the result, answer about a few pictures in `clipcut review`.")
        is_of_pictures = result.layout.schema.properties.get(PREPROCESSING_PROPERTY, "{}") != "{}"
        if is_of_pictures and result.boxes is None:
            steps.append("To find small objects, ingest again with --regions.")
    return [" ".join(steps)] if steps else []


def _saved_labels(result: SearchResult) -> int:
    with suppress(ClipcutError):  # a search that uses no labels must not fail over them
        return len(Answers(result, result).given)
    return 0
