"""Arithmetic for NumPy and PyTensor alike, and compiling and running any PyMC model.

Nothing here knows about regression.
"""
