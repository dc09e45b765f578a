"""Posterior draws beside their problem, and the likelihood evaluated on them row by row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bayesreg.data.data import Data
from bayesreg.likelihood.law import Outcome, detection, limit
from bayesreg.likelihood.rows import Rows, take
from bayesreg.model.problem import Problem
from bayesreg.priors.prior import Fixed
from bayesreg.sampling.run import Sample

# Rows times draws in one block: small enough to stay in the processor's cache.
_BLOCK = 2**16


@dataclass(frozen=True, eq=False)
class Posterior:
    problem: Problem
    sample: Sample
    seed: int

    @property
    def shape(self) -> tuple[int, int]:
        """Chains and draws."""
        chains, draws, _ = self.sample.points.shape
        return chains, draws

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def values(self) -> dict[str, NDArray[np.float64]]:
        """What the likelihood reads, with the draws of all chains on a last axis."""
        problem = self.problem
        values = {name: value[..., None] for name, value in problem.constants.items()}
        for prior in problem.priors:
            if isinstance(prior, Fixed):
                draws = np.broadcast_to(prior.value, (self.size, *prior.shape))
            else:
                draws = self.sample.values[prior.name].reshape(self.size, *prior.shape)
            values[prior.name] = np.ascontiguousarray(np.moveaxis(draws, 0, -1))
        return values

    def generator(self, *purpose: int) -> np.random.Generator:
        """Random numbers that depend on the fit's seed, not on what was asked for before."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))

    @cached_property
    def noise(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Evenly spread uniform and normal noise, one a draw. Shared by all rows, it gives
        smooth bands."""
        rng = self.generator(0)
        even = (np.arange(self.size) + 0.5) / self.size
        return rng.permutation(even), ndtri(rng.permutation(even))

    def blocks(
        self, data: Data, only: NDArray[np.bool_] | bool = True
    ) -> Iterator[tuple[NDArray[np.int_], Outcome, Rows]]:
        """A few rows of one kind at a time, shaped to broadcast against the draws."""
        rows = self.problem.rows(data)
        step = max(1, _BLOCK // (self.size * len(rows.get("node_x", [0]))))
        for outcome, mask in ((detection, data.detected), (limit, ~data.detected)):
            positions = np.flatnonzero(mask & only)
            for start in range(0, len(positions), step):
                index = positions[start : start + step]
                yield index, outcome, {k: v[..., None] for k, v in take(rows, index).items()}

    def log_likelihood(
        self, data: Data, only: NDArray[np.bool_] | bool = True
    ) -> Iterator[tuple[NDArray[np.int_], NDArray[np.float64]]]:
        """ln p(y | x), as blocks of shape (row, draw) with their rows' positions."""
        for index, outcome, rows in self.blocks(data, only):
            yield (
                index,
                self.problem.likelihood.law(self.values, rows).log_likelihood(outcome, rows),
            )

    def outlier_probability(self, only: NDArray[np.bool_] | bool = True) -> NDArray[np.float64]:
        data = self.problem.data
        probability = np.full(len(data), np.nan)
        for index, outcome, rows in self.blocks(data, only):
            law = self.problem.likelihood.law(self.values, rows)
            probability[index] = law.background_share(outcome, rows).mean(axis=-1)
        return probability

    def elements(self) -> Iterator[tuple[str, Any, tuple[int, ...]]]:
        """Each quoted number: its label, its parameter's prior and its place in the parameter."""
        for prior in self.problem.quoted:
            for at in np.ndindex(prior.shape):
                labels = [str(axis[i]) for axis, i in zip(prior.coords.values(), at, strict=True)]
                yield prior.name + (f"[{', '.join(labels)}]" if at else ""), prior, at
