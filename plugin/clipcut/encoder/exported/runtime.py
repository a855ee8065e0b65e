"""OpenVINO, imported so that it reports nothing to its makers."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

Precision = Literal["int8", "float32"]

# Importing openvino sends a usage event, unless this package cannot be imported. It then keeps to a stub of its own.
_was_absent = "openvino_telemetry" not in sys.modules
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
try:
    import openvino
finally:
    if _was_absent:
        del sys.modules["openvino_telemetry"]

# OpenVINO sets up its use of NumPy under a C++ lock, and lets go of Python's lock meanwhile. If two threads were the
# first to need it, they would wait for each other for ever.
_ = openvino.Tensor(np.zeros(1, np.uint8)).data

__all__ = ["Precision", "best_precision", "compiled", "openvino"]

_ACTIVATIONS_A_GROUP = 128  # each group gets its own int8 scale, so that a few huge values spoil only their own


@cache
def _core() -> Any:
    return openvino.Core()


def best_precision() -> Precision:
    """Without the VNNI instructions, int8 is no faster than float32."""
    if os.environ.get("CLIPCUT_INT8") == "0":
        return "float32"
    with suppress(OSError):
        return "int8" if "vnni" in Path("/proc/cpuinfo").read_text() else "float32"
    has_vnni = "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")  # bfloat16 implies it
    return "int8" if has_vnni else "float32"


def compiled(model: Any, streams: int, threads: int) -> Any:
    """`model` is a file or an `openvino.Model`. Each of `streams` requests at once gets its share of the `threads`."""
    settings = {
        "NUM_STREAMS": streams,
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": _ACTIVATIONS_A_GROUP,  # it applies only to weights that are in int8
        "ENABLE_CPU_PINNING": False,  # or the shards on one machine would all take the same cores
        "ENABLE_HYPER_THREADING": True,
    }
    return _core().compile_model(model, "CPU", settings)
