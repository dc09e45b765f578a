import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg import classical
from tests.simulation import HOGG, nist_curve

TABLE = pd.read_csv(HOGG)
ALL = br.read(TABLE, x="x", y="y", x_err="x_err", y_err="y_err", xy_corr="xy_corr")
CLEAN = ALL.take(np.s_[4:])
NONLINEAR = (
    "Bennett5 BoxBOD Chwirut1 Chwirut2 DanWood ENSO Eckerle4 Gauss1 Gauss2 Gauss3 Hahn1 Kirby2 "
    "Lanczos1 Lanczos2 Lanczos3 MGH09 MGH10 MGH17 Misra1a Misra1b Misra1c Misra1d Nelson Rat42 "
    "Rat43 Roszman1 Thurber"
)
LINEAR = {"Norris": br.Line(), "Pontius": br.Polynomial(2), "Filip": br.Polynomial(10)}
LINEAR |= {"Longley": br.Line()} | dict.fromkeys(["NoInt1", "NoInt2"], br.Line(intercept=False))
LINEAR |= {f"Wampler{i}": br.Polynomial(5) for i in range(1, 6)}


def assert_rounds_to(actual, texts):
    for value, text in zip(actual, texts.split(), strict=True):
        assert f"{value:.{len(text.partition('.')[2])}f}" == text


@pytest.mark.parametrize(
    ("estimator", "data", "values", "errors"),
    [
        (classical.LeastSquares(), CLEAN, "34 2.24", "18 0.11"),
        (classical.YOnX(), ALL, "213.27 1.07675", "14 0.08"),
        (classical.Huber(1), ALL, "70.006 1.9647", None),
        (classical.York(), CLEAN, "35.95 2.2005", None),
        (classical.XOnY(), CLEAN, "-50 2.64", "21 0.12"),
    ],
)
def test_hogg(estimator, data, values, errors):
    summary = estimator.fit(data).summary()
    assert_rounds_to(summary["value"], values)
    if errors:
        assert_rounds_to(summary["error"], errors)


def test_pearson_york(reference):
    data = br.read(reference("pearson_york"), x="x", y="y", x_err="sigma_x", y_err="sigma_y")
    estimate = classical.York().fit(data)
    expected = [[5.479910224, 0.294970735], [-0.480533407, 0.057985009]]
    np.testing.assert_allclose(estimate.summary(), expected, rtol=5e-8)
    assert estimate.chi2_per_dof == pytest.approx(1.483294149, rel=5e-8)


def test_trimmed_squares_leave_out_the_giants(reference):
    data = br.read(reference("stars_cyg"), x="log_Te", y="log_light")
    estimate = classical.LeastTrimmedSquares().fit(data)
    assert_rounds_to(estimate.summary()["value"], "-8.50 3.05")
    assert not estimate.details["kept"][[10, 19, 29, 33]].any()


@pytest.mark.parametrize(
    ("mean", "expected"),
    [
        (br.Line(), "8.012055 8.323517"),
        (br.Line() + br.Features(np.sin), "5.146609 4.654997"),
        (br.RadialBasis(np.linspace(-9, 9, 10), 1 / 2**0.5), "5.335237 6.786059"),
        (br.RadialBasis(np.linspace(-9, 9, 50), 0.3 / 2**0.5), "4.499217 264.848250"),
    ],
)
def test_ds100(reference, mean, expected):
    training, test = (
        br.read(reference(f"ds100_{name}"), x="X", y="Y") for name in ("train", "test")
    )
    estimate = classical.LeastSquares(mean).fit(training)
    assert_rounds_to([estimate.score()["rmse"], estimate.score(test)["rmse"]], expected)


@pytest.mark.parametrize("name", LINEAR)
def test_nist_linear(reference, name):
    table = reference(f"nist_linear/{name}")
    certified = reference("nist_linear/certified_params").query("dataset == @name")
    summary = (
        classical.LeastSquares(LINEAR[name])
        .fit(br.Data(table.drop(columns="y"), table.y))
        .summary()
    )
    np.testing.assert_allclose(summary["value"], certified.certified, rtol=1e-7)
    np.testing.assert_allclose(
        summary["error"], certified.sd, rtol=1e-6, atol=1e-8 * (not certified.sd.any())
    )


@pytest.mark.parametrize("name", NONLINEAR.split())
def test_nist_nonlinear(reference, name):
    curve, data, certified = nist_curve(reference, name)
    summary = classical.LeastSquares(curve).fit(data).summary()
    np.testing.assert_allclose(summary["value"], certified.certified, rtol=1e-4)
    np.testing.assert_allclose(summary["error"], certified.sd, rtol=0.01)
