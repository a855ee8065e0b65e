"""Distances and vectors to a cutoff. No I/O."""

from clipcut.cutoff.find import METHODS, check_method, find_cutoff
from clipcut.cutoff.result import Cutoff

__all__ = ["METHODS", "Cutoff", "check_method", "find_cutoff"]
