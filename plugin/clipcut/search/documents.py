"""A result as plain values, which JSON can hold. docs/formats.md describes them."""

from collections.abc import Sequence
from typing import Any

from clipcut.cutoff.result import Estimates, Status
from clipcut.search.hits import Hit
from clipcut.search.membership import Members
from clipcut.search.scan import Scan


def overview(scan: Scan, members: Members, status: Status, estimates: Estimates | None) -> dict[str, Any]:
    """All about a result but its hits."""
    cutoff, sampled = scan.cutoff, scan.approximation
    return {
        "prompt": scan.prompt,
        "title": scan.title,
        "model": scan.model,
        "collection": scan.collection,
        "filter": scan.filter,
        "partitions": list(scan.partitions),
        "method": cutoff.method,
        "status": status,
        "reason": cutoff.reason,
        "threshold": cutoff.threshold,
        "on_regions": cutoff.on_regions,
        "terms": [
            {"role": t.role, "prompt": t.prompt, "status": t.cutoff.status, "threshold": t.cutoff.threshold}
            for t in scan.terms
        ],
        "scanned": scan.scanned,
        "total": scan.total,
        "left_out": scan.left_out,
        "labels": len(members.labels),
        "dedupe": members.dedupe,
        "max_per": dict(members.max_per),
        "top": members.top,
        "changes": vars(members.changes),
        "changes_str": {name: list(map(str, ids)) for name, ids in vars(members.changes).items()},
        "approximation": sampled and {"sample_rows": sampled.sample_rows, "recall": sampled.recall},
        "estimates": estimates and vars(estimates),
    }


def records(hits: Sequence[Hit], has_top: bool, has_boxes: bool, has_id_str: bool) -> list[dict[str, Any]]:
    """One flat record a hit. A stored field that is named like one of the hit's own gets the prefix `field_`."""
    flat = []
    for hit in hits:
        own: dict[str, Any] = {"id": hit.id, "id_str": str(hit.id)} if has_id_str else {"id": hit.id}
        own["distance"] = hit.distance
        if has_top:
            own["matches"] = hit.matches
        if hit.probability is not None:
            own["probability"] = round(hit.probability, 4)
        if has_boxes:
            own["box"] = hit.box and list(hit.box)
        fields = {name: value for name, value in hit.fields.items() if (name, value) != ("id", hit.id)}
        flat.append(own | {f"field_{name}" if name in own else name: value for name, value in fields.items()})
    return flat
