"""A result as a table, a folder, a plot or a report."""
