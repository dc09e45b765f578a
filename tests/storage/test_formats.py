"""A saved fit stays as it was, whichever version wrote it and whatever the defaults become."""

import importlib
import json
import pkgutil
from dataclasses import replace

import numpy as np
import pytest
from pymc.model.transform.conditioning import remove_value_transforms

import bayesreg as br
from bayesreg.backend.graphs import interpreted
from bayesreg.backend.progress import Progress
from bayesreg.data.scales import Scales
from bayesreg.inference import refits
from bayesreg.inference.planning import plan_model
from bayesreg.means import bases, linear, polynomial, relation, shrinkage
from bayesreg.means.gp import gp
from bayesreg.model import floors
from bayesreg.model.to_pymc import to_pymc
from bayesreg.noise.scatter import NormalScatter
from bayesreg.results import criteria
from bayesreg.storage.file import FORMAT
from tests.storage.answers import ANSWERS, SAVED, answers, load

FILES = sorted(SAVED.glob("*.nc"))
KNOWN = json.loads(ANSWERS.read_text())
# What `log_posterior` finds, from the version that wrote each file.
LOG_POSTERIORS = {
    "format-1-bases": -35.77141924636,
    "format-1-curve": -49.0687429192,
    "format-1-exact": -10.65769468144,
    "format-1-line": -48.95959612921,
    "format-1-process": 360.1873222946,
    "format-2-columns": -39.09417120354,
    "format-2-covariance": -26.967919064,
    "format-2-groups": -36.45396735565,
    "format-2-limits": -51.29985511186,
    "format-2-processes-curve": -904.946912621,
    "format-2-selection": -34.22357976207,
    "format-2-sides": -32.39262441381,
    "format-2-student": -31.24713419307,
    "format-2-thresholds": -451.1142305339,
    "format-3-counts": -97.8746717336,
    "format-3-spline": -58.56434057761,
    "format-3-together": -114.970482791,
}
every_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


def log_posterior(fit):
    """At the first draw, in the parameters themselves. Unlike `answers`, it sees the priors."""
    model = remove_value_transforms(to_pymc(fit._posterior.model))
    draw = [fit._posterior.variables[variable.name][0, 0] for variable in model.value_vars]
    return float(interpreted(model.value_vars, [model.logp()])(*draw)[0])


def assert_as_written(fit, path):
    for name, found in answers(fit).items():
        np.testing.assert_allclose(found, KNOWN[path.stem][name], 1e-9, 1e-9, err_msg=name)


def test_every_format_has_a_file_and_every_file_has_answers():
    assert {int(path.stem.split("-")[1]) for path in FILES} == set(range(1, FORMAT + 1))
    assert set(KNOWN) == {path.stem for path in FILES}


@every_file
def test_a_file_gives_the_answers_of_the_version_that_wrote_it(path):
    assert_as_written(load(path), path)


@every_file
def test_a_file_can_be_saved_again(path, tmp_path):
    fit = load(path)
    fit.save(tmp_path / path.name)
    again = load(tmp_path / path.name)
    assert_as_written(again, path)
    assert str(again.summary()) == str(fit.summary())


def test_a_joint_file_gives_the_answers_of_the_version_that_wrote_it():
    joint = br.load(SAVED / "joint" / "format-3.nc")
    assert joint.summary()["median"]["slope"] == pytest.approx(2.0649324209, abs=1e-9)
    heights = [joint[part].predict([1.0])["mean"].item() for part in "ab"]
    assert heights == pytest.approx([3.2405377254, 6.6602562510], abs=1e-9)
    assert joint.loo().elpd == pytest.approx(-77.838217, abs=1e-5)


# The modules that fit, scan, test or refuse; by the start of their names.
DECIDING = (
    "bayesreg.estimation.",
    "bayesreg.inference.",
    "bayesreg.means.gp.scanning",
    "bayesreg.means.gp.settling",
    "bayesreg.model.checks",
    "bayesreg.inference.adapting",
    "bayesreg.true_x.anchoring",
    "bayesreg.true_x.deconvolution",
)


