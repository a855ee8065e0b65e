"""The packages of the `reliability` extra."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from clipcut.errors import ClipcutError


def folder_of(package: str, purpose: str) -> Path:
    """Where a package lies. It is not imported."""
    if not (spec := find_spec(package)) or not spec.origin:
        raise ClipcutError(f"{purpose} needs {package}. Install it with: pip install 'clipcut[reliability]'")
    return Path(spec.origin).parent


def require(module: str, purpose: str) -> Any:
    folder_of(module.partition(".")[0], purpose)
    return import_module(module)
