"""Reading an embedded database straight from Milvus Lite's files."""
