"""The fitted relation in LaTeX."""

import pandas as pd

from bayesreg.model.posterior import Posterior
from bayesreg.notation import latex

_TEXT = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
)


def relation(posterior: Posterior) -> str:
    model, values = posterior.model, posterior.values
    summands, asides = model.relation.latex(values, model.data.x_names)
    formula = f"{latex.name(model.data.y_name)} = {' + '.join(summands)}"
    asides += model.observation.scatter.latex(values) + model.observation.variation.latex(values)
    return "$" + r",\quad ".join([formula, *asides]) + "$"


def table(summary: pd.DataFrame) -> str:
    """A tabular of the medians and their 68% intervals."""
    heading = r"Parameter & Median and 68\% interval \\"
    lines = [r"\begin{tabular}{ll}", r"\hline", heading, r"\hline"]
    for label, row in summary.iterrows():
        value = latex.interval(row["lower"], row["median"], row["upper"], alone=True)
        unit = f" {str(row.get('unit', '')).translate(_TEXT)}".rstrip()
        lines.append(rf"{{{str(label).translate(_TEXT)}}} & ${value}${unit} \\")
    return "\n".join([*lines, r"\hline", r"\end{tabular}"])
