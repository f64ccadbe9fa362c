"""The tests of instruments, from the regressions that cpp/core/effects/instruments.hpp lists."""

import numpy as np
from numpy.typing import NDArray

from .estimate import Status
from .instruments import IVTest, chi_squared_test
from .statistics import Statistics


def joint_test(fit: Statistics, first: int) -> IVTest:
    """Tests, for each target, that the independent features from `first` on have no effect."""
    solution = fit.estimate.solution
    tested = first + np.flatnonzero(solution.status()[first:] == Status.DETERMINED)
    if not len(tested):
        return _untestable(solution.targets, fit.df_tests)
    return IVTest(*fit.wald_test(np.eye(solution.features)[tested]))


def _untestable(targets: int, df_resid: float | None) -> IVTest:
    return IVTest(np.full(targets, np.nan), np.full(targets, np.nan), 0, df_resid)


def overidentification_test(
    first_stage: Statistics,
    validity: Statistics,
    regressors: NDArray[np.uint8],
    df: int,
    robust: Statistics | None,
) -> IVTest:
    """Sargan's test or, given the residuals' covariance with the instruments, two-step GMM's J.

    `regressors` holds the status of each of the second stage's columns.
    """
    solution = validity.estimate.solution
    exogenous = len(regressors) - first_stage.estimate.solution.targets
    if df == 0 or not validity.has_errors:
        return _untestable(solution.targets, None)
    if robust is not None and df > robust.df_tests:
        # With so few clusters or times, J would be their number whatever the data.
        return _untestable(solution.targets, None)._replace(df=df)
    # The residuals' coordinates along the instruments, with the exogenous columns projected out.
    included = solution.status()[:exogenous] == Status.DETERMINED
    skipped = np.count_nonzero(included) + validity.estimate.options.intercept
    gaps = validity.basis.fitted_coordinates()[skipped:]
    if robust is None:
        explained = np.square(gaps).sum(axis=0)
        with np.errstate(invalid="ignore"):
            return chi_squared_test(
                validity.n_obs * explained / (explained + solution.scaled_rss()), df
            )
    # GMM's second step can zero the moments along the fitted endogenous columns, so J is the Wald
    # form of the other directions.
    is_independent = regressors[exogenous:] <= Status.UNDETERMINED
    fitted = first_stage.basis.fitted_coordinates()[skipped:, is_independent]
    fitted = fitted / np.maximum(np.abs(fitted).max(axis=0), np.finfo(float).tiny)
    spare = np.linalg.svd(fitted)[0][:, -df:].T
    directions = np.ascontiguousarray(np.pad(spare, ((0, 0), (int(skipped), 0))))
    along = np.ascontiguousarray(spare @ gaps)
    return chi_squared_test(
        robust.basis.wald_in_basis(robust.estimate.covariance, directions, along), df
    )
