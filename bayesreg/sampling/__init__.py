"""Compile a PyMC model once, find its modes, and run NUTS until it has converged.

Nothing here knows about regression.
"""
