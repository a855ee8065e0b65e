"""Rows held on this machine, in memory or in a mapped file."""
