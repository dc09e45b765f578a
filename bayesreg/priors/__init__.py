"""Priors: the defaults, a user's own, and fixed values, behind one interface."""
