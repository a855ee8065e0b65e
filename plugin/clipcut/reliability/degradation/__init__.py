"""Degraded copies, and how much they are changed."""
