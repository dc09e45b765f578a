"""What ties the rows together, where they are not independent given the parameters."""

from typing import Any, NamedTuple

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Floats, Mask, Positions


class GaussianRows(NamedTuple):
    """The fitted rows as y = mean + noise, with independent Gaussian errors and scatter."""

    mean: Any
    """The relation's form, which reads the `table`."""
    table: Values
    y: Array
    error_variance: Array
    scatter_variance: Array


class Conditioning:
    """Adjusts a block of rows for what the fitted rows say of it. This one changes nothing."""

    rows_per_block: int | None = None
    """Where a block has a large cost of its own, how many rows should share that."""

    def at_new_rows(self, rows: Any) -> Any:
        return rows

    def held_out(self, rows: Any, positions: Positions) -> Any:
        """For the fitted rows at these positions, each given all the others."""
        return rows

    def covariance(self, x: Floats) -> Any:
        """What it adds to the relation's covariance between the places x."""
        return 0.0


class Coupling:
    """One joint Gaussian density for all rows."""

    name: str

    def inputs(self, shown: Mask) -> dict[str, Floats]:
        """What `observe` needs of the rows `shown`, beside their own columns."""
        return {}

    def observe(self, values: Values, rows: GaussianRows, inputs: Values, dims: str | None) -> None:
        """Add the observed variable `y` to the current PyMC model."""
        raise NotImplementedError

    def conditioned(self, values: Values, rows: GaussianRows) -> Conditioning:
        """At draws of the parameters."""
        raise NotImplementedError


def leave_one_out(residuals: Floats, pulls: Floats, precisions: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of each of the jointly Gaussian `residuals`, given the others.

    For their covariance C, `pulls` is C⁻¹ residuals and `precisions` is the diagonal of C⁻¹
    (Rasmussen & Williams 2006, equation 5.12).
    """
    return residuals - pulls / precisions, 1 / precisions
