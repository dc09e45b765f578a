import _thread
import dataclasses
import io
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytest

import bayesreg as br
from bayesreg.backend import progress
from bayesreg.inference import run, target
from tests.simulation import assert_moments, draws, simulate, weighted_least_squares


def test_a_line_with_known_errors_has_the_closed_form_posterior(plain, hogg):
    mean, covariance = weighted_least_squares(hogg.x, hogg.y, hogg.y_err)
    both = np.stack([draws(plain, "intercept"), draws(plain, "slope")], axis=-1)
    assert_moments(both, mean, np.sqrt(np.diag(covariance)))


@pytest.mark.parametrize("pivot", [150, "median"])
@pytest.mark.filterwarnings("ignore::bayesreg.MisfitWarning")
def test_the_intercept_is_quoted_at_the_pivot(hogg, pivot):
    fit = br.Regression(br.Line(pivot=pivot), scatter=False).fit(hogg, seed=1)
    at = np.median(hogg.x) if pivot == "median" else pivot
    mean, covariance = weighted_least_squares(hogg.x - at, hogg.y, hogg.y_err)
    assert_moments(draws(fit, "intercept"), mean[0], covariance[0, 0] ** 0.5)
    assert fit.predict(at)["mean"][0] == pytest.approx(draws(fit, "intercept").mean())


def test_many_predictors():
    rng = np.random.default_rng(0)
    x, y_err = rng.normal(size=(200, 12)), np.full(200, 0.1)
    y = rng.normal(x @ np.linspace(-1, 1, 12), y_err)
    fit = br.Regression(scatter=False).fit(br.Data(x, y, y_err=y_err), seed=1)
    mean, covariance = weighted_least_squares(x, y, y_err)
    assert_moments(draws(fit, "slope"), mean[1:], np.sqrt(np.diag(covariance))[1:])
    np.testing.assert_allclose(fit.predict(x[:5])["mean"], mean[0] + x[:5] @ mean[1:], atol=0.003)


def test_the_seed_decides_the_draws(hogg, robust):
    regression = br.Regression(outliers=True)
    assert np.array_equal(draws(regression.fit(hogg, seed=1), "slope"), draws(robust, "slope"))
    unseeded = regression.fit(hogg)
    assert not np.array_equal(draws(unseeded, "slope"), draws(robust, "slope"))
    again = regression.fit(hogg, seed=unseeded.seed)
    assert np.array_equal(draws(again, "slope"), draws(unseeded, "slope"))


@pytest.mark.parametrize(("chains", "count"), [(1, 1000), (3, 100)])
def test_chains_and_draws(hogg, chains, count):
    fit = br.Regression().fit(hogg, seed=1, chains=chains, draws=count)
    assert draws(fit, "slope").shape == (chains, count)


@pytest.mark.filterwarnings("ignore::bayesreg.MisfitWarning")
def test_new_data_of_the_same_form_compile_nothing():
    br.Regression().fit(br.Data(**simulate(60, limits=0.2)), seed=1)
    compiled = len(target._compiled)
    rows = simulate(95, seed=1, limits=0.4)
    br.Regression(br.Line(pivot=2)).fit(br.Data(lower=rows.pop("upper"), **rows), seed=1)
    assert len(target._compiled) == compiled


def test_a_regression_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        br.Regression().outliers = True


def test_a_poor_run_is_mended_and_only_then_warned_of(hogg, monkeypatch):
    """Steps far too long stand in for a hard posterior."""
    monkeypatch.setattr(target, "first_target_accept", lambda model: 0.05)
    fit = br.Regression(outliers=True).fit(hogg, seed=1)
    assert fit.converged
    assert fit._posterior.sample.attempts > 1
    assert draws(fit, "slope").shape == (4, 1000)

    monkeypatch.setattr(run, "_MOST_ATTEMPTS", 1)
    with pytest.warns(br.ConvergenceWarning, match="diverged.*Do not quote.*give them priors"):
        fit = br.Regression(outliers=True).fit(hogg, seed=1)
    assert not fit.converged
    assert "Do not quote" in str(fit.summary())


