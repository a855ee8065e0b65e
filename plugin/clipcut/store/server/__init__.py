"""Reading through Milvus's API, from a server or from Milvus Lite."""
