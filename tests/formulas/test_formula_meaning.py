"""A term means what its code says: its missing rows, its arithmetic and its fitted statistics."""

import pickle
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fast_ols
from fast_ols import fit_formula

FORMS = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
}


def make_people(n=60):
    rng = np.random.default_rng(3)
    married = rng.integers(0, 2, n)
    return pd.DataFrame(
        {
            "married": married,
            "age": np.where(married, rng.integers(20, 60, n), np.nan),
            "g": np.sort(rng.choice(list("abcde"), n)),
            "job": pd.Series(rng.choice(["cook", "clerk", "vet"], n)).mask(np.arange(n) % 7 == 1),
            "day": pd.Series(pd.date_range("2024-01-25", periods=n)).mask(np.arange(n) % 9 == 2),
            "x": rng.normal(size=n),
            "y": rng.normal(size=n),
        }
    )


D = make_people()


def assert_term_is(term, column, data, form="pandas"):
    result = fit_formula(f"y ~ {term}", FORMS[form](data), missing="drop")
    expected = fast_ols.fit(np.asarray(column, float), data.y.to_numpy(), missing="drop")
    assert result.n_obs == expected.n_obs
    assert_allclose(result.coef, expected.coef, rtol=1e-10)
    return result, expected


def is_old(age):
    return np.where(age > 38, 1, 0)


def is_old_by_numpy(age):
    return np.where(np.asarray(age) > 38, 1, 0)


def age_if_old(age):
    return np.where(age.gt(38), age, 0)


def decade(age):
    return np.floor(age.clip(25).fillna(0) / 10)


def filled_is_old(age):
    return age.fillna(0) > 38


def winsorised(x):
    return x.clip(*x.quantile([0.02, 0.98]))


def demeaned_lag(x):
    return (x - x.mean()).shift()


def old_in_a_loop(age):
    return [a if a - 38 > 0 else 0 for a in age]


def one_age_if_old(age):
    return age if age > 38 else 0


def one_age_or_zero(age):
    return 0 if pd.isna(age) or age != age or age < 0 else age


def filled(v):
    return v.fillna(v.mean())


def capped(v):
    return v.clip(upper=v.mean() + 4 * v.std())


def lag_less_median(v, groups):
    return v.shift() - v.groupby(groups).transform("median")


def twelfth_power(k):
    return k**12 / 5


OLD = (D.age > 38).where(D.age.notna())
MISSING_RULE = {
    "np.where(married, age, 0)": D.age.fillna(0),
    "age.replace(np.nan, 0)": D.age.fillna(0),
    "age.where(married == 1, 0)": D.age.fillna(0),
    "np.select([married == 1], [age], 0)": D.age.fillna(0),
    "np.fmax(age, 30)": np.fmax(D.age, 30),
    "age.fillna(2.5)": D.age.fillna(2.5),
    "age.fillna(age.median())": D.age.fillna(D.age.median()),
    "age.groupby(g).transform('mean')": D.age.groupby(D.g).transform("mean"),
    "age.ffill()": D.age.ffill(),
    "I(age.fillna(0) > 38)": D.age > 38,
    "filled_is_old(age)": D.age > 38,
    "decade(age)": decade(D.age),
    "age.isna()": D.age.isna(),
    "np.isfinite(age)": D.age.notna(),
    "pd.notnull(job)": D.job.notna(),
    "day.isna()": D.day.isna(),
    "I(job.fillna('vet') == 'vet')": D.job.fillna("vet") == "vet",
    "I(x - age.mean())": D.x,
    "I(age > 38)": OLD,
    "I(38 < age < 99)": OLD,
    "I(~(age <= 38))": OLD,
    "np.where(age > 38, 1, 0)": OLD,
    "age.gt(38)": OLD,
    "np.greater(age, 38)": OLD,
    "age.between(39, 99).astype(int)": OLD,
    "np.digitize(age, [38.5])": OLD,
    "age.apply(lambda a: 1 if a > 38 else 0)": OLD,
    "age.apply(lambda a: a if a > 38 else 0)": OLD * D.age,
    "age.map(lambda a: 0 if pd.isna(a) or a < 0 else a)": D.age.fillna(0),
    "{[1 if a > 38 else 0 for a in age]}": OLD,
    "old_in_a_loop(age)": OLD * D.age,
    "age.apply(one_age_if_old)": OLD * D.age,
    "age.map(one_age_or_zero)": D.age.fillna(0),
    "is_old(age)": OLD,
    "is_old_by_numpy(age)": OLD,
    "age_if_old(age)": OLD * D.age,
    "I((age > 38) + age.isna())": OLD,
    "np.where(age // 39, 1, 0)": OLD,
    "age.isin(range(39, 99))": OLD,
    "job.str.startswith('c')": D.job.str.startswith("c").where(D.job.notna()),
    "job.isin(['vet'])": (D.job == "vet").where(D.job.notna()),
    "I(job != 'vet')": (D.job != "vet").where(D.job.notna()),
    "day.dt.is_month_end": D.day.dt.is_month_end.where(D.day.notna()),
    "lag(age > 38)": OLD.shift(),
    "(age > 38).astype(int).groupby(g).shift()": OLD.groupby(D.g).shift(),
    "I(lag(age) > 38)": OLD.shift(),
}


