import os
import pickle
import signal

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import bayesreg as br
from tests.simulation import simulate

SETS = {f"object {i}": br.Data(**simulate(30, seed=i)) for i in range(12)}
ROOT = {"root": lambda p: -p["intercept"] / p["slope"]}


def test_a_table_by_a_column_with_failures_in_their_rows(tmp_path):
    table = pd.concat(
        [
            pd.DataFrame(simulate(20, seed=i)).assign(name=n)
            for i, n in enumerate(["007", "b", "c"])
        ],
        ignore_index=True,
    )
    table.loc[table["name"] == "b", "upper"], table.loc[45, "x"] = True, np.nan
    table.to_csv(tmp_path / "t.csv", index=False)
    columns = {"x": "x", "y": "y", "y_err": "y_err", "upper": "upper"}
    with pytest.warns(UserWarning, match="2 of 3 fits"):
        result = br.fit_many(
            br.Regression(), tmp_path / "t.csv", by="name", derived=ROOT, keep_fits=True, **columns
        )
    assert "no detections" in result["error"]["b"]
    assert "index 45" in result["error"]["c"]
    row = result.loc["007"]
    alone = br.Regression().fit(row["fit"].data, seed=int(row["seed"]))
    np.testing.assert_allclose(row["fit"].data.y, table["y"][:20])
    assert row["slope_upper"] == alone.summary()["upper"]["slope"]
    assert row["root_lower"] == np.quantile(ROOT["root"](alone.draws()), 0.16)


def test_a_classical_estimate_has_intervals_too():
    row = br.fit_many(
        br.classical.LeastSquares(), SETS, derived={"twice": lambda p: 2 * p["slope"]}
    ).iloc[0]
    assert row["slope_sd"] == br.classical.LeastSquares().fit(SETS["object 0"]).errors["slope"]
    assert row["twice_sd"] == pytest.approx(2 * row["slope_sd"], rel=0.05)


def test_an_interrupted_run_resumes(tmp_path, monkeypatch):
    original, fitted = br.Regression.fit, []

    def fit(self, data, *, seed, progress):
        fitted.append(data)
        if len(fitted) == 5:
            raise KeyboardInterrupt
        return original(self, data, seed=seed, progress=progress)

    settings = {"derived": ROOT, "workers": 1, "keep_fits": True}
    whole = br.fit_many(br.Regression(), SETS, seed=1, **settings)
    monkeypatch.setattr(br.Regression, "fit", fit)
    with pytest.raises(KeyboardInterrupt):
        br.fit_many(br.Regression(), SETS, seed=1, out=tmp_path, **settings)
    resumed = br.fit_many(br.Regression(), SETS, out=tmp_path, **settings)
    assert len(fitted) == 5 + 8
    pd.testing.assert_frame_equal(resumed.drop(columns="fit"), whole.drop(columns="fit"))
    assert resumed["fit"].iloc[0].latex() == whole["fit"].iloc[0].latex()

    changed = br.fit_many(
        br.Regression(), SETS | {"object 0": SETS["object 1"]}, out=tmp_path, **settings
    )
    assert (len(fitted), changed["slope"].ne(whole["slope"]).sum()) == (14, 1)
    for regression, derived in (
        (br.Regression(outliers=True), ROOT),
        (br.Regression(), {"root": lambda p: p["slope"]}),
    ):
        with pytest.raises(ValueError, match="other settings"):
            br.fit_many(regression, SETS, out=tmp_path, derived=derived)


def test_local_processes_give_the_serial_table():
    serial, shared = (
        br.fit_many(br.Regression(), SETS, seed=1, workers=n, keep_fits=True) for n in (1, 2)
    )
    pd.testing.assert_frame_equal(
        shared.drop(columns="fit"), serial.drop(columns="fit"), check_exact=True
    )
    assert shared["fit"].iloc[0].loo().elpd == serial["fit"].iloc[0].loo().elpd


def test_a_cluster_gives_the_serial_table_though_a_worker_is_killed(tmp_path):
    serial = br.fit_many(br.Regression(), SETS, seed=1, derived=ROOT, workers=1)
    fatal, mark = serial["slope"].iloc[6], tmp_path / "killed"

    def root(p):
        if np.quantile(p["slope"], 0.5) == fatal and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return -p["intercept"] / p["slope"]

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        table = br.fit_many(br.Regression(), SETS, seed=1, derived={"root": root}, workers=client)
        validated = br.cross_validate(br.Regression(), SETS["object 0"], seed=1, workers=client)
    assert mark.exists()
    pd.testing.assert_frame_equal(table, serial, check_exact=True)
    expected = br.cross_validate(br.Regression(), SETS["object 0"], seed=1, workers=1)
    pd.testing.assert_frame_equal(validated.table, expected.table, check_exact=True)


def test_data_that_arrive_at_odd_addresses_are_fitted():
    """Dask unpickles arrays in place, wherever they lie in its message."""
    data, buffers = br.Data([1, 2, 3, 4], [2, 4, 7, 8], y_err=0.5), []
    pickled = pickle.dumps(data, 5, buffer_callback=buffers.append)
    odd = pickle.loads(pickled, buffers=[memoryview(b" " + bytes(each))[1:] for each in buffers])
    assert not odd.y.flags.aligned
    first, second = (br.Regression().fit(each, seed=1).draws()["slope"] for each in (data, odd))
    np.testing.assert_allclose(first.mean(), second.mean(), atol=4 * first.std() / 400**0.5)
