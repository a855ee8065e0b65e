"""The method auto. docs/methods.md describes it."""
