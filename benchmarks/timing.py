"""Times rivals in turns, in one run, and prints ratios as Markdown tables."""

import faulthandler
import sys
import time
from contextlib import contextmanager

# numpy's BLAS threads spin for about this long after a call, and would slow whoever runs next.
PAUSE = 0.15
# Calls shorter than this are repeated, so that the clock can resolve them.
SHORTEST_SAMPLE = 0.02
# Seconds after which a call counts as hung: np.linalg.lstsq can spin for ever on an infinity.
TIMEOUT = 120

_last_heading = None


@contextmanager
def turn():
    """Lets the last rival's threads settle, and ends the process if this one hangs."""
    time.sleep(PAUSE)
    faulthandler.dump_traceback_later(TIMEOUT, exit=True, file=sys.__stderr__)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def seconds(call):
    """The best time of one call, out of as many as fit in a short sample, and at least two."""
    repeats, best, samples, start = 1, float("inf"), 0, time.perf_counter()
    while True:
        before = time.perf_counter()
        for _ in range(repeats):
            call()
        now = time.perf_counter()
        best, samples = min(best, (now - before) / repeats), samples + 1
        if now - start > 1 or (samples >= 2 and now - start > 3 * SHORTEST_SAMPLE):
            return best
        if now - before < SHORTEST_SAMPLE / 4:
            repeats *= 4


def in_turns(calls, rounds=3):
    """The best time of each named call. One that takes over two seconds runs in one round only."""
    best = {}
    for _ in range(rounds):
        for name, call in calls.items():
            if best.get(name, 0) < 2:
                with turn():
                    best[name] = min(best.get(name, float("inf")), seconds(call))
    return best


def shown(duration):
    return f"{duration * 1e6:.1f} µs" if duration < 1e-3 else f"{duration * 1e3:.1f} ms"


def _print_cells(cells, widths):
    first, *rest = map(str, cells)
    padded = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
    print(f"| {' | '.join(padded)} |", flush=True)


def print_row(cells, first_width=46):
    """Prints a dict as a table's row, under a new heading if its keys differ from the last."""
    global _last_heading
    heading = list(cells)
    widths = [first_width, *(max(len(name), 9) for name in heading[1:])]
    if heading != _last_heading:
        _last_heading = heading
        print()
        _print_cells(heading, widths)
        _print_cells(["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])], widths)
    _print_cells(cells.values(), widths)


def print_title(title):
    """Starts a new table."""
    global _last_heading
    _last_heading = None
    print(f"\n### {title}", flush=True)


def against_best(ours, peers, rounds=3):
    """The ratio of the best peer's time to ours, our time, and the cells that show them."""
    times = in_turns({"fast_ols": ours, **peers}, rounds)
    our_time = times.pop("fast_ols")
    peer = min(times, key=times.get)
    ratio = times[peer] / our_time
    cells = {"fast_ols": shown(our_time), "peer": shown(times[peer]), "ratio": f"{ratio:.2f}×"}
    return ratio, our_time, cells | {"best peer": peer}


def marked(text, missed):
    return f"{text}, MISSED" if missed else text


def goal(ratio, target):
    return marked(f"{target:.3g}×", ratio < target) if target else ""


def race(job, ours, peers, target=None, rounds=3):
    """Prints and returns the ratio of the best peer's time to ours."""
    ratio, _, cells = against_best(ours, peers, rounds)
    print_row({"job": job, **cells, "target": goal(ratio, target)})
    return ratio


def run_sections(*functions):
    """Runs those that the command line names, or all."""
    sections = {function.__name__: function for function in functions}
    for name in sys.argv[1:] or sections:
        sections[name]()
