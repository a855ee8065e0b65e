"""What a label on a whole query says about each of its terms.

A *margin* is a row's log-odds of matching one term. Margins come in the shape (terms, rows).
"""

from collections.abc import Sequence

import numpy as np

from clipcut.cutoff.learning import LabelsByPosition
from clipcut.search.scan import Role
from clipcut.support.arrays import Floats

_ALTERNATIVES = ("query", "or")


def whole_margins(roles: Sequence[Role], margins: Floats) -> Floats:
    """A row matches the whole query as surely as it meets the weakest of its conditions."""
    return _conditions(roles, margins).min(axis=0)


def labels_by_term(roles: Sequence[Role], margins: Floats, labels: LabelsByPosition) -> list[dict[int, bool]]:
    """`margins` are those of the labelled rows, in their order.

    A match meets every condition, through its likeliest alternative. A rejection is put down to the weakest condition.
    """
    by_term: list[dict[int, bool]] = [{} for _ in roles]
    alternatives = [at for at, role in enumerate(roles) if role in _ALTERNATIVES]
    conditions = _conditions(roles, margins)
    for row, (position, matches) in enumerate(labels.items()):
        weakest = int(conditions[:, row].argmin())
        if matches:
            likeliest = max(alternatives, key=lambda at: margins[at, row])
            taught = [at for at in range(len(roles)) if at == likeliest or at not in alternatives]
        else:
            taught = alternatives if weakest in alternatives else [weakest]
        for at in taught:
            by_term[at][position] = matches != (roles[at] == "not")
    return by_term


def _conditions(roles: Sequence[Role], margins: Floats) -> Floats:
    """The alternatives are one condition together, so each of them stands for the best."""
    conditions = np.where(np.isin(roles, "not")[:, None], -margins, margins)
    are_alternatives = np.isin(roles, _ALTERNATIVES)
    conditions[are_alternatives] = margins[are_alternatives].max(axis=0)
    return conditions
