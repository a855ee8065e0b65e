"""What is required of a model: thresholds, and the requirements made from them."""
