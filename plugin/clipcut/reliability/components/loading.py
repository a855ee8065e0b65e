"""The model under check, by name or as a callable."""

import hashlib
import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from clipcut.errors import ComponentError, first_line
from clipcut.reliability.components.component import Component
from clipcut.support import progress


class Function(Component):
    def __init__(self, function: Callable[[Image.Image], Any], name: str, source: object, version: str | None) -> None:
        """`source` identifies the function's code, where that is known."""
        self._function, self.name, self.is_versioned = function, name, bool(version)
        self.identity = [name, source, version] if source or version else None

    def predict(self, batch: list[Any]) -> Sequence[Any]:
        return [self._function(image) for image in batch]


def component_for(given: str | Callable[[Image.Image], Any], task: str, cache_key: str | None) -> Component:
    if not isinstance(given, str):
        name = getattr(given, "__name__", type(given).__name__)
        return Function(given, name, None, cache_key)
    hub, _, rest = given.partition(":")
    with progress.step(f"Loading {given}"):
        if rest and hub not in ("hf", "timm"):
            return _imported(given, cache_key)
        from clipcut.reliability.components.hub_models import load_model

        return load_model(rest or given, task)


def _imported(name: str, version: str | None) -> Function:
    """module:function from the working folder or the environment, or path/to/file.py:function."""
    module, _, function = name.rpartition(":")
    file = Path(module) if module.endswith(".py") else None
    folder = str(file.parent.resolve()) if file else os.getcwd()
    if folder not in sys.path:
        sys.path.insert(0, folder)
    module = file.stem if file else module
    try:
        found = pkgutil.resolve_name(f"{module}:{function}")
    except Exception as error:  # importing runs the user's code
        raise ComponentError(
            f"Cannot load the component {name}: {type(error).__name__}: {first_line(error)}"
        ) from error
    if not callable(found):
        raise ComponentError(f"The component {name} is a {type(found).__name__}, and must be a function of an image.")
    return Function(found, name, [folder, _source_digest(module)], version)


def _source_digest(module: str) -> str:
    """Of the module, and of all imported code that lies beside or under its package."""
    own = Path(getattr(sys.modules[module.partition(".")[0]], "__file__", None) or sys.modules[module].__file__ or "")
    files = {getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values())}
    beside = [Path(file) for file in files if isinstance(file, str) and file.startswith(str(own.parent))]
    digest = hashlib.sha256()
    for file in sorted({own, *(each for each in beside if not each.is_relative_to(sys.prefix))}):
        digest.update(file.read_bytes() if file.is_file() else b"")
    return digest.hexdigest()
