import numpy as np
import pandas as pd
import pytest

import bayesreg as br


@pytest.mark.parametrize("method", ["loo", "waic"])
def test_the_mixture_wins_on_hoggs_table(plain, robust, method):
    table = br.compare({"plain": plain, "robust": robust}, method=method)
    assert list(table.index) == ["robust", "plain"]
    first, second = (getattr(fit, method)() for fit in (robust, plain))
    difference = (second.elpd_i - first.elpd_i).to_numpy()
    np.testing.assert_allclose(table["elpd"], [first.elpd, second.elpd])
    assert table.loc["plain", "elpd_diff"] == pytest.approx(difference.sum())
    assert table.loc["plain", "dse"] == pytest.approx(difference.std() * 20**0.5, rel=0.03)
    assert table["weight"].sum() == pytest.approx(1)


def test_fits_with_and_without_x_errors_can_be_compared(hogg):
    noisy = br.Data(hogg.x, hogg.y, y_err=hogg.y_err, x_err=1e-3)
    fits = {name: br.Regression().fit(each, seed=1) for name, each in (("a", hogg), ("b", noisy))}
    assert abs(br.compare(fits)["elpd_diff"]).max() < 0.6


@pytest.mark.filterwarnings("ignore::bayesreg.MisfitWarning")
def test_what_cannot_be_compared(plain, hogg):
    def fitted(rows=slice(None), true_x="population", **keywords):
        data = br.Data(hogg.x[rows], hogg.y[rows], y_err=hogg.y_err[rows], **keywords)
        return br.Regression(true_x=true_x).fit(data, seed=1)

    for other, message in (
        (fitted(slice(4, None)), "different data: 20 and 16 rows"),
        (fitted(slice(None, None, -1)), "y differs in row 1"),
        (fitted(upper=np.arange(20) == 6), "upper differs in row 7"),
        (fitted(true_x="perpendicular"), "perpendicular"),
        (plain.idata, "compare takes fits"),
    ):
        with pytest.raises(ValueError, match=message):
            br.compare({"plain": plain, "other": other})
    with pytest.raises(ValueError, match="method"):
        br.compare({"a": plain, "b": plain}, method="aic")


def test_intervals_are_not_compared_with_their_midpoints():
    rng = np.random.default_rng(0)
    x = rng.normal(size=80)
    middles = np.floor(rng.normal(3 * x, 1)) + 0.5
    forms = {"middles": {"y": middles}}
    forms |= {k: {"y_between": middles[:, None] + [-w, w]} for k, w in (("a", 0.5), ("b", 0.25))}
    fits = {name: br.Regression().fit(br.Data(x, **form), seed=1) for name, form in forms.items()}
    for other, problem in (("middles", "is_interval differs"), ("b", "intervals differ")):
        with pytest.raises(ValueError, match=problem):
            br.compare({"a": fits["a"], other: fits[other]})


@pytest.mark.parametrize("error", [1.0, 0.1])
def test_errors_taken_as_quoted_do_not_win_by_knowing_y(error):
    """The default is the true model. The other's density integrates to more than 1."""
    rng = np.random.default_rng(2)
    x = 10 ** rng.uniform(0, 2, 1000)
    y = rng.normal(4 * x**0.8 * 10 ** rng.normal(0, 0.15, 1000), error).clip(0.1)
    data = br.read(pd.DataFrame({"x": x, "y": y}), x="x", y="y", y_err=error, log10=["x", "y"])
    fits = {str(adapt): br.Regression(adapt=adapt).fit(data, seed=1) for adapt in (True, False)}
    if error == 1:
        with pytest.raises(ValueError, match="'False' takes them as quoted"):
            br.compare(fits)
    else:
        assert abs(br.compare(fits)["elpd_diff"]).max() < 4
