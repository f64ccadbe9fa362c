"""Absorbed effects and instruments: the whole call from a frame, with clustered errors.

    python benchmarks/panels.py [a b c d e] [graphs] [one_factor] [instruments] [growth] [memory]

The peers are those that are installed, of pyfixest, within-py and R's fixest (through Rscript).
"""

import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import machine
import numpy as np
from panel_designs import DESIGNS, GRAPHS, make
from timing import TIMEOUT, goal, in_turns, marked, print_row, run_sections, shown, turn

import fast_ols

TARGET = 3
MEMORY_TARGET = 100

FIXEST = """
suppressMessages(library(fixest))
given <- commandArgs(trailingOnly = TRUE)
names <- strsplit(given[2], ",")[[1]]
values <- readBin(given[1], "double", file.size(given[1]) / 8)
data <- setNames(as.data.frame(matrix(values, ncol = length(names))), names)
for (name in grep("^f", names, value = TRUE)) data[[name]] <- as.integer(data[[name]])
setFixest_nthreads(as.integer(given[4]))
run <- function(rows) feols(as.formula(given[3]), rows, cluster = ~f0, notes = FALSE)
invisible(try(run(head(data, 5000)), silent = TRUE))
seconds <- system.time({fit <- run(data); errors <- se(fit)})[["elapsed"]]
cat(sprintf("%.17g", c(seconds, coef(fit)[1], errors[1])))
"""


def ours(frame, x, factors):
    absorb = frame[factors] if factors else None
    fit = fast_ols.fit(frame[x], frame["y"], absorb=absorb, cluster=frame["f0"])
    return fit.coef[0], fit.stderr[0]


def formula_of(x, factors):
    return f"y ~ {' + '.join(x)} | {' + '.join(factors)}"


def ours_by_formula(frame, x, factors):
    return fast_ols.fit_formula(formula_of(x, factors), frame, cluster="f0").stderr


def once(call, *arguments):
    with turn(), warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        result = call(*arguments)
        return time.perf_counter() - start, *result


def with_within(frame, x, factors):
    """A bare solver, with the rest in numpy. It gets ready-made codes, and drops no singletons."""
    import within

    codes = np.asfortranarray(frame[factors].to_numpy(np.uint32))
    columns = np.asfortranarray(frame[[*x, "y"]].to_numpy())

    def call():
        left = within.solve_batch(codes, columns).demeaned
        X, y = left[:, :-1], left[:, -1]
        bread = np.linalg.inv(X.T @ X)
        residuals = y - X @ (coef := bread @ (X.T @ y))
        sums = np.array([np.bincount(codes[:, 0], column * residuals) for column in X.T])
        return coef[0], np.sqrt((bread @ (sums @ sums.T) @ bread)[0, 0])

    return once(call)


def with_pyfixest(frame, x, factors):
    """The faster of its two ways of absorbing."""
    import pyfixest

    def call(demeaner):
        options = {"vcov": {"CRV1": "f0"}, "lean": True, "copy_data": False, "store_data": False}
        fit = pyfixest.feols(
            formula_of(x, factors), frame.copy(False), demeaner=demeaner, **options
        )
        return fit.coef().iloc[0], fit.se().iloc[0]

    # Alternating projections take minutes on the poorly connected designs, which have few columns.
    ways = [pyfixest.LsmrDemeaner(), *([pyfixest.MapDemeaner()] if len(x) > 2 else [])]
    return min(once(call, way) for way in ways)


def with_fixest(frame, x, factors):
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "fit.R"), Path(folder, "data")
        script.write_text(FIXEST)
        frame.to_numpy(float).T.tofile(data)
        threads = str(fast_ols.info()["threads"])
        command = ["Rscript", script, data, ",".join(frame), formula_of(x, factors), threads]
        return tuple(map(float, subprocess.check_output(command, timeout=TIMEOUT).split()))


