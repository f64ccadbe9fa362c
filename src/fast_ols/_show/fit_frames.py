"""The tables of one fit as DataFrames, in the library that its data came in."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._data import frames
from .._data.inputs import Data
from .._stats import hypotheses, residual_checks
from .._stats.statistics import Statistics
from .._stats.terms import Terms
from .._types import Array
from .tables import choose_backend, to_frame


def _stacked(
    fit: Statistics, heading: str, rows: Sequence[str], parts: Mapping[str, Array], backend: Any
) -> Any:
    """A row for each target and each of `rows`, from arrays with a column for each target."""
    targets = fit.estimate.target_names
    columns: dict[str, Any] = {}
    if not fit.estimate.layout.vector_target:
        columns["target"] = [target for target in targets for _ in rows]
    columns[heading] = list(rows) * len(targets)
    columns |= {name: part.flatten("F") for name, part in parts.items()}
    return to_frame(columns, backend, fit.estimate.layout.library)


def coefficient_frame(fit: Statistics, terms: Terms, alpha: float, backend: str | None) -> Any:
    fitted = slice(fit.first_parameter, None)
    parts = hypotheses.coefficients(fit, fitted, alpha)._asdict()
    if fit.estimate.options.penalised:
        parts = {"coef": parts["coef"]}
    return _stacked(fit, "term", terms.parameter_names[fitted], parts, backend)


def anova_frame(fit: Statistics, terms: Terms, backend: str | None) -> Any:
    return _stacked(fit, "term", list(terms.of_slopes), hypotheses.anova(fit, terms), backend)


def _backend_for(fit: Statistics, data: Data, backend: str | None) -> str:
    return choose_backend(backend, data.layout.library or fit.estimate.layout.library)


def diagnostics_frame(
    fit: Statistics, X: Any, y: Any, weights: Any, lags: int | None, backend: str | None
) -> Any:
    residual_checks.refuse_unsupported(fit, "diagnostics")
    data = residual_checks.read_fitted_rows(fit, X, y, weights, "diagnostics")
    backend = _backend_for(fit, data, backend)
    parts = residual_checks.residual_tests(fit, data, lags)
    return _stacked(fit, "test", residual_checks.TESTS, parts, backend)


def row_labels(X: Any, y: Any) -> Any:
    """The pandas index of either, or None."""
    index = frames.row_labels(X)
    return frames.row_labels(y) if index is None else index


def influence_frame(fit: Statistics, X: Any, y: Any, weights: Any, backend: str | None) -> Any:
    residual_checks.refuse_unsupported(fit, "influence")
    data = residual_checks.read_fitted_rows(fit, X, y, weights, "influence")
    backend = _backend_for(fit, data, backend)
    return to_frame(residual_checks.influence_columns(fit, data), backend, index=row_labels(X, y))
