"""Project a row's errors on the normal vector of a line.

With n = (-slope, 1) and error covariance Σ, the row's offset from the line has variance nᵀΣn,
and covariance Σn with the errors in x (Hogg, Bovy & Lang 2010, arXiv:1008.4686, section 7).
"""

from collections.abc import Mapping
from typing import NamedTuple

from bayesreg.backend.algebra import Array, add_up
from bayesreg.model.rows import Rows, covariance_name


class Projection(NamedTuple):
    variance: Array
    coupling: dict[int, Array]
    """Σn, by predictor, where it is not 0."""


def uncertain_predictors(rows: Rows, predictors: int) -> list[int]:
    return [j for j in range(predictors) if covariance_name(j, j) in rows]


def project(rows: Rows, slopes: Mapping[int, Array], predictors: int) -> Projection:
    """`slopes` are those of the uncertain predictors; one that is left out is 0."""
    y = predictors

    def against_normal(j: int) -> list[Array]:
        names = {k: name for k in (*slopes, y) if (name := covariance_name(j, k)) in rows}
        return [rows[name] if k == y else -slopes[k] * rows[name] for k, name in names.items()]

    coupling = {
        j: add_up(terms) for j in uncertain_predictors(rows, y) if (terms := against_normal(j))
    }
    variance = add_up([*against_normal(y), *(-slopes[j] * coupling[j] for j in slopes)])
    return Projection(variance, coupling)
