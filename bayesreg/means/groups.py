"""The setting by which users ask for offsets and slopes that differ between groups of rows."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.groups import distinct, labels_by
from bayesreg.means.group_effects import FEW_GROUPS, GroupTerm, PooledTerm
from bayesreg.means.mean import Mean, Setting, Term
from bayesreg.priors.prior import Decisions

MOST_POOLED, MOST_FREE = 50_000, 1000
"""Offsets and slopes. 4,000 draws of the first number take 1.6 GB."""
MOST_NUMBERS = 100_000_000
"""In the columns that they add to the design matrix."""


def _lever(predictor: int | None, centre: float, x: Floats) -> Floats:
    return np.ones(x.shape[1:]) if predictor is None else x[predictor] - centre


@dataclass(frozen=True)
class Groups(Mean):
    """y = intercept + group_offset[g] + group_slope[g] (x - median x), for the row's group g.

    Each effect is Normal(0, its `_sd`), which is inferred, so a small group borrows from the rest
    (Gelman & Hill 2006, chapter 12). Add it to the mean that the groups share: `Line() + Groups()`.

    Parameters
    ----------
    slopes
        True for a slope along every numeric predictor, or the names of some.
    pooled
        With False each group's effects are free, and the shared mean is the groups' average.
    correlated
        Whether the correlations between a group's pooled offset and slopes are inferred.
    by
        Where `group` has several columns, those to use; by default each, crossed. With
        "district/school", schools are nested in districts, and their labels may repeat.
    shared_x
        The name of a predictor with errors whose true value is the same throughout a group.
    """

    slopes: bool | Sequence[str] = field(default=False, hash=False)
    _: KW_ONLY
    pooled: bool = True
    correlated: bool = True
    by: str | Sequence[str] | None = field(default=None, hash=False)
    shared_x: str | None = None
    intercept: bool = True

    is_straight, is_shared = True, False

    def __post_init__(self) -> None:
        for name in ("slopes", "by"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        if not isinstance(self.slopes, bool | Sequence):
            raise ValueError(f"slopes must be True, False or names, not {self.slopes!r}.")
        for name in ("pooled", "correlated", "intercept"):
            if (value := getattr(self, name)) not in (True, False):
                raise ValueError(f"{name} must be True or False, not {value!r}.")

    @property
    def wants_intercept(self) -> bool:
        return bool(self.intercept)

    def groupings(self, data: Data) -> dict[str, tuple[str, ...]]:
        if data.group is None:
            raise ValueError("Groups needs each row's group: give Data(..., group=labels).")
        found, names = dict[str, tuple[str, ...]](), data.group_names
        for text in self.by or names:
            path = (text,) if text in names else tuple(str(text).split("/"))
            if not set(path) <= set(names):
                raise ValueError(f"by must name columns of group, {list(names)}, not {text!r}.")
            found |= {name: path[: i + 1] for i, name in enumerate(path)}
        return found if len(names) > 1 else {"group": ()}

    def decide(self, setting: Setting, insisted: Decisions) -> Decisions:
        data, scales = setting.data, setting.scales
        numeric = [j for j in self.columns(data) if data.indicates[j] is None]
        known = [data.x_names[j] for j in numeric]
        names = known if self.slopes is True else self.slopes or ()
        if not set(names) <= set(known):
            raise ValueError(f"slopes must be among {known}, not {self.slopes!r}.")
        # An effect with no counterpart in the shared mean has to reach y itself.
        reach = scales.y_spread if self.pooled else np.hypot(scales.y_spread, scales.y_centre)
        offset = {"predictor": None, "origin": 0.0, "is_shared": setting.has_intercept}
        effects = {"offset": offset | {"unit": scales.y_spread if setting.has_intercept else reach}}
        for name, j in ((name, data.x_names.index(name)) for name in names):
            effect = {"predictor": j, "origin": insisted.get("origin", scales.x_centre)[j]}
            effect |= {
                "unit": scales.y_spread / scales.x_spread[j],
                "is_shared": j in setting.shared,
            }
            effects["slope" + f"_{name}" * (len(known) > 1)] = effect
        labels = {name: distinct(labels_by(data, by)) for name, by in self.groupings(data).items()}
        for name, found in labels.items():
            if len(found) < 2:
                raise ValueError(
                    f"Groups needs two groups or more, but all rows are in {found[0]!r}."
                )
            self._check_size(len(found), len(effects), len(data), name)
        correlated = insisted.get("correlated", self.correlated)
        return {"labels": labels, "effects": effects, "correlated": correlated}

    def _check_size(self, groups: int, effects: int, rows: int, name: str) -> None:
        count, most = groups * effects, MOST_POOLED if self.pooled else MOST_FREE
        if count > most:
            raise ValueError(
                f"Groups takes {most:,} {'pooled' if self.pooled else 'free'} offsets and slopes, "
                f"but {name!r} needs {count:,}."
            )
        if (groups <= FEW_GROUPS or not self.pooled) and count * rows > MOST_NUMBERS:
            raise ValueError(
                f"{count} offsets and slopes for {rows:,} rows need {count * rows:.1e} numbers, "
                f"and the most is {MOST_NUMBERS:.0e}."
            )

    def bind(self, data: Data, decisions: Decisions) -> Sequence[Term]:
        terms: list[Term] = []
        for grouping, by in self.groupings(data).items():
            labels, stem = tuple(decisions["labels"][grouping]), f"{self.prefix}{grouping}"
            family = tuple(f"{stem}_{kind}" for kind in decisions["effects"])
            for name, effect in zip(family, decisions["effects"].values(), strict=True):
                options: dict[str, Any] = {key: effect[key] for key in ("predictor", "origin")}
                options |= {"grouping": grouping, "by": by, "position": len(terms)}
                options |= {"centre": np.zeros(len(labels)), "is_basis": True}
                options |= {"unit": np.full(len(labels), effect["unit"])}
                options["axis"] = "group" if not by else f"{grouping}_group"
                lever = partial(_lever, effect["predictor"], effect["origin"])
                if self.pooled:
                    options["family"] = family if decisions["correlated"] else (name,)
                    if family[0] in options["family"]:
                        options["trend"] = decisions.get("trends", {}).get(grouping, {})
                    terms.append(PooledTerm(name, labels, lever, **options))
                else:
                    name += "_base" * (is_shared := effect["is_shared"])
                    terms.append(GroupTerm(name, labels, lever, sums_to_zero=is_shared, **options))
        return terms
