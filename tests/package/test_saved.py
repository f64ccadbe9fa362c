"""Saved and pickled state: files of every version, atomic saves, and files that are refused."""

import io
import json
import os
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import saved_cases as cases
from pieces import assert_same_fit, hard_problem
from saved_cases import AWKWARD, DATA, FITS, FOLDER, MANY, PICKLED, X, Y

import fast_ols
from fast_ols import Accumulator, _saved

every_version = pytest.mark.parametrize("version", range(1, _saved.VERSION + 1))
since_version_2 = pytest.mark.parametrize("version", range(2, _saved.VERSION + 1))
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def unpickled(name, version):
    if name == "fits_groups" and version > 1:
        pytest.importorskip("pyarrow", reason="its keys were pandas' Arrow-backed text")
    return pickle.loads((FOLDER / f"version{version}" / f"{name}.pickle").read_bytes())


@pytest.fixture
def path(tmp_path):
    cases.accumulator().save(tmp_path / "total")
    return tmp_path / "total"


def rewrite(path, header=(), **arrays):
    with np.load(path) as archive:
        members = dict(archive) | arrays
    members["header"] = json.dumps(json.loads(members["header"].item()) | dict(header))
    with path.open("wb") as file:
        np.savez(file, **{name: value for name, value in members.items() if value is not None})


def assert_same_results(ours, expected, tolerance=1e-9, but=()):
    """Every public attribute, or its refusal."""
    for name in (
        name for name in dir(fast_ols.Fit) if not name.startswith("_") and name not in but
    ):
        try:
            value = getattr(expected, name)
        except ValueError:
            with pytest.raises(ValueError, match=r"\w"):
                getattr(ours, name)
            continue
        if name == "effects":
            assert list(ours.effects) == list(value)
            for kept, fresh in zip(ours.effects.values(), value.values(), strict=True):
                np.testing.assert_array_equal(kept.levels, fresh.levels)
                np.testing.assert_allclose(kept.values, fresh.values, tolerance)
        elif np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(getattr(ours, name), value, tolerance, 1e-12, err_msg=name)
        elif not callable(value):
            assert getattr(ours, name) == value, name


@every_version
@pytest.mark.parametrize("name", FITS)
def test_a_kept_fit_opens_whole(version, name):
    make, rows = FITS[name]
    kept, fresh = unpickled(f"fit_{name}", version), make()
    # Version 1 computed a formula's float32 columns in float32, and its fits still do.
    tolerance = 1e-5 if (version, name) == (1, "formula") else 1e-9
    # With fewer rows than columns, it saved another condition number.
    assert_same_results(kept, fresh, tolerance, ["condition"] * ((version, name) == (1, "wide")))
    np.testing.assert_allclose(kept.predict(rows), fresh.predict(rows), tolerance, 1e-12)
    if name not in ("ridge", "wide"):
        np.testing.assert_allclose(kept.interval(rows), fresh.interval(rows), tolerance, 1e-12)
    # Nor did it save the names of the cluster variables.
    if name not in ("ridge", "wide") and (version, name) != (1, "clustered"):
        assert str(kept.summary()) == str(fresh.summary())


@since_version_2
@pytest.mark.parametrize("name", cases.FITS_SINCE_2)
def test_a_kept_fit_of_a_newer_kind_opens_whole(version, name):
    make, rows = cases.FITS_SINCE_2[name]
    kept, fresh = unpickled(f"fit_{name}", version), make()
    assert_same_results(kept, fresh)
    np.testing.assert_allclose(kept.predict(rows), fresh.predict(rows), 1e-9)
    assert str(kept.summary()) == str(fresh.summary())


@since_version_2
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("path", lambda path: [*path.cv_error, *path.coef.flat, *path.best.predict(X)]),
        ("fits_formula", lambda fits: fits.predict(DATA)),
        (
            "accumulator_categories",
            lambda total: total.update(cases.CODED[["a", "firm"]][:9], Y[:9]).fit().coef,
        ),
        ("estimator_cv", lambda model: [model.alpha_, *model.predict(X)]),
    ],
)
def test_other_kept_objects_open_whole(version, name, numbers):
    np.testing.assert_allclose(numbers(unpickled(name, version)), numbers(PICKLED[name]()), 1e-9)


