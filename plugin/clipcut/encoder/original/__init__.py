"""open_clip's own model in torch: for GPUs, for exporting, and for models that do not export."""
