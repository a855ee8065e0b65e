"""From predictions to metrics and verdicts."""
