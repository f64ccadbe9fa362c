"""Each public entry point beside its peers. A job takes a case, and gives (ours, {name: peer})."""

import io
from functools import partial
from importlib.util import find_spec

import numpy as np
import peers
from cases import FRAMES, HARD, columns_of, names, to_frame

import fast_ols


def as_floats(X):
    """numpy multiplies other types without BLAS. An array of native floats is not copied."""
    X = X.to_numpy() if hasattr(X, "to_numpy") else np.asarray(X)
    return X if X.dtype in (np.float32, np.float64) else X.astype(float)


def usable(case, X, y, *per_row):
    """The arguments as numpy needs them: floats, in complete rows."""
    arrays = [as_floats(X), y, *per_row]
    if case.kind != "holes":
        return arrays
    keep = ~np.isnan(y)
    keep = keep if keep.ndim == 1 else keep.all(axis=1)
    keep &= ~np.isnan(arrays[0] @ np.ones(case.p, arrays[0].dtype))
    return [array if array is None else array.compress(keep, axis=0) for array in arrays]


def linear_models():
    """The modules with scikit-learn's estimators that are installed, by name."""
    modules = {"scikit-learn": "sklearn", "scikit-learn-intelex": "sklearnex"}
    return {
        name: __import__(f"{module}.linear_model").linear_model
        for name, module in modules.items()
        if find_spec(module)
    }


def fit(case):
    X, y, weights, _ = case.data()
    options = case.options()
    if (case.kind in HARD and not case.ridge) or case.precision == "extended":
        rivals = {"lstsq": lambda: peers.lstsq(*usable(case, X, y, weights))}
    elif _is_plain(case):
        rivals = {"normal": lambda: np.linalg.solve(X.T @ X, X.T @ y)}
    else:
        solve = partial(peers.normal_equations, ridge=case.ridge)
        rivals = {"normal": lambda: solve(*usable(case, X, y, weights))}
    return lambda: fast_ols.fit(X, y, weights=weights, **options).coef, rivals


def _is_plain(case):
    """On small data, even the calls that choose numpy's route would slow it."""
    is_default = case.changes().keys().isdisjoint({"dtype", "kind", "weighted", "ridge"})
    return is_default and case.layout in ("C", "F") and case.n >= case.p


def stderr(case):
    X, y, weights, cluster = case.data()
    options = case.options()

    def by_hand():
        *arrays, labels = usable(case, X, y, weights, cluster)
        return peers.standard_errors(*arrays, case.cov or None, labels, case.lags)

    def ours():
        return fast_ols.fit(X, y, weights=weights, cluster=cluster, **options).stderr

    return ours, {"numpy": by_hand}


def _fitted(case):
    X, y, *_ = case.data()
    result = fast_ols.fit(X, y, **case.options())
    coef = result.coef.astype("f4" if case.dtype == "float32" else "f8")

    def predict_by_hand():
        fitted = as_floats(X) @ coef
        fitted += result.intercept
        return fitted

    return X, y, result, predict_by_hand


def predict(case):
    X, _, result, by_hand = _fitted(case)
    return lambda: result.predict(X), {"numpy": by_hand}


def residuals(case):
    X, y, result, by_hand = _fitted(case)
    return lambda: result.residuals(X, y), {"numpy": lambda: y - by_hand()}


def interval(case):
    X, _, result, predict_by_hand = _fitted(case)
    covariance = np.array(result.covariance[-case.p :, -case.p :])

    def by_hand():
        fitted, half = predict_by_hand(), 2 * np.sqrt(peers.leverages(as_floats(X), covariance))
        return np.column_stack([fitted - half, fitted + half])

    return lambda: result.interval(X), {"numpy": by_hand}


def summary(case):
    import statsmodels.api as sm

    X, y, *_ = case.data()
    design = sm.add_constant(as_floats(X))
    return (
        lambda: str(fast_ols.fit(X, y).summary(max_rows=None)),
        {"statsmodels": lambda: str(sm.OLS(y, design).fit().summary())},
    )


def formula_on(text, ours, pandas_frame):
    import formulaic
    import statsmodels.formula.api as smf

    def through_formulaic():
        y, X = formulaic.model_matrix(text, pandas_frame, output="numpy", context={"np": np})
        return np.linalg.solve(X.T @ X, X.T @ y)

    return lambda: fast_ols.fit_formula(text, ours, missing="drop").coef, {
        "formulaic, normal": through_formulaic,
        "statsmodels": lambda: smf.ols(text, pandas_frame).fit().params,
    }


