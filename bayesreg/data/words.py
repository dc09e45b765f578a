"""`Data` in one line of text."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from bayesreg.data.data import Data


def in_words(data: "Data") -> str:
    y, *x = map(data.title, (data.y_name, *data.x_names))
    against = ", ".join(x) if len(x) <= 12 else f"{len(x)} predictors"
    parts = [f"{len(data)} rows of {y} against {against}"]
    errors = [
        f"two-sided errors in {axis}" if np.any(data.skew(axis)) else f"errors in {axis}"
        for axis in "xy"
        if getattr(data, f"{axis}_err").any()
    ]
    if errors:
        parts.append(" and ".join(errors).replace("x and errors in y", "x and y"))
    for name in ("upper", "lower", "x_upper", "x_lower"):
        if count := np.count_nonzero(getattr(data, name)):
            kind, where = name.removeprefix("x_"), " in x" * name.startswith("x_")
            parts.append(f"{count} {kind} limit{'s' * int(count > 1)}{where}")
    remarks = {
        "y_cov": "covariance between rows",
        "selected_above": "selected above a threshold",
        "selected_below": "selected below a threshold",
        "weights": "weighted",
    }
    parts += [text for name, text in remarks.items() if getattr(data, name) is not None]
    if data.group is not None:
        parts.append(f"{len(pd.unique(data.group))} groups")
    return "; ".join(parts)