@pytest.mark.parametrize("term", MISSING_RULE)
def test_a_row_is_missing_where_the_term_is_or_a_comparison_met_a_gap(term):
    column = MISSING_RULE[term].astype(float)
    for form in ("pandas", "nullable", "polars"):
        result, _ = assert_term_is(term, column, D, form)
        assert_array_equal(np.isnan(result.predict(FORMS[form](D))), column.isna())


@pytest.mark.parametrize("term", ["age.gt(38)", "is_old(age)", "job.isin(['vet'])", "age.isna()"])
def test_a_lone_new_row_follows_the_same_rule(term):
    result = fit_formula(f"y ~ {term}", D, missing="drop")
    assert np.isnan(result.predict({"age": None, "job": None}))[0] == (term != "age.isna()")


def make_integers(n=40):
    rng = np.random.default_rng(4)
    sent = 1_700_000_000_000_000_000 + np.cumsum(rng.integers(1, 999, n))
    delay, k = rng.integers(50, 500, n), rng.integers(20, 120, n)
    columns = {"sent": sent, "received": sent + delay, "delay": delay, "k": k.astype("i1")}
    columns |= {"u": k.astype("u8"), "huge": (2**63 + 5 + delay.astype(object)).astype("u8")}
    return pd.DataFrame({**columns, "y": rng.normal(size=n)})


N = make_integers()
K = N.k.astype(float)
EXACT = {
    "I(received - sent)": N.delay,
    "received.sub(sent)": N.delay,
    "I(sent - lag(sent))": np.r_[np.nan, np.diff(N.sent)],
    "sent.diff()": np.r_[np.nan, np.diff(N.sent)],
    "I(sent - sent.min())": N.sent - N.sent.min(),
    "I(received * 1000 - sent * 1000)": 1000 * N.delay,
    "I(sent % 7)": N.sent % 7,
    "I(huge - 2**63)": N.delay + 5,
    "I(u - 200)": K - 200,
    "I(-u)": -K,
    "I(k**12)": K**12,
    "I(k**12 % 11)": [int(k) ** 12 % 11 for k in N.k],
    "I(k**-2)": K**-2,
    "I(2**k)": 2**K,
    "np.power(k, 12)": K**12,
    "k.pow(12)": K**12,
    "np.square(sent * 0 + k)": K**2,
    "twelfth_power(k)": K**12 / 5,
    "np.log(k)": np.log(K),
    "np.exp(k > 60)": np.exp((K > 60) * 1.0),
    "I((k > 40) + (k > 80))": (K > 40) * 1 + (K > 80),
    "I(k.astype(str).str.len())": N.k.astype(str).str.len(),
}


@pytest.mark.parametrize("term", EXACT)
def test_arithmetic_on_integers_is_exact(term):
    for form in FORMS:
        assert_term_is(term, EXACT[term], N, form)


