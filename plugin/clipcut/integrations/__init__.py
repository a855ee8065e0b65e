"""Retrievers for other frameworks. Each needs the extra of its name."""
