"""Does a vision model stay as reliable as a person when its images degrade? See docs/reliability.md."""

from typing import TYPE_CHECKING, Any

from clipcut import lazy

if TYPE_CHECKING:
    from clipcut.reliability.checking import check as check
    from clipcut.reliability.components.external import export_degraded as export_degraded
    from clipcut.reliability.components.external import read_predictions as read_predictions
    from clipcut.reliability.degradation.vif import visual_change as visual_change
    from clipcut.reliability.estimation.classification import estimate_classification as estimate_classification
    from clipcut.reliability.estimation.detection import estimate_detection as estimate_detection
    from clipcut.reliability.inputs.detections import Detection as Detection
    from clipcut.reliability.report import save_report as save_report
    from clipcut.reliability.requirements.generation import Requirement as Requirement
    from clipcut.reliability.requirements.generation import generate as generate
    from clipcut.reliability.requirements.thresholds import Threshold as Threshold
    from clipcut.reliability.requirements.thresholds import read_thresholds as read_thresholds
    from clipcut.reliability.retrieval import check_retrieval as check_retrieval
    from clipcut.reliability.settings import Settings as Settings
    from clipcut.reliability.verdicts.outcome import Outcome as Outcome

_HOMES = {
    "Detection": "clipcut.reliability.inputs.detections",
    "Outcome": "clipcut.reliability.verdicts.outcome",
    "Requirement": "clipcut.reliability.requirements.generation",
    "Settings": "clipcut.reliability.settings",
    "Threshold": "clipcut.reliability.requirements.thresholds",
    "check": "clipcut.reliability.checking",
    "check_retrieval": "clipcut.reliability.retrieval",
    "estimate_classification": "clipcut.reliability.estimation.classification",
    "estimate_detection": "clipcut.reliability.estimation.detection",
    "export_degraded": "clipcut.reliability.components.external",
    "generate": "clipcut.reliability.requirements.generation",
    "read_predictions": "clipcut.reliability.components.external",
    "read_thresholds": "clipcut.reliability.requirements.thresholds",
    "save_report": "clipcut.reliability.report",
    "visual_change": "clipcut.reliability.degradation.vif",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    return lazy.load(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
