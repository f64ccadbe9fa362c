"""Hunts for slow cases: every entry point beside its best peer, sorted by ratio.

    python benchmarks/sweep.py [SECTION ...] [--seed 0] [--count 60] [--job NAME ...]
                               [--least-cells 1e6] [--rounds 1]
    python benchmarks/sweep.py --case "n=1000 p=20 job=predict layout=F" ...

`random` draws --count cases. `real` reads the folder that FAST_OLS_DATA names. The other sections
are cliffs: strides tiles views integers missing dummies square underdetermined many_targets
extended wide_kinds sparse tall. By default, all run. Progress goes to stderr.
"""

import argparse
import os
import sys
import warnings
from dataclasses import replace
from itertools import product
from pathlib import Path

import jobs
import machine
import model_jobs
import numpy as np
import peers
from cases import FRAMES, Case
from timing import against_best, print_row

import fast_ols

JOBS = jobs.JOBS | model_jobs.JOBS
VIEWS = ("reversed", "alternate_rows", "alternate_columns", "alternate_rows_F", "sliced")
# X's most cells in a random case, lowered for jobs whose peers are slow.
MOST_CELLS = {"summary": 2e6, "formula": 2e6, "plot": 2e6, "estimator": 5e6, "rolling": 2e6}
USUAL_CELLS = 3e7
MOST_COLUMNS = {"formula": 30, "plot": 10, "summary": 200, "rolling": 12, "groups": 60, "batch": 60}


