"""Chooses torch's device, and keeps threads from tripping over it."""

import logging
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch

from clipcut.errors import first_line
from clipcut.support.placement import Placement

logger = logging.getLogger(__name__)

_one_thread_on_mps = threading.RLock()


@cache
def device_for(placement: Placement) -> torch.device:
    """The CPU, with a warning, if the GPU cannot run a model."""
    name = placement.device
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{placement.shard % max(1, torch.cuda.device_count())}"
    device = torch.device(name)
    if device.type != "cpu":
        try:
            _try_out(device)
        except Exception as error:  # its kind depends on how torch was built
            cause = first_line(error).partition(". ")[0].rstrip(".")
            logger.warning("Cannot use %s: %s. Running on the CPU. To choose that, give --device cpu.", name, cause)
            return torch.device("cpu")
    return device


def _try_out(device: torch.device) -> None:
    """A card that is too old for torch's build counts as available, and fails only when a kernel runs."""
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise RuntimeError("this is no Mac with a Metal GPU")
    with using(device):
        ones = torch.ones(1, 1, 8, 8, device=device, dtype=torch.float16)
        torch.nn.functional.conv2d(ones @ ones, ones).item()


def using(device: torch.device) -> AbstractContextManager[Any]:
    """Encloses all work on a device, up to the copy of its results to the CPU."""
    if device.type == "mps":  # two threads at once abort the process (pytorch/pytorch#197805)
        return _one_thread_on_mps
    # Pinned memory would otherwise start CUDA on the first GPU too.
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()