def test_ctrl_c_stops_the_sampler_and_returns_nothing(monkeypatch):
    data = br.Data(**simulate(50_000))
    started, original = threading.Event(), run.run_nuts

    def announce(*args, **kwargs):
        started.set()
        return original(*args, **kwargs)

    def press():
        started.wait()
        time.sleep(0.5)
        _thread.interrupt_main()

    monkeypatch.setattr(run, "run_nuts", announce)
    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        br.Regression().fit(data, draws=200_000)
    before = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - before < 0.25, "chains are still running"


@pytest.mark.parametrize(
    ("wanted", "terminal", "shown"),
    [(None, True, True), (None, False, False), (False, True, False), (True, False, True)],
)
def test_progress_is_shown_to_a_person(hogg, monkeypatch, wanted, terminal, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    with progress.Progress(wanted) as bar:
        bar.stage("A stage that reports nothing")
        for _ in range(100 if shown else 5):
            if "nothing: 00:0" not in stream.getvalue():
                time.sleep(0.1)
    assert ("nothing: 00:0" in stream.getvalue()) == shown


def test_each_stage_of_a_fit_is_named(hogg, monkeypatch):
    titles = []
    monkeypatch.setattr(progress.Progress, "stage", lambda _, title: titles.append(title))
    br.Regression().fit(hogg, seed=1)
    assert {"Finding starting points", "Finding the modes", "Sampling"} <= set(titles)


def test_a_hopeless_run_is_given_up_and_says_so(monkeypatch):
    """Only the product of the two parameters is measured, and very precisely."""
    efforts, original = [], run.run_nuts
    monkeypatch.setattr(run, "run_nuts", lambda *a, **k: efforts.append(a[3]) or original(*a, **k))
    monkeypatch.setattr(run, "_BUDGET", 1e6)
    monkeypatch.setattr(run, "_MOST_STEPS", 4)
    x = np.linspace(1, 2, 30)
    data = br.Data(x, np.random.default_rng(0).normal(6 * x, 1e-3), y_err=1e-3)
    curve = br.Curve(lambda x, a, b: a * b * x, [2, 3])
    priors = {name: pm.Uniform.dist(1, 6) for name in "ab"}
    with pytest.warns(br.ConvergenceWarning):
        assert not br.Regression(curve, scatter=False, priors=priors).fit(data, seed=1).converged
    assert (efforts[0].depth, efforts[-1].depth, efforts[-1].thin) == (10, 5, 1)


def test_a_script_with_no_main_guard_prints_only_what_it_asks_for(tmp_path, hogg):
    script = tmp_path / "script.py"
    script.write_text(
        "import bayesreg as br\n"
        f"data = br.Data({hogg.x.tolist()}, {hogg.y.tolist()}, y_err={hogg.y_err.tolist()})\n"
        "fit = br.Regression().fit(data, seed=1)\n"
        "fit.loo(), fit.idata, fit.summary()\n"
        "print(float(fit.idata.posterior.slope[0, 0]))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert float(done.stdout) == draws(br.Regression().fit(hogg, seed=1), "slope")[0, 0]


@pytest.mark.parametrize("keywords", [{"seed": -1}, {"seed": 0.5}, {"draws": 3}, {"chains": 0}])
def test_bad_sampler_settings(hogg, keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        br.Regression().fit(hogg, **keywords)


def test_fits_in_threads_do_not_mix_their_data():
    sets = [br.Data(**simulate(30 + seed, seed=seed)) for seed in range(8)]

    def slopes(data):
        return draws(br.Regression().fit(data, seed=1), "slope")

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(slopes, sets))
    assert np.array_equal(together, [slopes(data) for data in sets])


def test_a_model_that_the_caller_has_open_is_left_alone(hogg):
    with pm.Model() as outer:
        assert br.Regression().model(hogg).free_RVs
    assert not outer.named_vars


def test_a_fit_can_be_sent_to_another_process(hogg):
    fit = br.Regression(priors={"slope": pm.Normal.dist(1, 5)}).fit(hogg, seed=1)
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)
