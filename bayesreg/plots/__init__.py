"""Figures, in Matplotlib."""
