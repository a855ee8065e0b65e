"""Chooses between OpenVINO and torch for each tower."""

import os

from clipcut.encoder.names import ModelName
from clipcut.encoder.networks import ImageNetwork, TextNetwork
from clipcut.support.placement import Placement, may_have_gpu

EXPORT_VARIABLE = "CLIPCUT_EXPORT"


def image_network(name: ModelName, placement: Placement) -> ImageNetwork:
    if _may_export() and _is_on_cpu(placement):
        from clipcut.encoder.exported.running import ExportedImages
        from clipcut.encoder.exported.shelf import exported

        if folder := exported(name, "image"):
            return ExportedImages(folder)
    from clipcut.encoder.original.running import TorchImages

    return TorchImages(name, placement)


def text_network(name: ModelName, placement: Placement) -> TextNetwork:
    """A prompt takes a CPU less time than a GPU needs to start, so a GPU gets it only when asked to."""
    if _may_export() and (placement.device == "auto" or _is_on_cpu(placement)):
        from clipcut.encoder.exported.running import ExportedTexts
        from clipcut.encoder.exported.shelf import exported

        if folder := exported(name, "text"):
            return ExportedTexts(folder)
    from clipcut.encoder.original.running import TorchTexts

    return TorchTexts(name, placement)


def _may_export() -> bool:
    return os.environ.get(EXPORT_VARIABLE) != "0"


def _is_on_cpu(placement: Placement) -> bool:
    if placement.device == "cpu" or (placement.device == "auto" and not may_have_gpu()):
        return True
    from clipcut.encoder.devices import device_for

    return device_for(placement).type == "cpu"
