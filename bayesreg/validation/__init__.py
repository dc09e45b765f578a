"""Splits, cross-validation and many fits, for anything that has `fit(data)`."""
