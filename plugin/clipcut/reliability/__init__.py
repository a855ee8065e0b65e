"""Does a vision model stay as reliable as a person when its images degrade? See docs/reliability.md."""

from typing import TYPE_CHECKING, Any

from clipcut import lazy

if TYPE_CHECKING:
    from clipcut.reliability.checking import check as check
    from clipcut.reliability.detections import Detection as Detection
    from clipcut.reliability.elsewhere import export_degraded as export_degraded
    from clipcut.reliability.elsewhere import read_predictions as read_predictions
    from clipcut.reliability.estimation.classification import estimate_classification as estimate_classification
    from clipcut.reliability.estimation.detection import estimate_detection as estimate_detection
    from clipcut.reliability.outcome import Outcome as Outcome
    from clipcut.reliability.requirements import Requirement as Requirement
    from clipcut.reliability.requirements import generate as generate
    from clipcut.reliability.retrieval import check_retrieval as check_retrieval
    from clipcut.reliability.settings import Settings as Settings
    from clipcut.reliability.thresholds import Threshold as Threshold
    from clipcut.reliability.thresholds import read_thresholds as read_thresholds
    from clipcut.reliability.vif import visual_change as visual_change
    from clipcut.report.reliability import save_report as save_report

_HOMES = {
    "Detection": "clipcut.reliability.detections",
    "Outcome": "clipcut.reliability.outcome",
    "Requirement": "clipcut.reliability.requirements",
    "Settings": "clipcut.reliability.settings",
    "Threshold": "clipcut.reliability.thresholds",
    "check": "clipcut.reliability.checking",
    "check_retrieval": "clipcut.reliability.retrieval",
    "estimate_classification": "clipcut.reliability.estimation.classification",
    "estimate_detection": "clipcut.reliability.estimation.detection",
    "export_degraded": "clipcut.reliability.elsewhere",
    "generate": "clipcut.reliability.requirements",
    "read_predictions": "clipcut.reliability.elsewhere",
    "read_thresholds": "clipcut.reliability.thresholds",
    "save_report": "clipcut.report.reliability",
    "visual_change": "clipcut.reliability.vif",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    return lazy.load(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
