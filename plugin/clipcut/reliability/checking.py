"""`check`: from requirements, images and a component to a verdict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from os import PathLike
from typing import Any

import numpy as np
from PIL import Image

from clipcut.errors import InputError
from clipcut.reliability.components.component import Component
from clipcut.reliability.components.external import ImportedPredictions
from clipcut.reliability.components.loading import component_for
from clipcut.reliability.components.predictions import predict_all
from clipcut.reliability.degradation.study import Study
from clipcut.reliability.inputs.detections import Detection
from clipcut.reliability.inputs.images import Images, originals_of
from clipcut.reliability.requirements.generation import Requirement
from clipcut.reliability.requirements.names import class_key
from clipcut.reliability.settings import DEFAULTS, Settings
from clipcut.reliability.verdicts.measurements import Measurements
from clipcut.reliability.verdicts.outcome import Outcome

_STRICT_SCORES = 5


def check(
    requirements: Sequence[Requirement],
    images: Images,
    component: str | Callable[[Image.Image], Any] | ImportedPredictions,
    *,
    annotations: str | PathLike[str] | None = None,
    rename: Mapping[str, str] | None = None,
    settings: Settings = DEFAULTS,
    cache_key: str | None = None,
) -> Outcome:
    """Judge a component on degraded copies of images, and return the verdict on each requirement.

    Args:
        requirements: From `generate`, all on one task.
        images: A search's result, an exported set, a folder or a list of files.
        component: A function of a PIL image, "module:function", the name of a Hugging Face detector or a timm
            classifier, or what `read_predictions` returns.
        annotations: The ground truth, for requirements of the kind "cp".
        rename: Maps labels of the component and of the annotations to the requirements' classes.
        settings: How to sample and judge.
        cache_key: Names a function's version. Only with it are its answers kept for later runs.

    Raises:
        InputError: The images, the annotations and the requirements do not fit together.
        ComponentError: The component cannot be loaded, fails, or gives an answer that cannot be read.
    """
    study = Study.of(requirements, *originals_of(images, settings.group_by), annotations, settings)
    names = {class_key(old): new for old, new in (rename or {}).items()}
    model = component if isinstance(component, ImportedPredictions) else component_for(component, study.task, cache_key)
    if isinstance(model, Component):
        wanted = set(map(class_key, study.classes))
        names = {class_key(old): new for old, new in model.broader.items() if class_key(new) in wanted} | names
        _check_labels(model, study.classes, names)

    def renamed(detections: Iterable[Detection]) -> list[Detection]:
        return [replace(d, label=new) if (new := names.get(class_key(d.label))) else d for d in detections]

    pool = study.draw()
    truth = [renamed(each) for each in study.truth(pool) or ()]
    if isinstance(model, Component):
        found = predict_all(pool, model, study.task, settings.min_score, settings.fresh)
    else:
        found = model.on(pool, study.task, settings.min_score)
    found = {copy: renamed(each) for copy, each in found.items()}
    scores = np.linspace(settings.min_score, 1, _STRICT_SCORES if settings.strict else 1, endpoint=False).tolist()
    outcome = Measurements(study, pool, found, truth, scores).outcome(model.name)
    given = {each.label for detections in found.values() for each in detections}
    notes = _unknown_classes(study.classes, given, "The model never says")
    if truth:
        known = {each.label for detections in truth for each in detections}
        if not study.classes and set(map(class_key, given)).isdisjoint(map(class_key, known)):
            raise InputError(
                f"The model's labels ({_some(given)}) and the annotations' ({_some(known)}) have none in common. "
                "Map them with --rename, or name a --class."
            )
        if missed := [label for label in study.classes if _lacks(given, label) and not _lacks(known, label)]:
            raise InputError(
                f"The model never says {missed[0]!r}, not even on the originals, so it has no correctness to "
                f"preserve. It says: {_some(given)}. Map its labels with --rename."
            )
        notes += _unknown_classes(study.classes, known, "The annotations never say")
    return replace(outcome, notes=notes)


def _check_labels(model: Component, classes: Sequence[str], names: Mapping[str, str]) -> None:
    labels = [names.get(class_key(label), label) for label in model.labels or ()]
    for label in classes:
        if labels and _lacks(labels, label):
            nearest = _some(get_close_matches(label, labels, cutoff=0.3))
            raise InputError(f"{model.name} has no class {label!r}; the nearest are {nearest}. See also --rename.")


def _unknown_classes(classes: Sequence[str], labels: set[str], opening: str) -> list[str]:
    return [f"{opening} {each!r}, only: {_some(labels)}. See --rename." for each in classes if _lacks(labels, each)]


def _lacks(labels: Iterable[str], label: str) -> bool:
    return class_key(label) not in map(class_key, labels)


def _some(labels: Iterable[str]) -> str:
    return ", ".join(sorted(labels)[:12]) or "nothing"
