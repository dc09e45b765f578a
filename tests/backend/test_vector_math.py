import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
import scipy.special
from bayesreg.backend.vector_math import vectorisable

WIDE = np.logspace(-150, 150, 3001)


def compiled(function):
    x = pt.dvector()
    original = function(x)
    result = vectorisable(original)
    assert result is not original
    return pytensor.function([x], [result, pt.grad(result.sum(), x)], mode="NUMBA")


@pytest.mark.parametrize(
    ("function", "x", "exact", "derivative"),
    [
        (pt.exp, np.linspace(-700, 700, 9001), np.exp, np.exp),
        (pt.log, np.append(WIDE, np.linspace(0.5, 2, 999)), np.log, np.reciprocal),
        (lambda x: pt.reciprocal(pt.sqrt(x)), WIDE, lambda x: x**-0.5, lambda x: -0.5 * x**-1.5),
        (pt.erfcx, np.append(np.linspace(0, 30, 3001), WIDE), scipy.special.erfcx, None),
    ],
    ids=["exp", "log", "rsqrt", "erfcx"],
)
def test_accuracy(function, x, exact, derivative):
    value, gradient = compiled(function)(x)
    np.testing.assert_allclose(value, exact(x), rtol=1e-13)
    if derivative:
        np.testing.assert_allclose(gradient, derivative(x), rtol=1e-13)


def test_bad_arguments_never_give_a_finite_number():
    assert not np.isfinite(compiled(pt.log)(np.array([0, -1, np.inf, np.nan]))[0]).any()
    value = compiled(pt.exp)(np.array([-np.inf, -1e9, 800, np.inf, np.nan]))[0]
    np.testing.assert_array_equal(value, [0, 0, np.inf, np.inf, np.nan])
