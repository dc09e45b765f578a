"""Our estimators as scikit-learn regressors."""

from dataclasses import is_dataclass, replace
from inspect import signature
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from bayesreg.backend.arrays import Floats
from bayesreg.classical.estimate import Estimator
from bayesreg.data.data import Data
from bayesreg.validation.workers import fit_quietly

_KEYWORDS = [name for name in signature(Data).parameters if name not in ("x", "y")]


class Regressor(RegressorMixin, BaseEstimator):
    """For `Pipeline` and `GridSearchCV`. A grid reaches settings as `estimator__mean__degree`.

    `fit` takes the keywords of `Data`, such as `y_err`; its result is `result_`. A pipeline's
    transforms do not convert `x_err`, and scikit-learn's scores count a limit as a detection.
    `sample_weight` multiplies each row's log-likelihood, or its term in a sum of squares.
    """

    # With metadata routing, the keywords of `Data` arrive unasked. Routing would take `x` for one.
    __metadata_request__fit = dict.fromkeys(_KEYWORDS, True) | {"x": UNUSED}
    __metadata_request__predict: ClassVar = {"x": UNUSED}

    def __init__(self, estimator: Any, seed: int = 0) -> None:
        self.estimator, self.seed = estimator, seed

    def set_params(self, **params: Any) -> Self:
        super().set_params(**{name: value for name, value in params.items() if "__" not in name})
        for name in filter(lambda name: "__" in name, params):
            first, *path = name.split("__")
            super().set_params(**{first: _replaced(getattr(self, first, None), path, params[name])})
        return self

    def fit(self, x: Any, y: Any, sample_weight: Any = None, **measured: Any) -> Self:
        if sample_weight is not None:
            if measured.get("repeats") is not None:
                raise ValueError("sample_weight and repeats mean the same. Give one of them.")
            measured["repeats"] = sample_weight
        data = Data(x, y, **measured)
        if data.group is not None:
            raise ValueError(
                "scikit-learn would predict without the groups. Use br.cross_validate."
            )
        if data.repeats is not None and isinstance(self.estimator, Estimator):
            self.result_ = self.estimator._fit_weighted(data)
        else:
            self.result_ = fit_quietly(self.estimator, data, self.seed)
        self.n_features_in_ = len(data.column_names)
        return self

    def predict(self, x: Any) -> Floats:
        check_is_fitted(self)
        return self.result_.predict(x)["mean"].to_numpy()


def _replaced(part: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    if isinstance(part, type) or not (is_dataclass(part) and hasattr(part, path[0])):
        raise ValueError(f"{part!r} has no setting {path[0]!r}.")
    settings: Any = part
    return replace(settings, **{path[0]: _replaced(getattr(part, path[0]), path[1:], value)})
