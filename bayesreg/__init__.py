"""Bayesian regression for data with error bars in x and y, limits and outliers."""

from bayesreg.comparison import compare
from bayesreg.data.data import Data
from bayesreg.data.reading import read
from bayesreg.fit import ConvergenceWarning, Fit
from bayesreg.means.line import Line
from bayesreg.regression import Regression

__all__ = ["ConvergenceWarning", "Data", "Fit", "Line", "Regression", "compare", "read"]
