"""The law of y given x for one row, with every per-row unknown integrated out."""
