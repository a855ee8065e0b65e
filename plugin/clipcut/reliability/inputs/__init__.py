"""The images under check, their annotations, and detections."""
