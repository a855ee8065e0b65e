"""The peer: a Parquet file of paths and vectors, inserted with pymilvus as its docs show.

Usage: python benchmarks/plain_insert.py URI FILE
"""

import sys

import pyarrow.parquet as pq
from pymilvus import DataType, MilvusClient

NAME = "clipcut_bench_peer"

if __name__ == "__main__":
    client = MilvusClient(sys.argv[1])
    schema = client.create_schema().add_field("id", DataType.INT64, is_primary=True, auto_id=True)
    schema.add_field("embedding", DataType.FLOAT_VECTOR, dim=768).add_field("path", DataType.VARCHAR, max_length=999)
    index = client.prepare_index_params()
    index.add_index("embedding", index_type="FLAT", metric_type="COSINE")
    client.create_collection(NAME, schema=schema, index_params=None if sys.argv[1].endswith(".db") else index)
    for batch in pq.ParquetFile(sys.argv[2]).iter_batches(2048):
        client.insert(NAME, batch.to_pylist())
    client.drop_collection(NAME)
