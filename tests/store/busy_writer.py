"""Writes a seeded history into an embedded database, and counts each acknowledged step in a file."""

import sys
from pathlib import Path

import numpy as np

from helpers import clustered

KEYS = 600
VECTORS, QUERY, _ = clustered(5000)


def vector_of(key, step):
    return VECTORS[(7 * key + 13 * step) % len(VECTORS)]


def history(steps):
    """Each step's action, and its keys."""
    random = np.random.default_rng(0)
    for step in range(steps):
        action = random.choice(["insert", "upsert", "delete", "flush"], p=[0.45, 0.2, 0.3, 0.05]) if step else "insert"
        yield str(action), random.choice(KEYS, random.integers(1, 40) if step else 300, replace=False).tolist()


def states(steps):
    """After each step, the step at which each live key was last written."""
    rows = {}
    for step, (action, keys) in enumerate(history(steps)):
        if action == "delete":
            rows = {key: written for key, written in rows.items() if key not in keys}
        elif action != "flush":
            rows = rows | dict.fromkeys(keys, step)
        yield rows


def main(database, counter, steps):
    from pymilvus import DataType, MilvusClient

    client = MilvusClient(database)
    schema = client.create_schema(enable_dynamic_field=True).add_field("id", DataType.INT64, is_primary=True)
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=VECTORS.shape[1])
    for name in ("busy", "quiet"):
        client.create_collection(name, schema=schema)
    client.insert("quiet", [{"id": key, "vector": VECTORS[key]} for key in range(KEYS)])
    with Path(counter).open("ab", buffering=0) as acknowledged:
        for step, (action, keys) in enumerate(history(int(steps))):
            if action == "delete":
                client.delete("busy", ids=keys)
            elif action == "flush":
                client.flush("busy")
            else:
                getattr(client, action)("busy", [{"id": k, "vector": vector_of(k, step), "step": step} for k in keys])
            acknowledged.write(b".")


if __name__ == "__main__":
    main(*sys.argv[1:])
