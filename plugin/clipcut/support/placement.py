"""Where a model is asked to run, worked out without importing torch."""

import os
import re
import sys
from dataclasses import dataclass

from clipcut.errors import InputError

DEVICE_VARIABLE = "CLIPCUT_DEVICE"


@dataclass(frozen=True)
class Placement:
    device: str = "auto"
    shard: int = 0
    """Chooses among the GPUs, unless `device` names one."""


def placement(device: str | None = None, shard: int = 0) -> Placement:
    """`device` is auto, cpu, mps, cuda or cuda:N. None means the one in the environment, or else auto."""
    asked = device or os.environ.get(DEVICE_VARIABLE) or "auto"
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", name := asked.strip().lower(), re.ASCII):
        raise InputError(f"There is no device {asked!r}. Give cpu, cuda, cuda:N for one of several GPUs, mps or auto.")
    return Placement(name, shard if name in ("auto", "cuda") else 0)


def may_have_gpu() -> bool:
    """False only where no driver of NVIDIA, AMD or WSL shows. Asking torch would take seconds."""
    return sys.platform != "linux" or any(map(os.path.exists, ("/dev/nvidiactl", "/dev/nvmap", "/dev/kfd", "/dev/dxg")))
