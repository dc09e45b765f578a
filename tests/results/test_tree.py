import pickle

import numpy as np
from scipy import stats

import bayesreg as br
from bayesreg.results import tree


def test_the_large_groups_are_filled_once_and_only_when_read(hogg, monkeypatch):
    calls, original = [], tree._by_draw
    monkeypatch.setattr(tree, "_by_draw", lambda *a: calls.append(a) or original(*a))
    idata = br.Regression(scatter=False).fit(hogg, seed=1).idata
    assert "log_likelihood" in repr(idata)
    assert not calls
    line = idata.posterior.intercept + idata.posterior.slope * idata.constant_data.x
    expected = stats.norm.logpdf(hogg.y, line, hogg.y_err)
    np.testing.assert_allclose(idata.log_likelihood.y[1, 5:9], expected[1, 5:9])
    np.testing.assert_allclose(idata.log_likelihood.y, expected)
    assert len(calls) == 1


def test_a_pickle_holds_the_numbers_and_not_the_users_function(hogg):
    idata = br.Regression(br.Curve(lambda x, a: a * x)).fit(hogg, seed=1).idata
    assert pickle.loads(pickle.dumps(idata)).equals(idata)