@pytest.fixture
def no_deciding(monkeypatch):
    """Their functions raise, under whichever names the package has imported them."""

    def refuse(*_, **__):
        raise AssertionError("This decides something from the data.")

    # All are imported first, or a later import would keep a patched function for good.
    names = [found.name for found in pkgutil.walk_packages(br.__path__, "bayesreg.")]
    for module in list(map(importlib.import_module, names)):
        for name, value in list(vars(module).items()):
            if callable(value) and (getattr(value, "__module__", "") or "").startswith(DECIDING):
                monkeypatch.setattr(module, name, refuse)


@every_file
def test_loading_runs_no_pilot_fit_scan_or_test(path, no_deciding):
    fit = load(path)
    assert fit.is_whole
    with pytest.raises(AssertionError, match="decides something"):
        fit.regression.model(fit.data)


def change_defaults(monkeypatch):
    for module, names in (
        (linear, ["WIDTH", "TAILS", "_BASIS_WIDTH"]),
        (relation, ["WIDTH", "TAILS"]),
        (shrinkage, ["_SLAB"]),
        (polynomial, ["_BULK"]),
        (gp, ["_BEYOND", "_BULK"]),
        (floors, ["_PER_SPREAD", "_PER_UNCERTAINTY", "_PER_LIMIT", "_PER_STEP"]),
    ):
        for name in names:
            monkeypatch.setattr(module, name, 0.3 * getattr(module, name))

    def even_knots(spline, setting):
        j, x = spline._along(setting)
        return {"predictor": j, "knots": np.linspace(x.min(), x.max(), spline.knots)}

    monkeypatch.setattr(bases.Spline, "_place", even_knots)


@every_file
def test_other_defaults_do_not_alter_a_saved_fit(path, monkeypatch):
    change_defaults(monkeypatch)
    fit = load(path)
    assert_as_written(fit, path)
    assert log_posterior(fit) == pytest.approx(LOG_POSTERIORS[path.stem], abs=1e-9)


def test_those_defaults_do_alter_a_new_fit(monkeypatch):
    fit = load(SAVED / "format-3-spline.nc")
    change_defaults(monkeypatch)
    saved, new = fit._posterior.model.plan, plan_model(fit.regression, fit.data).plan
    assert not np.allclose(new.means[0]["knots"], saved.means[0]["knots"])
    assert not np.allclose(*(plan.priors["spline"]["arguments"]["sigma"] for plan in (new, saved)))


def test_format_3_asks_no_part_to_decide_again(monkeypatch):
    for owner, name in ((linear.Linear, "decide"), (NormalScatter, "decide"), (Scales, "of")):
        monkeypatch.setattr(owner, name, None)
    assert_as_written(load(path := SAVED / "format-3-spline.nc"), path)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format-1-line", "format-2-groups"])
@pytest.mark.filterwarnings("ignore::bayesreg.fit.ConvergenceWarning")
def test_loo_refits_a_row_of_a_migrated_fit(name, monkeypatch):
    """The row is one for which importance sampling is soundest, so the two must agree."""
    fit = load(SAVED / f"{name}.nc")
    plain, smooth = fit.loo(max_refits=0), criteria.array_stats.psislw
    row = int(np.argmin(plain.pareto_k.to_numpy()))

    def doubting(*arguments, **settings):
        weights, k = smooth(*arguments, **settings)
        return weights, np.where(k == float(plain.pareto_k[row]), 99.0, k)

    if name == "format-2-groups":
        # Its 100 draws are too few for the evidence of 15 groups, so the two are bridged directly.
        monkeypatch.setattr(refits, "_LEAST_OVERLAP", 0)
    monkeypatch.setattr(criteria.array_stats, "psislw", doubting)
    change = (fit.loo(max_refits=1).elpd_i - plain.elpd_i).to_numpy()
    assert np.flatnonzero(change).tolist() == [row]
    # From so few draws, one refit has an error of about 0.2 itself.
    others = (replace(fit._posterior, seed=seed) for seed in range(7))
    refitted = [refits.refit(posterior, Progress(False), row)[0] for posterior in others]
    assert abs(np.mean([change[row], *np.subtract(refitted, float(plain.elpd_i[row]))])) < 0.2