def sized(p, cells=10_000_000, **changes):
    return Case(cells // p, p, **changes)


CLIFFS = {
    "strides": [
        *(Case(2**24 // p + more, p, layout="F") for p in (8, 32, 128, 512) for more in (0, 40)),
        *(sized(p) for p in (16, 32, 64, 128, 256, 512, 1024)),
        *(Case(2**19, 32, job="predict", layout=order) for order in "CF"),
    ],
    "tiles": [sized(p) for p in (*range(1, 10), 12, 15, 17, 23, 25, 31, 33, 65, 129, 319, 321)],
    "views": [sized(p, layout=view) for view in (*VIEWS, "swapped") for p in (2, 20, 200)],
    "integers": [
        sized(p, dtype=dtype, layout=order)
        for dtype in ("int64", "int32", "int8", "bool", "float16")
        for p, order in [(2, "C"), (20, "C"), (20, "F"), (200, "C")]
    ],
    "missing": [
        sized(p, cells, kind="holes", layout=layout)
        for p, cells in [(1, 10**7), (5, 10**3), (5, 10**7), (20, 10**7), (200, 10**7)]
        for layout in ("C", "pandas")
    ],
    "dummies": [
        *(sized(p, kind=kind) for kind in ("dummies", "one_hot") for p in (10, 100, 400, 1000)),
        *(Case(20_000, 2, "formula", layout="pandas", levels=levels) for levels in (50, 500)),
    ],
    "square": [
        Case(round(p * times) + 2, p) for p in (10, 30, 100, 300, 1000) for times in (1, 1.2, 2, 5)
    ],
    "underdetermined": [
        *(Case(n, p) for n, p in [(10, 30), (50, 200), (290, 300), (300, 1000), (1000, 3000)]),
        *(Case(n, 10**7 // n, layout=order) for n in (5, 20, 200) for order in "CF"),
        Case(200, 50_000, ridge=1.0),
        Case(200, 50_000, dtype="float32"),
        Case(200, 50_000, intercept=False),
    ],
    "many_targets": [
        Case(n, p, job, k)
        for n, p, k in [
            *((10**6, 3, 2), (10**6, 3, 10), (10**5, 20, 20), (10**4, 20, 1000)),
            *((100, 5, 10**5), (10**4, 300, 300), (1000, 300, 10**4)),
        ]
        for job in ("fit", "predict")
    ],
    "extended": [
        *(sized(p, precision="extended") for p in (2, 100, 400, 1000)),
        *(sized(p, kind=kind) for kind in ("ill", "dependent") for p in (100, 400, 1000)),
        *(Case(2 * p, p, kind="ill") for p in (30, 100, 500)),
    ],
    "wide_kinds": [
        sized(p, kind=kind, **changes)
        for kind, p in product(("correlated", "trending", "noise_free"), (100, 500))
        for changes in ({}, {"precision": "mixed"}, {"dtype": "float32"})
    ],
    "sparse": [
        Case(n, p, "estimator", layout="sparse", kind="dummies", ridge=1.0)
        for n, p in [(200_000, 50), (20_000, 500)]
    ],
    "tall": [
        Case(100_000_000, 1),
        Case(100_000_000, 1, dtype="float32"),
        Case(100_000_000, 2, dtype="int8"),
        Case(100_000_000, 1, "predict"),
    ],
}


def random_case(rng, job, least_cells):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def between(low, high):
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    p = between(1, MOST_COLUMNS.get(job, 600)) + 3 * (job == "instruments")
    most_cells = max(least_cells, MOST_CELLS.get(job, USUAL_CELLS))
    n = between(max(10, 3 * p, least_cells / p), most_cells / p)
    dtype = pick(*["float64"] * 5, "float32", "float32", "int64", "int16")
    layout = pick("C", "C", "C", "F", "F", "pandas", pick(*FRAMES), pick(*VIEWS))
    case = Case(n, p, job, dtype=dtype, layout=layout)
    if job in ("fit", "stderr", "estimator"):
        case = replace(case, weighted=rng.random() < 0.25, intercept=rng.random() < 0.8)
        if dtype == "float64":
            holes = "plain" if job == "estimator" else "holes"
            hard = pick("ill", "dependent") if job == "fit" and p > 2 else "plain"
            kind = pick("plain", "plain", "offset", "correlated", "noise_free", holes, hard)
            case = replace(case, kind=kind)
    if job in ("fit", "predict", "residuals", "estimator") and rng.random() < 0.2:
        case = replace(case, k=between(2, max(2, min(200, USUAL_CELLS / n))))
    if job in ("fit", "estimator") and rng.random() < 0.25:
        case = replace(case, ridge=1.0)
    if job == "stderr":
        errors = [{"cov": f"HC{kind}"} for kind in range(4)]
        errors += [{"cov": "HAC", "lags": between(1, 8)}, {"clusters": between(3, n // 3)}]
        case = replace(case, **pick({}, {}, *errors))
    if job in ("accumulator", "stream", "partial_fit"):
        case = replace(case, batch=between(max(2 * p, n // 300), n))
    if job in ("formula", "stream"):
        case = replace(case, layout=pick(*FRAMES))
    if job == "formula":
        case = replace(case, levels=pick(0, between(2, min(30, n // 4))))
    if job in ("category", "absorb"):
        case = replace(case, levels=between(2, min(n // 4, 500 if job == "category" else n)))
    if job == "groups":
        case = replace(case, levels=between(1, n // (2 * p + 2)))
    if job in ("batch", "rolling"):
        case = replace(case, batch=between(min(2 * p + 2, n // 2), n // 2))
    return case


def random_cases(seed, count, names, least_cells):
    rng = np.random.default_rng(seed)
    names = names or [*JOBS, "fit", "fit", "fit", "stderr", "stderr"]
    return [random_case(rng, names[index % len(names)], least_cells) for index in range(count)]


def real_files():
    """Each file's formula, and a fit on its numeric columns."""
    if not (folder := os.environ.get("FAST_OLS_DATA")):
        print("The real files are skipped: FAST_OLS_DATA is not set.", file=sys.stderr)
        return
    import pandas as pd
    from formulas import REAL_FORMULAS

    for name, text in REAL_FORMULAS.items():
        frame = pd.read_csv(Path(folder) / "real" / f"{name}.csv")
        yield f"{name}: {text}", *jobs.formula_on(text, frame, frame)
        X = frame.select_dtypes("number").dropna()
        y = X.pop(text.split()[0].removeprefix("np.log(").removesuffix(")"))
        solve = peers.lstsq if fast_ols.fit(X, y).dependent else peers.normal_equations
        for form, table in {"frame": X, "array": X.to_numpy(float)}.items():
            target = y if form == "frame" else y.to_numpy(float)
            yield f"{name}: numbers, as {form}", *_fit_table(table, target, solve)


def _fit_table(X, y, solve):
    rival = {solve.__name__: lambda: solve(jobs.as_floats(X), jobs.as_floats(y))}
    return lambda: fast_ols.fit(X, y).coef, rival


def measure(name, ours, rivals, rounds, case=None):
    ratio, duration, cells = against_best(ours, rivals, rounds)
    print(f"{ratio:6.2f}× {name}", file=sys.stderr, flush=True)
    limits = machine.shares(case, duration) if case and case.job == "fit" else {}
    return ratio, {"case": name, **cells, "bandwidth": "", "FMA peak": "", **limits}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--job", nargs="+", choices=JOBS, help="draw only these jobs")
    parser.add_argument("--least-cells", type=float, default=0, help="draw no smaller X")
    parser.add_argument("--case", nargs="+", type=Case.parse, default=[], help="as a row names it")
    parser.add_argument("--rounds", type=int, default=1, help="turns that each rival takes")
    arguments = parser.parse_args()
    drawn = random_cases(arguments.seed, arguments.count, arguments.job, arguments.least_cells)
    sections = {"random": drawn, "real": [], **CLIFFS}
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no section is named {unknown.pop()}")
    chosen = arguments.sections or ([] if arguments.case else sections)
    warnings.simplefilter("ignore")

    print(machine.describe())
    cases = arguments.case + [case for name in chosen for case in sections[name]]
    rows = [measure(str(case), *JOBS[case.job](case), arguments.rounds, case) for case in cases]
    if "real" in chosen:
        rows += [measure(*rivals, arguments.rounds) for rivals in real_files()]
    for _, cells in sorted(rows, key=lambda row: row[0]):
        print_row(cells, max(len(cells["case"]) for _, cells in rows))


if __name__ == "__main__":
    main()