def test_version_1_opens_in_an_interpreter_that_has_imported_nothing(run_python):
    code = """
        import os, pathlib, pickle
        for path in sorted(pathlib.Path(os.environ["SAVED"]).glob("[af]*.pickle")):
            print(type(pickle.loads(path.read_bytes())).__name__)
    """
    printed = run_python(code, SAVED=str(FOLDER / "version1")).split()
    assert printed == ["Accumulator"] + ["Fit"] * len(FITS) + ["Fits"] * len(MANY)


@pytest.mark.parametrize("name", PICKLED)
def test_a_pickle_names_only_public_classes(name):
    named = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    Listing(io.BytesIO(pickle.dumps(PICKLED[name]()))).load()
    ours = {module for module in named if module.startswith("fast_ols")}
    assert ours
    assert ours <= {"fast_ols", "fast_ols.sklearn"}


@every_version
@pytest.mark.parametrize("name", MANY)
def test_kept_fits_open_whole(version, name):
    kept, fresh = unpickled(f"fits_{name}", version), MANY[name]()
    pd.testing.assert_frame_equal(kept.to_frame(), fresh.to_frame(), rtol=1e-8, atol=1e-12)
    np.testing.assert_allclose(kept.adj_r2, fresh.adj_r2)
    if name == "groups":
        np.testing.assert_allclose(kept.predict(X, DATA.firm), fresh.predict(X, DATA.firm), 1e-9)


@every_version
@pytest.mark.parametrize("form", ["file", "pickle"])
def test_a_kept_accumulator_opens_whole_and_takes_more_rows(version, form):
    path = FOLDER / f"version{version}" / "accumulator.npz"
    kept = Accumulator.load(path) if form == "file" else unpickled("accumulator", version)
    assert kept.__getstate__()["options"] == cases.accumulator().__getstate__()["options"]
    options = {"weight_type": "frequency", "missing": "drop"}
    assert_same_results(kept.fit(), fast_ols.fit(AWKWARD, Y, weights=DATA.w, **options))
    kept.update(AWKWARD.iloc[:, ::-1], Y)
    expected = fast_ols.fit(AWKWARD, Y, weights=DATA.w + 1, **options)
    np.testing.assert_allclose(kept.fit().coef, expected.coef, rtol=1e-9)
    np.testing.assert_allclose(kept.fit().stderr, expected.stderr, rtol=1e-9)


@every_version
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_kept_estimator_takes_more_rows(version):
    kept, fresh = unpickled("estimator", version), cases.estimator()
    np.testing.assert_allclose(kept.predict(X), fresh.predict(X))
    np.testing.assert_allclose(kept.partial_fit(X, -Y).coef_, 0, atol=1e-9)


def outline(state):
    """Every key and shape, at any depth."""
    if isinstance(state, dict):
        return {key: outline(value) for key, value in state.items()}
    if isinstance(state, list | tuple):
        return [outline(value) for value in state]
    return np.shape(state) if isinstance(state, np.ndarray) else type(state)


@pytest.mark.parametrize("name", [name for name in PICKLED if "estimator" not in name])
def test_the_format_changes_only_with_its_version(name, monkeypatch):
    fresh, states = PICKLED[name](), []
    monkeypatch.setattr(type(fresh), "__setstate__", lambda _, state: states.append(state))
    unpickled(name, _saved.VERSION)
    assert outline(states[0]) == outline(fresh.__getstate__())


@pytest.mark.parametrize("kind", ["collinear", "offset", "units"])
def test_saving_and_pickling_keep_every_bit(rng, tmp_path, kind):
    X, y = hard_problem(kind, rng)
    total = Accumulator(threads=np.int64(2)).update(X[:1000], y[:1000])
    total.save(tmp_path / "no suffix")
    copies = Accumulator.load(tmp_path / "no suffix"), pickle.loads(pickle.dumps(total))
    expected = total.update(X[1000:], y[1000:]).__getstate__()
    for copy in copies:
        np.testing.assert_equal(copy.update(X[1000:], y[1000:]).__getstate__(), expected)


def test_an_empty_accumulator_keeps_its_options(path):
    Accumulator(missing="drop").save(path)
    loaded = Accumulator.load(path).update(AWKWARD, Y)
    assert_same_fit(
        loaded.fit(columns=["a"]),
        fast_ols.fit(AWKWARD[["a"]].where(DATA.gappy.notna()), Y, missing="drop"),
    )


