"""fast_ols against numpy's two ways to fit a regression: the time, and the correct digits.

    python benchmarks/compare_numpy.py

Needs only numpy. Every fit has an intercept, and numpy is handed its column of ones for free.
"""

from functools import partial

import numpy as np
from peers import lstsq, normal_equations
from timing import in_turns, print_row, print_title, shown

import fast_ols

NAME_WIDTH = 40


def independent(rng, n, p):
    return rng.standard_normal((n, p))


def offset_and_correlated(rng, n, p):
    """Like prices or temperatures: far from zero, and moving together."""
    return rng.standard_normal((n, p)) + 2 * rng.standard_normal((n, 1)) + rng.uniform(0, 2000, p)


def powers(rng, n, p):
    """x, x², x³ and so on."""
    return np.vander(rng.uniform(1, 3, n), p + 1, increasing=True)[:, 1:]


DATA_SETS = [
    ("independent", independent, 5_000_000, 4),
    ("independent", independent, 1_000_000, 20),
    ("offset and correlated", offset_and_correlated, 500_000, 50),
    ("independent", independent, 200_000, 100),
    ("ill-conditioned powers", powers, 2_000_000, 8),
]


def with_known_answer(columns, n, p):
    """X, a noisy y, and the slopes that are exactly their least-squares solution.

    Each row appears twice, with opposite noise. All values lie on a grid that is coarse enough
    for y to be formed without rounding.
    """
    rng = np.random.default_rng(0)
    half, noise = columns(rng, n // 2, p), rng.uniform(-1, 1, n // 2)
    slopes = rng.integers(1, 10, p).astype(float)
    step = 2 * np.spacing(np.abs(half).max(axis=0) @ slopes + 2)
    half, noise = np.round(half / step) * step, np.round(noise / step) * step
    signal = half @ slopes + 1
    return np.concatenate([half, half]), np.concatenate([signal + noise, signal - noise]), slopes


def digits(found, expected):
    """In the worst slope."""
    return f"{abs(np.log10(np.clip(np.abs(found / expected - 1).max(), 1e-16, 1))):.1f}"


def run(X, y):
    """Each method's time, and its slopes."""
    design, slopes = np.column_stack([np.ones(len(X)), X]), {}
    methods = {
        "fast_ols": lambda: fast_ols.fit(X, y).coef,
        "lstsq": lambda: lstsq(design, y)[1:],
        "normal": lambda: normal_equations(design, y)[1:],
    }

    def keep(name):
        slopes[name] = methods[name]()

    return in_turns({name: partial(keep, name) for name in methods}, rounds=2), slopes


def main():
    info = fast_ols.info()
    print(f"fast_ols: {info['kernel']} kernel, {info['threads']} threads. numpy {np.__version__}.")
    print("lstsq is np.linalg.lstsq(X, y), and normal is np.linalg.solve(X.T @ X, X.T @ y).")
    print_title("Time, and how many times as fast fast_ols is")
    accuracy = []
    for kind, columns, n, p in DATA_SETS:
        X, y, exact = with_known_answer(columns, n, p)
        times, slopes = run(X, y)
        data, peers = {"data": f"{n:,} × {p}, {kind}"}, ("lstsq", "normal")
        ratios = {f"vs {peer}": f"{times[peer] / times['fast_ols']:.1f}×" for peer in peers}
        print_row(data | {name: shown(time) for name, time in times.items()} | ratios, NAME_WIDTH)
        correct = {name: digits(found, exact) for name, found in slopes.items()}
        shared = {f"vs {peer}": digits(slopes[peer], slopes["fast_ols"]) for peer in peers}
        accuracy.append(data | correct | shared)
    print_title("Correct digits of the worst slope, and the digits on which fast_ols agrees")
    for row in accuracy:
        print_row(row, NAME_WIDTH)


if __name__ == "__main__":
    main()
