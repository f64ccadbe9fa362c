"""The speed and memory targets of `fit`, each beside its measured figure.

    python benchmarks/targets.py [SECTION ...]

Sections: grid small hard wide correlated thousands square ill mixed float32 many_targets
narrower dependent threads rows memory. By default, all. To time the AVX2 kernel against its like:

    FAST_OLS_KERNEL=avx2 OPENBLAS_CORETYPE=Haswell python benchmarks/targets.py correlated
"""

import argparse
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import machine
from cases import Case
from jobs import rivals_for
from timing import TIMEOUT, against_best, goal, in_turns, marked, print_row, print_title, shown

import fast_ols

GRID = {1: 0.9, 2: 0.9, 3: 0.9, 4: 2.5, 10: 2.5, 20: 2.5, 50: 2.5, 100: 1.6, 300: 1.25, 1000: 1.0}
MEMORY_TARGET = 16  # MB
GROWTH_TARGET = 11


def large(p, **changes):
    """X takes about 240 MB as float64, and so is read from memory, not from a cache."""
    return Case(round(30_000 / p) * 1000, p, **changes)


def both_orders(targets, **changes):
    return {
        large(p, layout=order, **changes): target for p, target in targets.items() for order in "CF"
    }


# Each case's least ratio to its peer.
TARGETS = {
    "grid": both_orders(GRID),
    "small": {
        Case(n, p, layout=order): target
        for n, p, target in [(100, 3, 1.5), (10_000, 20, 2.5)]
        for order in "CF"
    },
    "hard": {
        Case(2_000_000, 20, layout=order, **changes): target
        for changes, target in [
            ({"kind": "noise_free"}, 0.9 * GRID[20]),
            ({"kind": "ill"}, 12),
            ({"kind": "dependent"}, 12),
            ({"weighted": True}, 4),
        ]
        for order in "CF"
    },
    "wide": both_orders({130: 1.7, 400: 1.3, 1100: 1.15}),
    "correlated": both_orders({135: 3, 400: 1.9, 1000: 1.65}, kind="neighbours"),
    "thousands": {
        Case(11_000, 3700, job=job, kind="neighbours", layout=order): target
        for job, target, order in [("fit", 1.3, "C"), ("fit", 1.3, "F"), ("stderr", 1.2, "C")]
    },
    "square": {
        Case(n, p, kind="neighbours", layout=order): target
        for n, p, target in [(1400, 700, 1.1), (700, 2100, 1.1), (502, 500, 0.4)]
        for order in "CF"
    },
    "ill": {
        large(1000, kind=kind, layout=order): 2.5
        for kind, order in [("close_neighbours", "C"), ("poor", "C"), ("ill", "C"), ("ill", "F")]
    },
    "mixed": both_orders(dict.fromkeys([100, 130, 400, 1100], 1.7), precision="mixed"),
    "float32": both_orders(
        {4: 2, 10: 2, 20: 2, 50: 2, 100: 1, 400: 1.4, 1100: 1.4}, dtype="float32"
    ),
    "many_targets": {Case(2000, 20, k=50_000, layout=order): 1.5 for order in "CF"},
}


def label(case):
    changes = case.changes()
    n, p, layout = changes.pop("n"), changes.pop("p"), changes.pop("layout", "C")
    details = [
        f"{value:,} targets" if name == "k" else name if value is True else value.replace("_", "-")
        for name, value in changes.items()
    ]
    return ", ".join([f"{n:,} × {p}", layout, *details])


def ratios(targets):
    for case, target in targets.items():
        ratio, duration, cells = against_best(*rivals_for(case), rounds=2)
        limits = machine.shares(case, duration)
        print_row({"case": label(case), **cells, "target": goal(ratio, target), **limits})