def test_integers_with_nulls_stay_integers():
    data = N.astype("Int64", errors="ignore").assign(y=N.y, huge=0)
    data.loc[3, ["sent", "k"]] = None
    for form in ("pandas", "arrow-backed", "polars"):
        assert_term_is("I(received - sent)", N.delay.mask(N.index == 3), data, form)
        result, _ = assert_term_is(
            "k.astype(str).str.len()",
            EXACT["I(k.astype(str).str.len())"].mask(N.index == 3),
            data,
            form,
        )
    assert_allclose(result.predict({"k": [100.0, np.nan]})[0], result.predict({"k": 100}))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("formula", "rank"),
    [
        ("a + b + c", 3),
        ("center(a) + center(b) + center(c)", 3),
        ("scale(a) + I(2 * b) + I(c - c.mean())", 3),
        ("z + a:z + b:z + c:z", 4),
        ("g + a:g + b:g + c:g", 6),
        ("center(a):z + center(b):z + center(c):z", 3),
        ("center(p) + center(q) + center(total)", 3),
        ("center(t0) + center(t1) + center(t2)", 3),
        ("year + I(year**2) + I(year**3)", 4),
        ("year + year:year2 + year:year2:year3", 4),
        ("I(a > 0.3) + np.floor(5 * b)", 3),
    ],
)
def test_the_rank_rule_knows_how_columns_were_stored(rng, form, formula, rank):
    n = 500
    data = pd.DataFrame(rng.dirichlet(np.ones(3), n), columns=list("abc"))
    data[["p", "q"]] = 1000 + rng.normal(size=(n, 2))
    data["total"] = data.p + data.q
    data["year"] = data["year2"] = data["year3"] = rng.integers(2010, 2021, n)
    data = data.astype("f4").assign(z=rng.normal(size=n), g=rng.choice(["u", "v"], n))
    data[["t0", "t1"]] = 1.7e9 + rng.normal(size=(n, 2))
    data = data.assign(t2=data.t0 + data.t1, y=rng.normal(size=n))
    with warnings.catch_warnings(action="ignore"):
        assert fit_formula(f"y ~ {formula}", FORMS[form](data)).rank == rank


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())", "I((x - np.mean(x)) / x.std())", "I(x / max(x))", "I(x > x.median())",
        "I(x - x.iloc[0])", "x.clip(upper=x.quantile(0.9))", "I(x - x[g == 'a'].mean())",
        "(day - day.min()).dt.days", "C(x > x.mean())",
    ],
)  # fmt: skip
def test_a_statistic_keeps_its_fitted_value(term):
    result = pickle.loads(pickle.dumps(fit_formula(f"y ~ {term}", D, missing="drop")))
    assert_allclose(result.predict(D[40:45]), result.predict(D)[40:45])


@pytest.mark.parametrize(
    "term",
    [
        "x.rank()", "x.rank(method='first')", "x.cumsum()", "x.groupby(g).transform('mean')",
        "I(x - x.groupby(g).transform('max'))", "pd.qcut(x, 3)", "pd.cut(x, 3, labels=False)",
        "winsorised(x)", "demeaned_lag(x)", "I(lag(x) - x.groupby(g).transform('mean'))",
        "g.map(g.value_counts())", "g.astype('category').cat.codes", "pd.factorize(g)[0]",
        "I(x - np.quantile(x, [0.5]))",
        "capped(x)", "lag_less_median(x, married)", "x.groupby(married).cumsum()",
        "x.expanding().max()",
        "np.arange(len(x))", "x.pipe(lambda v: v.fillna(v.mean()))", "{[v - x.mean() for v in x]}",
    ],
)  # fmt: skip
def test_a_term_of_its_whole_column_takes_only_the_fitted_rows(term):
    result = fit_formula(f"y ~ {term}", D, missing="drop")
    for form in FORMS.values():
        assert_allclose(np.nansum(result.residuals(form(D)) ** 2), result.rss)
    for new in (D[:5], D.assign(x=D.x + 1, g=D.g[::-1].to_numpy())):
        with pytest.raises(ValueError, match=r"whole column.*center\(\)"):
            result.predict(new)


