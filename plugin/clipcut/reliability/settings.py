"""How a check samples and judges."""

from dataclasses import dataclass

from clipcut.errors import InputError

MEASURED_SIDE = 500  # VIF depends on resolution, and people saw images of about this size
MAX_COPIES = 100


@dataclass(frozen=True, kw_only=True)
class Settings:
    margin: float = 0.05
    """The drop that is still accepted. 0 is the papers' rule."""
    copies: int = 3
    """For each image and threshold."""
    seed: int = 0
    epsilon: float | None = None
    """The visual change up to which a copy counts as barely changed. None takes the copies' 10th percentile."""
    min_score: float = 0.5
    strict: bool = False
    """Compare precision and recall at five scores from `min_score` up, not at that one alone."""
    side: int | None = MEASURED_SIDE
    """Visual change is measured at a longer side of at most this. None keeps the full size."""
    sample: int | None = None
    """Check only this many images, chosen at random."""
    group_by: str | None = None
    """The field whose images count as one source. By default, a video's frames do, and files that look alike."""
    resamples: int = 1000
    fresh: bool = False
    """Run the component again, whatever is cached."""

    def __post_init__(self) -> None:
        ranges = {
            "margin": (0, 1),
            "copies": (1, MAX_COPIES),
            "seed": (0, 2**63),
            "epsilon": (0, 1),
            "min_score": (0, 1),
            "side": (41, 100_000),
            "sample": (1, 10**9),
            "resamples": (100, 100_000),
        }
        for name, (low, high) in ranges.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"The {name.replace('_', ' ')} must lie between {low:,} and {high:,}, not {value}.")


DEFAULTS = Settings()
