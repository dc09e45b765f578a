"""Bayesian regression for data with error bars in x and y, limits and outliers."""

import lazy_loader

from bayesreg.backend.cache import ensure_writable

ensure_writable()

# __init__.pyi lists the public names. Each loads on first use, as PyMC takes seconds to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