@pytest.mark.parametrize(
    "term",
    [
        "lag(x)", "x.diff().shift(1)", "x.rolling(5).mean()", "x.groupby(g).diff()", "age.ffill()",
        "x.rolling(3, center=True).sum()", "x.rolling(4, min_periods=1).max()", "x.shift(-2)",
        "x.diff().fillna(0)", "I(lag(x) - x.mean())", "center(lag(x))", "x.rolling(40).mean()",
    ],
)  # fmt: skip
def test_a_term_of_neighbouring_rows_predicts_new_rows(term):
    result = fit_formula(f"y ~ {term}", D, missing="drop")
    assert_allclose(result.predict(D[5:])[-9:], result.predict(D)[-9:])


@pytest.mark.parametrize("term", ["filled(married)", "capped(married)", "married.cummax()"])
def test_a_whole_column_is_found_though_these_integers_do_not_show_it(term):
    with pytest.raises(ValueError, match="whole column"):
        fit_formula(f"y ~ {term}", D.sort_values("married"), missing="drop").predict(D[:5])


@pytest.mark.parametrize(
    ("term", "x"),
    [
        ("x.rolling(5).std()", 1e4 + D.x / 100),
        ("x.rolling(5).var()", (1e7 + 50 * D.x).astype(int)),
        ("x.rolling('5D').std()", 1e4 + D.x / 100),
        ("x.rolling(5).mean()", np.exp(-D.index / 2)),
        ("x.rolling(56).mean()", D.x),
        ("x.rolling(50, min_periods=1).mean()", D.x),
        ("lag(x, 55)", D.x),
        ("x.ewm(span=20).mean()", D.x),
    ],
)
def test_a_long_window_or_a_running_sum_still_predicts_new_rows(term, x):
    data = D.assign(x=x).set_axis(pd.date_range("2024", periods=len(D)))
    result, new = fit_formula(f"y ~ {term}", data, missing="drop"), data.assign(x=data.x * 2)
    column = new.x.shift(55) if "lag" in term else eval(term, {"x": new.x})
    assert_allclose(result.predict(new), result.intercept + result.coef[0] * column)


def test_a_day_is_one_level_as_a_date_and_as_a_timestamp():
    stamps = D.assign(day=pd.Categorical(pd.date_range("2024", periods=3).repeat(20)))[["day", "y"]]
    dates = stamps.assign(day=pd.Categorical(stamps.day.dt.date))
    means = np.repeat(D.y.to_numpy().reshape(3, 20).mean(axis=1), 20)
    plain = {"day": list(dates.day), "y": D.y.to_numpy()}
    for fitted in (stamps, dates, pl.DataFrame(plain)):
        result = fit_formula("y ~ C(day)", fitted)
        for new in (stamps, dates, plain, pl.DataFrame(plain)):
            assert_allclose(result.predict(new), means)
        assert np.isnan(result.predict({"day": pd.Timestamp("2024-01-01 09:00")}, errors="nan"))
    assert_allclose(fast_ols.fit(stamps[["day"]], D.y).predict(plain), means)
    assert_allclose(fast_ols.fit(dates[["day"]], D.y).predict(stamps), means)


@pytest.mark.parametrize(
    ("formula", "meant"),
    [
        ("y ~ I((x - 1)^2)", r"write I\(\(x - 1\)\*\*2\)"),
        ("y ~ I(x^2)", r"I\(x\*\*2\)"),
        ("y ~ np.log(married ^ 3)", r"married\*\*3"),
        ("y ~ x + x^2", r"I\(x\*\*2\)"),
        ("y ~ x^0.5", r"I\(x\*\*0.5\)"),
        ("y ~ x^-1", r"I\(x\*\*-1\)"),
        ("y ~ x^(1/3) + age", r"I\(x\*\*\(1/3\)\)"),
        ("y ~ x**3", r"I\(x\*\*3\)"),
        ("y ~ np.exp(x)^2", r"I\(np.exp\(x\)\*\*2\)"),
        ("y^2 ~ x", r"I\(y\*\*2\)"),
        ("y ~ x | g^married", r"\| g:married"),
        ("y ~ x | g[x]", "varying slopes"),
        ("y ~ x | g | age ~ married", r"y ~ x \+ \[age ~ married\] \| g"),
        ("y ~ x | age ~ married + g", r"y ~ x \+ \[age ~ married \+ g\]"),
        ("y ~ x + (age ~ married)", "square brackets"),
        ("y ~ age + [age ~ married]", "'age' is endogenous"),
        ("y ~ x +* age", "cannot be read"),
        ("y ~ x age", "`x` and `age`"),
        ("y ~ x > 1", "inside I"),
        ("y ~ I(x +)", "not valid Python"),
    ],
)
def test_a_misspelling_is_refused_with_the_right_one(formula, meant):
    with pytest.raises(ValueError, match=meant) as caught:
        fit_formula(formula, D)
    assert "\x1b" not in str(caught.value)


