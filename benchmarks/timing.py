"""Times rivals in turns, in one run, and prints ratios."""

import time

# numpy's BLAS threads spin for about this long after a call, and would slow whoever runs next.
PAUSE = 0.15
# Calls shorter than this are repeated, so that the clock can resolve them.
SHORTEST_SAMPLE = 0.02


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
                time.sleep(PAUSE)
                best[name] = min(best.get(name, float("inf")), seconds(call))
    return best


def shown(duration):
    return f"{duration * 1e6:.1f} µs" if duration < 1e-3 else f"{duration * 1e3:.1f} ms"


def race(job, ours, peers, target=None, rounds=3):
    """Prints and returns the ratio of the best peer's time to ours."""
    times = in_turns({"fast_ols": ours, **peers}, rounds)
    our_time = times.pop("fast_ols")
    peer = min(times, key=times.get)
    ratio = times[peer] / our_time
    goal = f" (target {target:.3g}×{', MISSED' * (ratio < target)})" if target else ""
    print(
        f"{job:<46}{shown(our_time):>11}{shown(times[peer]):>12}  {ratio:6.2f}× {peer}{goal}",
        flush=True,
    )
    return ratio
