"""Bayesian regression for data with error bars in x and y, limits and outliers."""

from bayesreg.comparison import compare
from bayesreg.data.data import Data
from bayesreg.data.reading import read
from bayesreg.fit import ConvergenceWarning, Fit
from bayesreg.means.bases import Features, Fourier, RadialBasis, Spline
from bayesreg.means.curve import Curve, PowerLaw
from bayesreg.means.line import Line
from bayesreg.means.polynomial import Polynomial
from bayesreg.means.process import GP
from bayesreg.means.shrinkage import Horseshoe, Lasso, Ridge
from bayesreg.regression import Regression

__all__ = [
    "GP",
    "ConvergenceWarning",
    "Curve",
    "Data",
    "Features",
    "Fit",
    "Fourier",
    "Horseshoe",
    "Lasso",
    "Line",
    "Polynomial",
    "PowerLaw",
    "RadialBasis",
    "Regression",
    "Ridge",
    "Spline",
    "compare",
    "read",
]
