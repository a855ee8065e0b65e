"""Synthetic images for `clipcut demo`."""
