"""The optional columns of `Data`, from which reading, units, saving and the command are driven.

A new column also needs its keyword in `Data` and in `read`, and its attribute of `Data`.
`bayesreg --help` imports this file, which must therefore not import pandas.
"""

from typing import Any, Literal, NamedTuple, get_args

Role = Literal[
    "error", "correlation", "limit", "threshold", "weight", "size", "label",
    "covariance", "interval", "shifts", "gap",
]  # fmt: skip
"""Decides how a column is checked and read, and how it follows its variable's unit."""
_PLAIN_ROLES = get_args(Role)[:7]
_SECOND_AXES = {"interval": "end", "shifts": "systematic"}


class ColumnDefinition(NamedTuple):
    name: str
    axis: Literal["x", "y", ""]
    """The variable that it describes, if any. A column of x has a value for every predictor."""
    role: Role
    help: str
    remark: str = ""
    """What `Data.describe` says of data that have it."""
    side: int = 0
    """1 for a limit or a threshold that bounds its variable from above, -1 from below."""

    @property
    def is_between_rows(self) -> bool:
        """Whether it is a matrix with a row and a column for each row, and so a file of its own."""
        return self.role == "covariance" and self.axis != "x"

    @property
    def dims(self) -> tuple[str, ...]:
        dims = ("row", "column") if self.axis == "x" else ("row",)
        if self.role in _SECOND_AXES:
            return *dims, _SECOND_AXES[self.role]
        if self.role == "covariance" and not self.axis:
            return "entry", "other_entry"
        return (*dims, f"other_{dims[-1]}") if self.role == "covariance" else dims


# In the order of the command's options.
_TABLE: list[tuple[Any, ...]] = [
    ("x_err", "x", "error", "Errors in x, or one number; once for each --x."),
    ("y_err", "y", "error", "Errors in y, or one number."),
    ("xy_corr", "x", "correlation", "Correlation of x's error with y's; once for each --x."),
    ("x_cov", "x", "covariance", "The covariance of x's errors: each entry, row by row."),
    ("upper", "y", "limit", "Upper limits: 0/1, true/false, < and >, or their values.", "", 1),
    ("lower", "y", "limit", "Lower limits, in the same forms.", "", -1),
    ("y_err_low", "y", "error", "The lower side of two-sided errors in y."),
    ("y_err_high", "y", "error", "Their upper side."),
    ("x_err_low", "x", "error", "The lower side in x; once for each --x."),
    ("x_err_high", "x", "error", "The upper side in x; once for each --x."),
    ("x_upper", "x", "limit", "Upper limits in x; once for each --x, or 0.", "", 1),
    ("x_lower", "x", "limit", "Lower limits in x; once for each --x, or 0.", "", -1),
    ("y_cov", "y", "covariance", "The covariance of y between rows.", "covariance between rows"),
    ("systematics", "y", "shifts", "A 1σ shift of y that all rows share; once for each.",
     "shared systematics"),
    ("full_cov", "", "covariance", "The covariance of all x and then all y.",
     "covariance between rows in x and y"),
    ("y_between", "y", "interval", "The ends of intervals in y: the lower, then the upper."),
    ("x_missing", "x", "gap", "Integrate over the missing values of predictors with errors."),
    ("selected_above", "y", "threshold", "Only y above this, or one number, was kept.",
     "selected above a threshold", -1),
    ("selected_below", "y", "threshold", "Only y below this, or one number, was kept.",
     "selected below a threshold", 1),
    ("x_selected_above", "x", "threshold", "Only x above this was kept; one for each --x.",
     "x selected above a cut", -1),
    ("x_selected_below", "x", "threshold", "Only x below this was kept; one for each --x.",
     "x selected below a cut", 1),
    ("weights", "", "weight", "Sampling weights, such as 1 / Vmax.", "weighted"),
    ("repeats", "", "weight", "How many identical rows each stands for.", "with repeats"),
    ("exposure", "", "size", "What multiplies the rate of counts, such as a time.",
     "with exposures"),
    ("background", "", "size", "The counts expected with no source.", "with a background"),
    ("trials", "", "size", "How many trials each row's y is out of.", "with trials"),
    ("group", "", "label", "Each row's group; once for each way of grouping."),
]  # fmt: skip
COLUMNS = {row[0]: ColumnDefinition(*row) for row in _TABLE}


def columns_of(axis: str, *roles: Role) -> list[str]:
    """Names, role by role. By default, those that a table holds as one column."""
    wanted = roles or _PLAIN_ROLES
    return [c.name for role in wanted for c in COLUMNS.values() if (c.axis, c.role) == (axis, role)]
