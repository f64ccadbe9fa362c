"""Categorical and sparse columns, against tabmat and scipy.sparse.

python benchmarks/categories.py [frames] [sparse] [robust] [others] [memory]
"""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import scipy.linalg
import scipy.sparse
from timing import print_row, print_title, race, run_sections

import fast_ols

# Rows, levels, and the ratio to tabmat that is wanted.
DESIGNS = [(1_000_000, (50, 12, 7), 4), (1_000_000, (500, 50, 12), 3), (500_000, (2000, 50), 2)]
CLUSTERS = 10_000


def make(rows, levels, numbers=10, skew=0.0):
    rng = np.random.default_rng(rows)
    frame = pd.DataFrame({f"x{j}": 10 * j + rng.normal(size=rows) for j in range(numbers)})
    y = frame.sum(axis=1).to_numpy() + rng.normal(size=rows)
    for j, count in enumerate(levels):
        shares = np.arange(1, count + 1) ** -skew
        codes = rng.choice(count, rows, p=shares / shares.sum())
        frame[f"g{j}"] = pd.Categorical.from_codes(codes, [f"l{i:05}" for i in range(count)])
        y = y + rng.normal(size=count)[codes]
    return frame, y, f"{rows:,} × {numbers}; {', '.join(f'{count:,}' for count in levels)}"


def to_csr(frame, first_level=1):
    parts = [scipy.sparse.csr_array(frame.select_dtypes("number").to_numpy())]
    for name in frame.select_dtypes("category"):
        codes, rows = (
            frame[name].cat.codes.to_numpy(np.int32),
            np.arange(len(frame) + 1, dtype=np.int32),
        )
        parts.append(scipy.sparse.csr_array((np.ones(len(codes)), codes, rows))[:, first_level:])
    return scipy.sparse.hstack(parts, format="csr")


def with_ones(X):
    return scipy.sparse.hstack([scipy.sparse.csr_array(np.ones((X.shape[0], 1))), X], format="csr")


def by_tabmat(frame, y):
    import tabmat

    X = tabmat.from_df(frame, drop_first=True)
    factor = scipy.linalg.cho_factor(X.sandwich(np.ones(len(y))))
    return scipy.linalg.cho_solve(factor, X.transpose_matvec(y))


def by_scipy(X, y):
    factor = scipy.linalg.cho_factor((X.T @ X).toarray())
    return factor, scipy.linalg.cho_solve(factor, X.T @ y)


def sandwich_by_scipy(X, y, labels):
    factor, coef = by_scipy(X, y)
    residuals, rows = y - X @ coef, np.arange(len(y))
    scores = scipy.sparse.csr_array((residuals, (rows if labels is None else labels, rows))) @ X
    bread = scipy.linalg.cho_solve(factor, np.eye(len(coef)))
    return np.sqrt(((bread @ (scores.T @ scores).toarray()) * bread).sum(axis=1))


def frames():
    print_title("Frames with categorical columns")
    for rows, levels, target in DESIGNS:
        frame, y, name = make(rows, levels)
        peers = {"tabmat": lambda f=frame, y=y: by_tabmat(f, y)}
        data = frame.assign(y=y)
        for form, call in {
            "pandas": lambda f=frame, y=y: fast_ols.fit(f, y),
            "polars": lambda f=pl.from_pandas(frame), y=y: fast_ols.fit(f, y),  # noqa: B008
            "formula": lambda d=data: fast_ols.fit_formula("y ~ .", d),
        }.items():
            race(f"{name}, {form}", call, peers, target, rounds=2)


def sparse():
    print_title("The same as compressed rows")
    for rows, levels, _ in DESIGNS:
        frame, y, name = make(rows, levels)
        X, full = to_csr(frame), to_csr(frame, 0)
        reduced = lambda X=X, y=y: fast_ols.fit(X, y)  # noqa: E731
        race(name, reduced, {"scipy": lambda X=X, y=y: by_scipy(X, y)}, 2, rounds=1)
        with warnings.catch_warnings(action="ignore", category=fast_ols.RankWarning):
            every = lambda X=full, y=y: fast_ols.fit(X, y)  # noqa: E731
            race(f"{name}, every level", every, {"without bases": reduced}, 0.5, rounds=1)


def robust():
    print_title("Robust errors")
    for rows, levels, _ in [*DESIGNS, (20_000, (2000,), 0)]:
        frame, y, name = make(rows, levels)
        X = with_ones(to_csr(frame))
        random = np.random.default_rng(0).integers(min(CLUSTERS, rows // 50), size=rows)
        own = frame.g0.cat.codes.to_numpy()
        for kind, labels in {"HC1": None, "clustered": random, "by the first factor": own}.items():
            options = {"cov": "HC1"} if labels is None else {"cluster": labels}
            ours = lambda f=frame, y=y, o=options: fast_ols.fit(f, y, **o).stderr  # noqa: E731
            peer = lambda X=X, y=y, g=labels: sandwich_by_scipy(X, y, g)  # noqa: E731
            race(f"{name}, {kind}", ours, {"scipy": peer}, 1.5, rounds=1)


def others():
    print_title("Other shapes")
    for shape in [
        (777_777, (300, 41), 3, 1.2),
        (3_000_000, (9,), 1, 2.0),
        (200_000, (800, 3), 37, 1.0),
        (3000, (20, 5), 4, 0.0),
        (300_000, (6000,), 5, 0.0),
    ]:
        frame, y, name = make(*shape)
        ours = lambda f=frame, y=y: fast_ols.fit(f, y)  # noqa: E731
        race(
            f"{name}, skew {shape[3]}",
            ours,
            {"tabmat": lambda f=frame, y=y: by_tabmat(f, y)},
            rounds=1,
        )


def _peak_of(design):
    """How far one fit raises the peak resident memory. Linux only."""

    def megabytes(field):
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1e3

    frame, y, _ = make(*DESIGNS[design][:2])
    with open("/proc/self/clear_refs", "w") as peak:
        peak.write("5")
    before = megabytes("VmRSS")
    fast_ols.fit(frame, y)
    print(f"{megabytes('VmHWM') - before:.1f} MB")


def memory():
    print_title("Peak extra memory")
    for design, (rows, levels, _) in enumerate(DESIGNS):
        command = [sys.executable, __file__, "--peak", str(design)]
        peak = subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=120
        ).stdout
        print_row({"job": f"{rows:,} × 10; {levels}", "peak": peak.strip()})


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peak"]:
        _peak_of(int(sys.argv[2]))
    else:
        run_sections(frames, sparse, robust, others, memory)
