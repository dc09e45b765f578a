"""Numbers, names and units as they are written in a paper."""
