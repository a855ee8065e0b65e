"""One search, step by step: query, distances, cutoffs, members, fields."""