def against_ourselves(name, usual, others, most):
    """Each of the other calls may take `most` times as long as the usual one."""
    times = in_turns({"usual": usual, **others}, rounds=2)
    for other in others:
        ratio = times[other] / times["usual"]
        cells = {"time": shown(times[other]), "usual": shown(times["usual"])}
        limit = {"ratio": f"{ratio:.2f}×", "at most": marked(f"{most}×", ratio > most)}
        print_row({"case": f"{name}, {other}", **cells, **limit})


def narrower():
    """Float32 products must not be tried where they would fail."""
    for case in (large(p, kind=kind) for p in (400, 1000) for kind in ("neighbours", "correlated")):
        X, y, *_ = case.data()
        others = {
            "float32": partial(fast_ols.fit, X.astype("f4"), y),
            "mixed": partial(fast_ols.fit, X, y, precision="mixed"),
        }
        against_ourselves(label(case), partial(fast_ols.fit, X, y), others, 1.05)


def dependent():
    for n, p in [(75_000, 400), (30_000, 1000), (8000, 2500)]:
        case = Case(n, p, kind="neighbours")
        X, y, *_ = case.data()
        with_sum = X.copy()
        with_sum[:, p // 2] = X[:, 0] + X[:, 7]
        others = {"one dependent": partial(fast_ols.fit, with_sum, y)}
        against_ourselves(label(case), partial(fast_ols.fit, X, y), others, 2)


def threads():
    for case in [Case(10_000, 20), *map(large, [1, 4, 20, 100, 300, 1000]), large(20, kind="ill")]:
        fit = partial(fast_ols.fit, *case.data()[:2])
        one, two = in_turns({count: partial(fit, threads=count) for count in (1, 2)}, 2).values()
        times = {"one thread": shown(one), "two threads": shown(two)}
        print_row({"case": label(case), **times, "gain": f"{one / two:.2f}×"})


def rows():
    for n, p in [(100_000_000, 1), (10_000_000, 20), (1_000_000, 200)]:
        X, y, *_ = Case(n, p).data()
        counts = [n // 1000, n // 100, n // 10, n]
        times = in_turns({m: partial(fast_ols.fit, X[:m], y[:m]) for m in counts}, rounds=2)
        for count in counts[1:]:
            growth = times[count] / times[count // 10]
            print_row(
                {
                    "case": label(Case(count, p)),
                    "time": shown(times[count]),
                    "a tenth of the rows": shown(times[count // 10]),
                    "growth": f"{growth:.1f}×",
                    "at most": marked(f"{GROWTH_TARGET}×", growth > GROWTH_TARGET),
                }
            )


def report_memory(text):
    """Runs in a process of its own, so that no earlier fit has left memory to reuse."""
    ours, _ = rivals_for(Case.parse(text))
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = machine.megabytes("VmRSS")
    ours()
    print(machine.megabytes("VmHWM") - before)


def memory():
    if sys.platform != "linux":
        print("Skipped: the peak is read from Linux's /proc.")
        return
    variants = [{}, {"layout": "F"}, {"kind": "ill"}, {"kind": "holes"}, {"dtype": "int8"}]
    cases = [large(1), large(20), *(large(100, **changes) for changes in variants)]
    for case in [*cases, Case(3_000_000, 100), large(300), large(1000)]:
        command = [sys.executable, __file__, "--memory-of", str(case)]
        extra = float(subprocess.check_output(command, timeout=TIMEOUT))
        target = marked(f"{MEMORY_TARGET} MB", extra >= MEMORY_TARGET) if case.p <= 100 else ""
        print_row({"case": label(case), "peak extra memory": f"{extra:.1f} MB", "under": target})


def main():
    sections = {name: partial(ratios, targets) for name, targets in TARGETS.items()}
    sections |= {
        section.__name__: section for section in (narrower, dependent, threads, rows, memory)
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--memory-of", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fast_ols.RankWarning)
    if arguments.memory_of:
        report_memory(arguments.memory_of)
        return
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no section is named {unknown.pop()}")
    print(machine.describe())
    for name in arguments.sections or sections:
        print_title(name)
        sections[name]()


if __name__ == "__main__":
    main()