@pytest.mark.parametrize(
    "step", [(np, "savez"), (os, "fsync"), (os, "replace")], ids=lambda s: s[1]
)
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_save_that_fails_leaves_the_old_file_and_nothing_else(path, monkeypatch, step, error):
    def fail(*args, **kwargs):
        raise error

    before = path.read_bytes()
    monkeypatch.setattr(*step, fail)
    with pytest.raises(error):
        Accumulator().update(X, Y).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@posix_only
def test_a_process_that_dies_or_runs_out_of_space_leaves_the_old_file(path, run_python):
    before = path.read_bytes()
    code = """
        import os, resource, numpy as np, fast_ols
        total = fast_ols.Accumulator().update(np.eye(50), np.ones(50))
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        try:
            total.save(os.environ["SAVED"])
        except OSError as error:
            print(error.strerror, flush=True)
        np.savez = lambda file, **_: (file.write(b"half"), file.flush(), os._exit(0))
        total.save(os.environ["SAVED"])
    """
    assert run_python(code, SAVED=str(path)) == "File too large"
    assert path.read_bytes() == before


@posix_only
def test_a_save_keeps_links_and_permissions(path):
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    Accumulator().update(X[:7], Y[:7]).save(link)
    assert Accumulator.load(path).n_rows == 7
    assert path.stat().st_mode & 0o777 == 0o600


def test_errors_name_the_path_that_was_given(tmp_path):
    for call in (Accumulator().save, Accumulator.load):
        with pytest.raises(FileNotFoundError, match=r"absent\W+total"):
            call(tmp_path / "absent" / "total")


def test_a_truncated_file_is_named(path):
    whole = path.read_bytes()
    for size in [*range(8), *range(8, len(whole), 37), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="total' is truncated or damaged"):
            Accumulator.load(path)


def test_a_changed_byte_is_refused_or_harmless(path):
    whole, expected = path.read_bytes(), Accumulator.load(path).__getstate__()
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            loaded = Accumulator.load(path)
        except ValueError:
            continue
        np.testing.assert_equal(loaded.__getstate__(), expected)


@pytest.mark.parametrize(
    "change",
    [
        {"products": None},
        {"products": np.zeros((2, 2, 2))},
        {"features": 10**9},
        {"header": {"layout": {"names": ["a"], "target_names": None, "vector_target": False}}},
        {"header": {"options": {"missing": "ignore"}}},
    ],
)
def test_parts_that_do_not_fit_together_are_named(path, change):
    rewrite(path, **change)
    with pytest.raises(ValueError, match="damaged"):
        Accumulator.load(path)


class Trap:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return os.mkdir, (str(self.marker),)


@pytest.mark.parametrize(
    "write",
    [
        lambda path, trap: path.write_text("a,b\n1,2\n"),
        lambda path, trap: path.write_bytes(pickle.dumps(trap)),
        lambda path, trap: np.savez(path, products=np.eye(2)),
        lambda path, trap: np.savez(path, header='{"format": "other", "version": 1}'),
        lambda path, trap: np.savez(path, header='{"format": "fast_ols.Accumulator"}'),
        lambda path, trap: np.savez(path, header=np.array(trap, dtype=object)),
    ],
)
def test_a_foreign_file_is_named_and_none_of_it_runs(tmp_path, write):
    write(tmp_path / "other.npz", Trap(tmp_path / "ran"))
    with pytest.raises(ValueError, match=r"other\.npz' is not a saved Accumulator"):
        Accumulator.load(tmp_path / "other.npz")
    assert not (tmp_path / "ran").exists()


def test_an_array_of_objects_is_not_unpickled(path):
    rewrite(path, centre=np.array([Trap(path.with_name("ran"))]))
    with pytest.raises(ValueError, match="damaged"):
        Accumulator.load(path)
    assert not path.with_name("ran").exists()


def test_a_newer_file_is_named(path):
    rewrite(path, {"version": _saved.VERSION + 1, "options": None}, products=None)
    with pytest.raises(ValueError, match="total' is from a newer fast_ols"):
        Accumulator.load(path)


@pytest.mark.parametrize("name", ["accumulator", "fit_plain", "totals"])
def test_a_newer_pickle_is_named(monkeypatch, name):
    value = cases.estimator()._totals if name == "totals" else PICKLED[name]()
    with monkeypatch.context() as patch:
        patch.setattr(_saved, "VERSION", _saved.VERSION + 1)
        newer = pickle.dumps(value)
    with pytest.raises(ValueError, match="from a newer fast_ols"):
        pickle.loads(newer)
