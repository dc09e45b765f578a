"""Several data sets fitted at once, with some parameters in common."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from bayesreg.backend.arrays import Floats
from bayesreg.backend.graphs import double_precision
from bayesreg.backend.progress import Progress
from bayesreg.backend.threads import one_thread
from bayesreg.data.data import Data
from bayesreg.fit import Fit
from bayesreg.inference.at_mode import ADAPTATIONS, OF_BOUNDS, adapted_at_mode
from bayesreg.inference.joining import Joint, refit_jointly, solve_jointly
from bayesreg.inference.planning import plan_model
from bayesreg.inference.run import checked_run
from bayesreg.inference.sharing import common_origins, owners_of, with_spreads
from bayesreg.inference.target import Target
from bayesreg.model.posterior import Posterior
from bayesreg.model.specification import Specification
from bayesreg.report.summary import Summary
from bayesreg.storage.file import JOINT, write_groups


def fit_joint(
    parts: Mapping[str, tuple[Specification, Data]],
    shared: str | Sequence[str] = (),
    *,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    progress: bool | None = None,
) -> JointFit:
    """Fit each (regression, data), with the parameters named in `shared` common to the parts that
    have them. The others are named for their part, as in `a_intercept`.

    A shared parameter takes the first prior or the bounds that a part gives it, or else the default
    of the part with the most rows. The other arguments are those of `Regression.fit`.
    """
    seed, shared = checked_run(seed, draws, chains), [shared] if isinstance(shared, str) else shared
    _check(parts)
    with double_precision, one_thread(), Progress(progress) as bar:
        bar.stage("Finding starting points")
        every = [data for _, data in parts.values()]
        models = {k: plan_model(*p, common_origins(*p, every, shared)) for k, p in parts.items()}
        # With a trend, a shared scatter would be quoted at each part's own median.
        revisions = OF_BOUNDS if "scatter" in shared else ADAPTATIONS
        models = {k: adapted_at_mode(Target(m, bar), revisions).model for k, m in models.items()}
        joint = Joint(models, owners_of(models, with_spreads(models, shared)), bar)
        solved = solve_jointly(joint, int(chains), int(draws), np.random.default_rng(seed))
    fits = {k: Fit(Posterior(model, run.values, run, seed)) for k, (model, run) in solved.items()}
    for fit in fits.values():
        fit._warn()
    return JointFit(fits, joint.owners)


def _check(parts: Any) -> None:
    if not isinstance(parts, Mapping) or len(parts) < 2:
        raise ValueError("fit_joint takes a dict of two or more (regression, data), by name.")
    for name, part in parts.items():
        if not (isinstance(name, str) and name.replace("_", "").isalnum()):
            raise ValueError(f"A part's name is made of letters, digits and _, unlike {name!r}.")
        is_pair = isinstance(part, tuple | list) and len(part) == 2
        if not (is_pair and isinstance(part[0], Specification) and isinstance(part[1], Data)):
            raise ValueError(
                f"The part {name!r} must be a pair: (br.Regression(...), br.Data(...))."
            )
        if part[1].weights is not None:
            raise ValueError(
                f"The part {name!r} has sampling weights, whose scale beside other data is "
                "not known. Fit it alone."
            )


class JointFit(Mapping[str, Fit]):
    """The result of `fit_joint`. `joint["a"]` is that part's `Fit`, for its predictions, checks and
    figures, under its parameters' own names."""

    def __init__(self, parts: Mapping[str, Fit], owners: Mapping[str, str]) -> None:
        self.parts, self._owners = dict(parts), dict(owners)
        if all(fit.is_whole for fit in self.values()):
            posteriors = {part: fit._posterior for part, fit in self.items()}
            for part, fit in self.items():
                fit._refit = partial(refit_jointly, posteriors, self._owners, part)

    def __getitem__(self, name: str) -> Fit:
        return self.parts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _named(self, by_part: Mapping[str, Any]) -> dict[str, Any]:
        """From each part's entries by its own names: the shared ones once, and then the rest."""
        shared, own = {}, {}
        for part, entries in by_part.items():
            for name, entry in entries.items():
                if (owner := self._owners.get(name.split("[")[0])) is None:
                    own[f"{part}_{name}"] = entry
                elif owner == part:
                    shared[name] = entry
        return shared | own

    @property
    def converged(self) -> bool:
        return all(fit.converged for fit in self.values())

    def draws(self) -> dict[str, Floats]:
        """The quoted parameters, with the draws of all chains on a last axis."""
        return self._named({part: fit.draws() for part, fit in self.items()})

    def summary(self, level: float = 0.68) -> Summary:
        """As `Fit.summary`, for all the parts."""
        parts = {part: fit.summary(level) for part, fit in self.items()}
        rows = self._named({part: own.to_dict("index") for part, own in parts.items()})
        summary = Summary(pd.DataFrame.from_dict(rows, orient="index"))
        if "unit" in summary:
            summary["unit"] = summary["unit"].fillna("")
        summary.title = "\n".join(f"{part}: {own.title}" for part, own in parts.items())
        notes = [(part, note) for part, own in parts.items() for note in own.notes]
        common = [note for _, note in notes if all(note in own.notes for own in parts.values())]
        summary.notes = list(
            dict.fromkeys(n if n in common else f"{part}: {n}" for part, n in notes)
        )
        summary.upper_bounds = self._named({part: own.upper_bounds for part, own in parts.items()})
        summary.level = level
        return summary

    @cached_property
    def idata(self) -> xr.DataTree:
        """The ArviZ tree of the quoted parameters. Each part's own has its rows."""
        first, arrays = next(iter(self.values())).idata, {}
        for part, fit in self.items():
            posterior = fit.idata["posterior"].to_dataset()
            posterior = posterior[[name for name in fit.draws() if name in posterior]]
            axes = {
                axis: f"{part}_{axis}" for axis in posterior.dims if axis not in ("chain", "draw")
            }
            arrays[part] = dict(posterior.rename(axes).data_vars)
        groups = {"posterior": xr.Dataset(self._named(arrays))}
        return xr.DataTree.from_dict(groups | {"sample_stats": first["sample_stats"].to_dataset()})

    def loo(self, *, max_refits: int = 10, progress: bool | None = None) -> ELPDDataLOO:
        """As `Fit.loo`, over the rows of all parts in their order. `max_refits` is for each."""
        parts = [fit.loo(max_refits=max_refits, progress=progress) for fit in self.values()]
        elpd, k = (
            np.concatenate([getattr(own, name) for own in parts]) for name in ("elpd_i", "pareto_k")
        )
        totals: dict[str, Any] = {
            "elpd": float(elpd.sum()),
            "se": float(np.sqrt(len(elpd) * elpd.var(ddof=1))),
        }
        totals |= {"p": sum(own.p for own in parts), "n_data_points": len(elpd)}
        totals |= {
            "elpd_i": xr.DataArray(elpd, dims="row"),
            "pareto_k": xr.DataArray(k, dims="row"),
        }
        return replace(parts[0], **totals, warning=any(own.warning for own in parts))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file, which `load` opens. Each part is a group in it."""
        groups = {name: group.to_dataset() for name, group in self.idata.children.items()}
        for part, fit in self.items():
            groups |= {f"part_{part}/{name}": own for name, own in fit._to_save().groups().items()}
        write_groups(Path(path), groups, {JOINT: json.dumps([list(self), self._owners])})