def formula(case):
    """With `levels`, it has a column of text too, and a transform."""
    X, y, *_ = case.data()
    columns, terms = columns_of(as_floats(X)) | {"y": y}, names(case.p)
    if case.levels:
        codes = np.random.default_rng(0).permutation(case.n) % case.levels
        columns["g"] = np.array([f"level {code}" for code in range(case.levels)])[codes]
        terms = [*terms, "g", "np.abs(x0)"]
    text = f"y ~ {' + '.join(terms)}"
    return formula_on(text, to_frame(case.layout, columns), to_frame("pandas", columns))


def plot(case):
    """The peers draw the points alone, with no line, band or Q-Q plot."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    X, y, result, predict_by_hand = _fitted(case)

    def save(figure):
        figure.savefig(io.BytesIO(), format="png")
        plt.close(figure)

    def by_hand(draw):
        across = predict_by_hand() if case.p > 1 else as_floats(X)[:, 0]
        heights = [y, y - across] if case.p > 1 else [y]
        figure, panels = plt.subplots(1, len(heights), squeeze=False)
        for axes, height in zip(panels[0], heights, strict=True):
            draw(axes, across, height)
        save(figure)

    return lambda: save(result.plot(X, y)), {
        "hist2d": lambda: by_hand(lambda axes, *pair: axes.hist2d(*pair, bins=160)),
        "pixel markers": lambda: by_hand(lambda axes, *pair: axes.plot(*pair, ",")),
    }


def _batches(case):
    X, y, *_ = case.data()
    rows = [slice(first, first + case.batch) for first in range(0, case.n, case.batch)]
    return [(X[part], y[part]) for part in rows]


def _sum_by_hand(case, batches):
    gram = moments = 0
    for batch in batches:
        X, y = usable(case, *batch)
        gram, moments = gram + X.T @ X, moments + X.T @ y
    return np.linalg.solve(gram, moments)


def accumulator(case):
    batches = _batches(case)

    def ours():
        total = fast_ols.Accumulator(**case.options())
        for batch in batches:
            total.update(*batch)
        return total.fit().coef

    return ours, {"numpy": lambda: _sum_by_hand(case, batches)}


def stream(case):
    """A list of frames in memory, so that no reader hides the cost of a batch."""
    assert case.layout in FRAMES
    frames = [to_frame(case.layout, columns_of(as_floats(X)) | {"y": y}) for X, y in _batches(case)]
    options = case.options()

    def by_hand():
        return _sum_by_hand(case, ((a[:, :-1], a[:, -1]) for a in map(as_floats, frames)))

    return (
        lambda: fast_ols.fit_stream(frames, y="y", progress=False, **options).coef,
        {"numpy": by_hand},
    )


def _estimators(case):
    import fast_ols.sklearn

    def make(module):
        if case.ridge:
            return module.Ridge(case.ridge, fit_intercept=case.intercept)
        return module.LinearRegression(fit_intercept=case.intercept)

    return make(fast_ols.sklearn), {name: make(one) for name, one in linear_models().items()}


def estimator(case):
    X, y, weights, _ = case.data()
    ours, theirs = _estimators(case)
    rivals = {name: partial(model.fit, X, y, weights) for name, model in theirs.items()}
    return partial(ours.fit, X, y, weights), rivals


def estimator_predict(case):
    X, y, *_ = case.data()
    ours, theirs = _estimators(case)
    rows = slice(4 * case.p)

    def predictor(model):
        return partial(model.fit(X[rows], y[rows]).predict, X)

    return predictor(ours), {name: predictor(model) for name, model in theirs.items()}


def partial_fit(case):
    from fast_ols.sklearn import LinearRegression

    batches = _batches(case)

    def feed(make):
        model = make()
        for batch in batches:
            model.partial_fit(*batch)
        return model.coef_

    rivals = {"numpy": lambda: _sum_by_hand(case, batches)}
    if intelex := linear_models().get("scikit-learn-intelex"):
        rivals = {"scikit-learn-intelex": partial(feed, intelex.IncrementalLinearRegression)}
    return partial(feed, LinearRegression), rivals


JOBS = {
    job.__name__: job
    for job in (
        *(fit, stderr, predict, residuals, interval, summary, formula, plot),
        *(accumulator, stream, estimator, estimator_predict, partial_fit),
    )
}


def rivals_for(case):
    return JOBS[case.job](case)
