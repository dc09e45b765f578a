"""Gaussian processes: exact, or on a basis whose size the data set."""