def test_ordinary_code_parses():
    data = D.assign(**{"class": D.married, "a b": D.x, "s.t": D.x})
    assert_term_is("C(`class`)", D.married, data)
    assert_term_is("I(`class` + `a b`)", D.married + D.x, data)
    assert_term_is("`a b`.diff().abs()", D.x.diff().abs(), data)
    assert_term_is("(x - 1).abs()", (D.x - 1).abs(), data)
    assert_term_is("s.t", D.x, data)
    assert_term_is("I(g + ')' == 'a)')", D.g == "a", data)
    assert_term_is("g.map({'a': 1, 'b': 2}).fillna(0)", D.g.map({"a": 1, "b": 2}).fillna(0), data)
    assert fit_formula("y ~ (x + married)^2", data).names == ("x", "married", "x:married")


def test_ordered_levels_keep_their_order_from_any_frame():
    grade = pd.Categorical(["mid", "lo", "hi"] * 4, ["lo", "mid", "hi"], ordered=True)
    data = pd.DataFrame({"grade": grade, "y": grade.codes + 0.0})
    table, enum = pa.table(data), pl.Series(list(grade), dtype=pl.Enum(["lo", "mid", "hi"]))
    for frame in (
        table, table.to_batches()[0], FORMS["arrow-backed"](data), {"grade": enum, "y": data.y},
        {"grade": table["grade"], "y": table["y"]},
    ):  # fmt: skip
        assert fit_formula("y ~ grade", frame).names == ("grade[T.mid]", "grade[T.hi]")
        assert_allclose(fit_formula("y ~ I(grade > 'lo')", frame).coef, [1.5])


def test_a_dot_leaves_out_columns_that_have_another_role():
    data = D[["x", "y", "g", "married"]].assign(w=np.arange(1, 61), z=D.x**2)
    result = fit_formula("np.exp(y) ~ . - z", data, weights="w", cluster=["g", "married"])
    assert result.names == ("x",)
    result = fit_formula("y ~ . - z", data, weights=data.w, cluster=data[["g", "married"]])
    assert result.names == ("x",)
    assert fit_formula("y ~ .", data[["x", "y", "w"]], weights=1 / data.w).names == ("x", "w")
    stored = pa.Table.from_pandas(
        data[["x", "y", "w"]].set_index("w").sample(frac=1, random_state=0)
    )
    assert fit_formula("y ~ .", stored).names == ("x",)
    assert fit_formula("y ~ . + w", stored).names == ("x", "w")


@pytest.mark.parametrize("kind", ["decimal32", "decimal64"])
def test_short_decimals_are_labels_too(kind):
    if not hasattr(pa, kind):
        pytest.skip(f"This pyarrow has no {kind}.")
    data = D[["x", "y"]].assign(v=np.arange(len(D)) % 5 / 2)
    short = pa.array(map(Decimal, data.v), getattr(pa, kind)(5, 1))
    table = pa.table({"x": data.x, "y": data.y, "v": short})
    for frame in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        for formula, options in [
            ("y ~ C(v)", {}), ("y ~ x | v", {}), ("y ~ x", {"cluster": "v"}),
            ("y ~ x", {"groups": "v"}),
        ]:  # fmt: skip
            found, plain = (fit_formula(formula, one, **options) for one in (frame, data))
            assert_allclose(found.stderr, plain.stderr)
            assert_allclose(found.predict(frame), plain.predict(data))
