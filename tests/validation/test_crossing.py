import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesreg as br
from bayesreg.classical import Huber, LeastSquares
from tests.simulation import simulate

X = np.linspace(0, 3, 22)[1:-1]
CURVED = br.Data(X, np.random.default_rng(0).normal(X * np.sin(X), 0.1), y_err=0.1)
DEGREES = {degree: LeastSquares(br.Polynomial(degree)) for degree in range(13)}


@pytest.mark.parametrize("folds", [5, "loo"])
def test_training_error_falls_and_held_out_error_turns_up(folds):
    result = br.cross_validate(DEGREES, CURVED, folds, seed=1)
    assert result.table["training_rmse"].is_monotonic_decreasing
    assert 3 <= result.best <= 8
    assert result.table["rmse"][12] > 2 * result.table["rmse"][result.best]
    np.testing.assert_array_equal(result.plot().lines[0].get_ydata(), result.table["training_rmse"])


@pytest.mark.parametrize(
    "mean",
    [br.Polynomial(4), br.RadialBasis([0, 1, 2, 3], shrinkage=br.Ridge(3))],
    ids=["plain", "ridge"],
)
def test_the_closed_form_is_leaving_each_row_out(mean):
    data = br.Data(X, CURVED.y, y_err=0.1 + X / 10)
    closed, refitted = (
        br.cross_validate(LeastSquares(mean), data, folds).table for folds in ("loo", 20)
    )
    np.testing.assert_allclose(closed[["rmse", "rmse_se"]], refitted[["rmse", "rmse_se"]])


def test_exact_leave_one_out_agrees_with_loo():
    data = br.Data(**simulate(30, limits=0.2))
    row = br.cross_validate(br.Regression(), data, "loo", seed=1, workers=1).table.iloc[0]
    loo = br.Regression().fit(data, seed=1).loo()
    # Each side's Monte Carlo error is under 0.1.
    assert row["log_predictive_density"] == pytest.approx(loo.elpd, abs=0.4)
    assert row["density_se"] == pytest.approx(loo.se, rel=0.1)


def test_a_validation_set_scores_both_kinds_and_a_failure_is_its_own():
    training, validation, _ = br.split(br.Data(**simulate(60)), 0.5, 0, seed=1)
    candidates = {"bayes": br.Regression(), "huber": Huber(), "bad": LeastSquares(br.GP())}
    with pytest.warns(UserWarning, match="1 of 3 candidates.*KernelRidge"):
        result = br.cross_validate(candidates, training, validation=validation, seed=1)
    score = (
        br.Regression().fit(training, seed=1).score(validation)[["rmse", "log_predictive_density"]]
    )
    np.testing.assert_allclose(result.table.loc["bayes", score.index].astype(float), score)
    assert result.table["rmse"]["huber"] == pytest.approx(
        Huber().fit(training).score(validation)["rmse"]
    )
    assert result.best != "bad"
    assert len(result.plot().patches) == 6


def test_a_grid_and_a_learning_curve():
    grid = {(n, w): LeastSquares(br.RadialBasis(n, w)) for n in (2, 4, 6) for w in (0.05, 1.0)}
    result = br.cross_validate(grid, CURVED, seed=1)
    assert result.best[1] == 1.0
    assert result.plot().images[0].get_array()[1, 2] == result.table["rmse"][6, 1.0]
    curve = br.learning_curve(
        LeastSquares(br.Polynomial(3)), br.Data(**simulate(300)), [6, 240], seed=1
    ).table
    assert (
        curve["training_rmse"][6]
        < curve["training_rmse"][240]
        < curve["rmse"][240]
        < curve["rmse"][6]
    )


def test_splits():
    data = br.Data(**simulate(100, limits=0.2))
    for method in ("random", "latest", "stratified"):
        sets = br.split(data, 0.3, 0.1, method=method, seed=1)
        assert list(map(len, sets)) == [60, 30, 10]
        assert sorted(np.hstack([each.index for each in sets])) == list(range(100))
        np.testing.assert_array_equal(sets.test.y, data.y[sets.test.index])
    training, validation, test = br.split(data, method="latest")
    assert training.x.max() < validation.x.min() < validation.x.max() < test.x.min()
    sets = br.split(data, method="stratified", strata=data.upper, seed=2)
    assert [each.upper.sum() for each in sets] == [12, 4, 4]
    with pytest.raises(ValueError, match="add to under 1"):
        br.split(data, 0.5, 0.5)


@pytest.mark.filterwarnings("ignore::bayesreg.MisfitWarning")
def test_scikit_learn_searches_our_settings():
    pipeline = make_pipeline(StandardScaler(), br.Regressor(LeastSquares(br.Polynomial(1))))
    order = np.random.default_rng(0).permutation(20)
    search = GridSearchCV(pipeline, {"regressor__estimator__mean__degree": [1, 4, 12]})
    search.fit(X[order, None], CURVED.y[order], regressor__y_err=CURVED.y_err)
    np.testing.assert_allclose(
        search.predict(X[:, None]), DEGREES[4].fit(CURVED).predict(X)["mean"]
    )
    bayesian = br.Regressor(br.Regression()).fit(X[:, None], CURVED.y)
    np.testing.assert_allclose(bayesian.predict(X[:, None]), bayesian.result_.rows()["fitted"])


def test_densities_across_and_along_y_are_not_ranked():
    models = {"along": br.Regression(), "across": br.Regression(true_x="perpendicular")}
    with pytest.raises(ValueError, match="'along' and 'across' cannot be compared"):
        br.cross_validate({"squares": LeastSquares(), **models}, CURVED)


def test_data_with_no_rows_are_refused_everywhere(plain):
    empty, squares = CURVED.take(CURVED.x > 1e9), LeastSquares()
    estimate = squares.fit(CURVED)
    for call in (
        squares.fit,
        estimate.score,
        estimate.pointwise,
        br.Regression().fit,
        br.Regression().model,
        plain.score,
        plain.pointwise,
        br.split,
        lambda data: br.cross_validate(squares, data),
        lambda data: br.cross_validate(squares, CURVED, validation=data),
        lambda data: br.learning_curve(squares, data),
    ):
        with pytest.raises(ValueError, match="has no rows"):
            call(empty)


def test_a_process_reaches_the_rows_that_a_fold_leaves_out():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 5, 99), 7)
    data = br.Data(x, rng.normal(np.sin(2 * x), 0.2), y_err=0.2)
    candidates = {"process": br.Regression(br.GP(exact=False)), "line": LeastSquares()}
    assert br.cross_validate(candidates, data, 2, seed=1, workers=1, draws=500).best == "process"
