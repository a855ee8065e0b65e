"""Lets a command take several options as one dataclass, which Typer cannot."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it: with the fields of each dataclass parameter in that parameter's place."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [option for each in own for option in (members[each.name].values() if each.name in groups else [each])]

    @wraps(command)
    def run(**given: Any) -> None:
        built = {name: group(**{each: given.pop(each) for each in members[name]}) for name, group in groups.items()}
        command(**given, **built)

    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run
