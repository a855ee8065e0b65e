"""The model under check, and its predictions."""
