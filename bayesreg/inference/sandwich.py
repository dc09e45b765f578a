"""Calibrate the posterior under sampling weights (Williams & Savitsky 2021, ISR 89, 72).

A weighted likelihood gives the right estimate, whose covariance is not the posterior's, C, but
C (C⁻¹ + Σ (w² - w) g gᵀ) C, for each row's weight w and the gradient g of its log-likelihood. The
draws are stretched about their mean to have that. Equal weights leave them as they are.
"""

from dataclasses import replace

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import Density, Whitening
from bayesreg.backend.sample import Sample
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model

_STEP = 0.05  # Of the central differences, in standard deviations.
# Bounds against noise in the sum: a row's leverage, and how far a variance may shrink.
_MOST_LEVERAGE, _LEAST_VARIANCE = 0.5, 0.5


def calibrated(model: Model, density: Density, sample: Sample) -> Sample:
    """Each mode is stretched by itself."""
    if model.data.weights is None or np.ptp(model.data.weights[model.data.weights > 0]) == 0:
        return sample
    points = sample.points.copy()
    for mode in np.unique(sample.regions):
        own = points[inside := sample.regions == mode]
        if len(np.unique(own[:, 0])) > 2 * density.size:
            rough = Whitening(own.mean(axis=0), np.diag(own.std(axis=0)))
            whitening = Whitening.around(own, rough)
            stretch = _stretch(model, density, whitening)
            points[inside] = whitening.to_points(whitening.from_points(own) @ stretch)
    return replace(sample, values=density.constrain(points), points=points)


def _stretch(model: Model, density: Density, whitening: Whitening) -> Floats:
    """The symmetric root of that covariance, in coordinates in which C is the identity."""
    size, counts = density.size, model.data.multiplicity
    assert counts is not None
    copies = np.ones(len(counts)) if model.data.repeats is None else model.data.repeats
    steps = _STEP * np.vstack([np.eye(size), -np.eye(size)])
    draws = Draws(model, density.constrain(whitening.to_points(steps)[None]))
    covariance = np.eye(size)
    for index, term in draws.log_terms(only=counts > 0):
        ahead, behind = np.split(term.total, 2, axis=1)
        weight = counts[index] / copies[index]
        slopes = np.nan_to_num((ahead - behind) / (2 * _STEP * counts[index, None]))
        # A heavy row draws the fit towards itself, which hides part of its gradient.
        leverage = np.minimum(weight * (slopes**2).sum(axis=1) / size, _MOST_LEVERAGE)
        excess = copies[index] * (weight**2 - weight) / (1 - leverage) ** 2
        covariance += (slopes.T * excess) @ slopes
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(variances.clip(_LEAST_VARIANCE)) @ axes.T