def installed_peers():
    found = {
        "within-py": find_spec("within") and with_within,
        "pyfixest": find_spec("pyfixest") and with_pyfixest,
        "fixest": shutil.which("Rscript") and with_fixest,
    }
    return {name: peer for name, peer in found.items() if peer}


def compare(name, peers=None):
    problem = make(name)
    coef, stderr = ours(*problem)
    calls = {"fast_ols": partial(ours, *problem), "formula": partial(ours_by_formula, *problem)}
    own, times = in_turns(calls, rounds=2), {}
    for peer, call in installed_peers().items():
        if peers is None or peer in peers:
            times[peer], *theirs = call(*problem)
            # within-py's errors have no small-sample factor.
            np.testing.assert_allclose(theirs[0], coef, rtol=1e-4)
            np.testing.assert_allclose(theirs[1], stderr, rtol=0.3 if peer == "within-py" else 0.01)
    ratio = min(times.values(), default=np.nan) / max(own.values())
    cells = {who: shown(duration) for who, duration in (own | times).items()}
    target = goal(ratio, TARGET if name in DESIGNS else None)
    print_row({"design": name, **cells, "ratio": f"{ratio:.1f}×", "target": target}, 16)


def section_of(name):
    def section():
        compare(name)

    section.__name__ = name
    return section


def graphs():
    for name in GRAPHS:
        compare(name, peers=["within-py"])


def at_most(job, call, baseline, target, rounds=3):
    times = in_turns({"time": call, "baseline": baseline}, rounds)
    ratio = times["time"] / times["baseline"]
    cells = {name: shown(duration) for name, duration in times.items()}
    limit = marked(f"{target}×", ratio > target)
    print_row({"job": job, **cells, "ratio": f"{ratio:.2f}×", "at most": limit})


def one_factor():
    for name in "ade":
        frame, x, _ = make(name)
        for order, rows in {"": frame, ", shuffled": frame.sample(frac=1, random_state=0)}.items():
            calls = partial(ours, rows, x, ["f0"]), partial(ours, rows, x, [])
            at_most(f"one factor against none, design {name}{order}", *calls, target=2)


def instruments():
    rng = np.random.default_rng(0)
    for rows, width in ((2_000_000, 10), (200_000, 60)):
        columns = np.asfortranarray(rng.normal(size=(rows, width)))
        X, Z, E = columns[:, :-5], columns[:, -5:-2], columns[:, -2:]
        E += 0.5 * Z[:, :2]
        y = X.sum(axis=1) + E.sum(axis=1) + rng.normal(size=rows)
        at_most(
            f"classical IV against a fit, {rows:,} × {width}",
            lambda: fast_ols.fit_iv(X, y, E, Z).stderr,  # noqa: B023
            lambda: fast_ols.fit(columns, y).stderr,  # noqa: B023
            target=1.3,
        )


def growth():
    for name in [*DESIGNS, *GRAPHS]:
        calls = (partial(ours, *make(name, scale)) for scale in (2, 0.2))
        at_most(f"ten times the rows and levels, {name}", *calls, target=15, rounds=1)


def memory():
    """Linux only. A process of its own has no freed memory to use again."""
    subprocess.run([sys.executable, __file__, "--peak"], check=True, timeout=TIMEOUT)


def report_peak():
    frame, x, factors = make("a")
    ours(frame[:1000], x, factors)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = machine.megabytes("VmRSS")
    ours(frame, x, factors)
    extra = machine.megabytes("VmHWM") - before
    limit = marked(f"target under {MEMORY_TARGET}", extra >= MEMORY_TARGET)
    print(f"\nPeak extra memory on design a: {extra:.0f} MB ({limit})")


if __name__ == "__main__":
    if sys.argv[1:] == ["--peak"]:
        report_peak()
    else:
        run_sections(*map(section_of, DESIGNS), graphs, one_factor, instruments, growth, memory)
