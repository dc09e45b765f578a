"""Figures, in Matplotlib."""

import lazy_loader

# __init__.pyi lists the names. Importing pyplot would slow every program that draws nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
