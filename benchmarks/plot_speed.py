"""Prints the table and draws the chart of a run of test_speed.py.

python benchmarks/plot_speed.py speed.json [MORE.json ...] [--plot docs/speed.png]
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt
from cases import Case
from targets import TARGETS
from timing import print_row, shown

CHARTED_COLUMNS = (4, 50, 1000)
NAMES = {"normal_equations": "numpy, normal equations", "lstsq": "numpy, lstsq"}


def read(paths):
    """{(n, p): {library: seconds}}, in whichever of C and F order suits each library."""
    times = defaultdict(dict)
    for path in paths:
        for run in json.loads(path.read_text())["benchmarks"]:
            case, library = Case.parse(run["extra_info"]["case"]), run["extra_info"]["library"]
            row, duration = times[case.n, case.p], run["stats"]["min"]
            row[library] = min(duration, row.get(library, duration))
    return times


def print_table(times):
    for (n, p), row in times.items():
        best_peer = min(duration for name, duration in row.items() if name != "fast_ols")
        cells = {name: shown(duration) for name, duration in row.items()}
        ratio = f"{best_peer / row['fast_ols']:.2f}×"
        print_row({"n × p": f"{n:,} × {p}", **cells, "ratio to the best": ratio}, 16)


def draw(times, path):
    shapes = sorted({(c.p, c.n) for c in TARGETS["grid"] if c.p in CHARTED_COLUMNS})
    rows = {f"{n:,} × {p}": times[n, p] for p, n in shapes if (n, p) in times}
    first = next(iter(rows.values()))
    order = sorted(
        first, key=lambda name: sum(row[name] / row["fast_ols"] for row in rows.values())
    )
    figure, panels = plt.subplots(1, len(rows), figsize=(8, 2.7), sharey=True, layout="constrained")
    for axes, (title, row) in zip(panels, rows.items(), strict=True):
        lengths = [1000 * row[name] for name in order]
        colours = ["#0072b2" if name == "fast_ols" else "0.7" for name in order]
        bars = axes.barh([NAMES.get(name, name) for name in order], lengths, color=colours)
        axes.bar_label(bars, [f"{length:,.0f}" for length in lengths], padding=3, fontsize=9)
        axes.set(xlim=(0, 1.3 * max(lengths)), xticks=[])
        axes.set_title(title, loc="left", fontsize=10)
        axes.tick_params(length=0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.suptitle("Milliseconds to fit n rows × p columns of float64", fontsize=11)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("--plot", type=Path, help="where to save the chart")
    arguments = parser.parse_args()
    times = read(arguments.results)
    print_table(times)
    if arguments.plot:
        draw(times, arguments.plot)


if __name__ == "__main__":
    main()
