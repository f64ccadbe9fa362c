"""Summaries, tables and plots of fits with absorbed effects or instruments."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fast_ols


@pytest.fixture
def data(rng):
    frame = pd.DataFrame(rng.normal(size=(301, 5)), columns=["x", "z", "v", "e", "y"])
    frame["e"] += frame.z
    return frame.assign(y=frame.y + frame.e, firm=np.arange(301) // 10, year=np.arange(301) % 5)


def flowing(shown):
    return " ".join(str(shown).split())


def test_absorbed_effects_are_listed(data):
    fit = fast_ols.fit_formula("y ~ x | firm + year", data)
    text = flowing(fit.summary())
    assert "Absorbed effects: firm (30 levels), year (5 levels)." in text
    assert "only row of a level: 1 row" in text
    assert f"Within R-squared {fit.within_r2:#.6g}" in text
    others = [fast_ols.fit_formula(f"y ~ x{effects}", data) for effects in ("", " | year")]
    text = flowing(fast_ols.compare([*others, fit], rename={"firm": "Firm FE"}))
    assert "year effects No Yes Yes Firm FE No No Yes" in text
    assert f"Within R-squared {others[1].within_r2:.3f} {fit.within_r2:.3f}" in text


def test_terms_are_tested_as_with_dummies(data):
    absorbed = fast_ols.fit_formula("y ~ x * C(year) | firm", data)
    dummies = fast_ols.fit_formula("y ~ x * C(year) + C(firm)", data)
    assert_allclose(absorbed.anova().f_value, dummies.anova().query("term != 'C(firm)'").f_value)


def test_instruments_and_their_tests_are_listed(data):
    fit = fast_ols.fit_formula("y ~ x + [e ~ z + v]", data)
    text, tests = flowing(fit.summary()), fit.iv_tests()
    assert f"First-stage F of e {tests.first_stage['e'].statistic:#.4g}" in text
    assert f"Sargan {tests.overidentification.statistic:#.4g}" in text
    assert "Endogenous: 'e'. Instruments: 'z', 'v'." in text
    assert "AIC" not in text
    assert "Instrumented e" in flowing(fast_ols.compare(fit))


def test_plots_subtract_the_effects(data):
    plt.switch_backend("agg")
    fit = fast_ols.fit(data.x, data.y, absorb=data.year)
    _, spread, _ = fit.plot(data.x, data.y, absorb=data.year).axes
    plt.close("all")
    residuals = fit.residuals(data.x, data.y, absorb=data.year)
    assert_allclose(spread.collections[0].get_offsets()[:, 1], residuals)


@pytest.mark.parametrize(("terms", "cause"), [("x | year", "absorbed"), ("[e ~ z]", "instruments")])
def test_residual_checks_are_refused(data, terms, cause):
    fit = fast_ols.fit_formula(f"y ~ {terms}", data)
    for check in (fit.diagnostics, fit.influence):
        with pytest.raises(ValueError, match=cause):
            check(data)


def test_a_mean_of_fits_shows_no_residual_statistics(data):
    mean = fast_ols.fit_formula("y ~ x + z", data, groups="year").mean()
    text = flowing(mean.summary()) + flowing(fast_ols.compare(mean))
    assert "Fama-MacBeth" in text
    assert "Observations 5 fits" in text
    assert "NaN" not in text
    assert_allclose(mean.anova().p_value, mean.p_values)
    with pytest.raises(ValueError, match="mean of fits"):
        mean.influence(data)
