"""Learning from labels, certifying with them, and keeping them."""
