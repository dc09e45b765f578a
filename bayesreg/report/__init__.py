"""A fit in words: its summary, notes, units and LaTeX."""
