"""What a request is about. The page keeps it in its address and sends it each time, so the server has no session."""

import math
from dataclasses import dataclass

from clipcut.search.membership import Thinning, checked_thinning


@dataclass(frozen=True)
class Question:
    """The query, and the rows that are searched. `like` is the id of a row whose picture is an example."""

    prompt: str = ""
    like: str = ""
    and_: tuple[str, ...] = ()
    or_: tuple[str, ...] = ()
    not_: tuple[str, ...] = ()
    versus: tuple[str, ...] = ()
    filter: str = ""


@dataclass(frozen=True)
class Cut:
    """A threshold that was placed by hand. It means something only for one vector: that of the labels until then."""

    threshold: float
    fitted_ns: int

    def __post_init__(self) -> None:
        if not math.isfinite(self.threshold):
            raise ValueError("the threshold must be a finite number")


@dataclass(frozen=True)
class Draw:
    """The start of a certification: when it was, what orders the hits at random, and which hits those were."""

    since_ns: int
    seed: int
    digest: str


@dataclass(frozen=True)
class View:
    question: Question
    dedupe: bool = False
    per_video: int | None = None
    cut: Cut | None = None
    draw: Draw | None = None

    def thinning(self, path_field: str) -> Thinning:
        return checked_thinning(self.dedupe, None if self.per_video is None else {path_field: self.per_video}, None)
