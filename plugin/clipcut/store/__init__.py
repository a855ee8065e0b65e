"""All that knows Milvus. Distances leave this package as cosine distances: lower is closer."""
