"""Deal the rows into sets."""

from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from bayesreg.backend.arrays import Positions
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.model.checks import check_has_rows


class Split(NamedTuple):
    """A set whose share was 0 is None."""

    training: Data
    validation: Data | None
    test: Data | None


def split(
    data: Data,
    validation: float = 0.2,
    test: float = 0.2,
    *,
    method: Literal["random", "latest", "stratified"] = "random",
    strata: Any = None,
    seed: int | None = None,
) -> Split:
    """Training, validation and test sets, with these shares of the rows, each in its old order.

    "latest" gives the test set the highest values of the first predictor, and the validation set
    the next. "stratified" gives each set its share of each of the `strata` (one label a row), by
    default of the limits and the detections, and of each stretch of y within them.
    """
    check_has_rows(data)
    shares = validation, test
    if not (all(isinstance(s, Real) and s >= 0 for s in shares) and 0 < sum(shares) < 1):
        raise ValueError(f"validation and test must be shares that add to under 1, not {shares}.")
    if method not in ("random", "latest", "stratified") or (
        strata is not None and method != "stratified"
    ):
        raise ValueError(
            "method must be 'random', 'latest' or 'stratified'; only that takes strata."
        )
    rng, count = np.random.default_rng(seed), len(data)
    sizes = [max(round(share * count), share > 0) for share in shares]
    if sum(sizes) >= count:
        raise ValueError(f"{count} rows are too few to split in the shares {shares}.")
    # Each row's place in the queue: training first, then validation, then test.
    place: Any = rng.random(count)
    if method == "latest":
        place = data.predictors[:, 0]
    elif method == "stratified":
        if strata is None:
            bins = max(1, int(min(filter(None, shares)) * count / 2))
            y_bin = data.y.argsort().argsort() * bins // count
            strata = 3 * y_bin + data.upper + 2 * data.lower
        labels = RowLabels(data.index).one_a_row("strata", strata)
        codes = pd.factorize(labels, use_na_sentinel=False)[0]
        groups = pd.Series(place).groupby(codes)
        place = ((groups.rank() - rng.random(count)) / groups.transform("size")).to_numpy()
    sets = np.split(np.argsort(place, kind="stable"), [count - sum(sizes), count - sizes[1]])
    training, *others = sets
    return Split(
        data.take(np.sort(training)), *(data.take(np.sort(s)) if len(s) else None for s in others)
    )


def deal(count: int, folds: Any, rng: np.random.Generator) -> Positions:
    """The fold in which each row is held out."""
    if isinstance(folds, str) and folds == "loo":
        return np.arange(count)
    if not isinstance(folds, Integral) or not 2 <= int(folds) <= count:
        raise ValueError(f"folds must be from 2 to the {count} rows, or 'loo', not {folds!r}.")
    return rng.permutation(count) % int(folds)
