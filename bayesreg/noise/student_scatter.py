"""True y = mean + `scatter` × Student's t with `nu` degrees of freedom."""

from scipy.special import ndtr, stdtrit

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.laws import student
from bayesreg.laws.conditional import Conditional
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.skewed import Skewed
from bayesreg.noise.scatter import NormalScatter
from bayesreg.notation import latex
from bayesreg.priors.defaults import POSITIVE, Default
from bayesreg.priors.prior import Decisions, Prior


class StudentScatter(NormalScatter):
    parameters = "scatter", "nu"
    description = ("Student-t scatter",)
    is_gaussian, has_heavy_tails, fixed_nodes = False, True, student.NODES

    def gaussian_variance(self, values: Values) -> Array:
        return 0.0

    def convolve(self, values: Values, law: Gaussian | Skewed) -> Conditional:
        return student.HeavyTailed(law, values["scatter"], values["nu"])

    def perturb(self, values: Values, height: Floats, normal: Floats) -> Floats:
        return super().perturb(values, height, stdtrit(values["nu"], ndtr(normal)))

    def priors(self, scales: Scales, decisions: Decisions) -> list[Prior]:
        """That on `nu` is from Juárez & Steel 2010, J. Bus. Econ. Stat. 28, 52."""
        nu = Default("nu", "Gamma", {"alpha": 2.0, "beta": 0.1}, bounds=POSITIVE)
        return [*super().priors(scales, decisions), nu]

    def start(self, decisions: Decisions, excess: float, fitted: Floats, data: Data) -> Decisions:
        return {**super().start(decisions, excess, fitted, data), "nu": 5.0}

    def latex(self, values: Values) -> list[str]:
        return [*super().latex(values), latex.equation(r"\nu", values["nu"])]
