"""Thresholds from human answers, by binomial tests."""
