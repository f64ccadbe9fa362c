"""Seeded synthetic panels: five designs after fixest's and pyfixest's benchmarks, and hard graphs.

Each design gives its factors, the first of which is also the cluster, and its number of predictors.
"""

import numpy as np
import pandas as pd

YEARS = 10


def balanced(people):
    return np.repeat(np.arange(people), YEARS), np.tile(np.arange(YEARS), people)


def two_way(rng, scale):
    return balanced(int(200_000 * scale)), 10


def random_firms(rng, scale):
    person, year = balanced(int(200_000 * scale))
    return (person, year, rng.integers(int(9000 * scale), size=len(person))), 10


def ring(rng, scale):
    people = int(100_000 * scale)
    person, year = balanced(people)
    return (person, year, np.arange(len(person)) % round(people / 23)), 2


def labour_market(rng, scale):
    """Firms of Pareto sizes hire workers like themselves, mostly from their own industry.

    One worker in a hundred moves each year.
    """
    people, industries, bands = int(100_000 * scale), 5, 200
    firms = people // 2
    quality, industry = rng.normal(size=firms), np.arange(firms) % industries
    sizes = np.empty(firms)
    sizes[np.argsort(0.6 * quality + 0.8 * rng.normal(size=firms))] = np.sort(
        1 + rng.pareto(1, firms)
    )
    starts = rng.random((people, YEARS)) < 0.01
    starts[:, 0] = True
    worker = np.nonzero(starts)[0]  # of each job
    band, home = rng.integers(bands, size=people), rng.integers(industries, size=people)
    market = (band * industries + home)[worker]
    employer = np.empty(len(worker), np.int64)
    for place, skill in enumerate(np.quantile(quality, (np.arange(bands) + 0.5) / bands)):
        appeal = sizes * np.exp(-np.square(skill - quality * 0.5**0.5) / 3)
        for own in range(industries):
            jobs = np.flatnonzero(market == place * industries + own)
            odds = appeal * np.where(industry == own, 0.8, 0.05)
            employer[jobs] = rng.choice(firms, len(jobs), p=odds / odds.sum())
    person, year = balanced(people)
    return (person, employer[np.cumsum(starts) - 1], year), 1


def two_random(rng, scale):
    rows = int(2_000_000 * scale)
    return (rng.integers(1000, size=rows), rng.integers(100, size=rows)), 10


def chain(rng, scale):
    """Each worker spends two years at one firm and two at the next."""
    rows = np.arange(int(1_000_000 * scale))
    return (rows // 4, (rows + 2) // 4), 2


def star(rng, scale):
    """Each worker spends half of the years at the same large firm, and half at a small one."""
    person, year = balanced(int(100_000 * scale))
    return (person, np.where(year < YEARS // 2, 0, 1 + person // 2)), 2


def core_with_tails(rng, scale):
    """Well-mixed firms, with chains of 1,000 others hanging from them."""
    people, firms = int(80_000 * scale), int(5000 * scale)
    person = balanced(people)[0]
    rows = np.arange(int(200_000 * scale))
    tail, link = np.divmod(rows, 4000)
    along = (link + 2) // 4
    tail_firm = np.where(along == 0, tail, firms + 1001 * tail + along)
    mixed = rng.integers(firms, size=len(person))
    return (np.r_[person, people + rows // 4], np.r_[mixed, tail_firm]), 2


def islands(rng, scale):
    """Thousands of separate markets, each of 20 workers and 8 firms."""
    person = balanced(int(100_000 * scale))[0]
    return (person, person // 20 * 8 + rng.integers(8, size=len(person))), 2


def grid(rng, scale):
    """Firms on a square grid, whose workers move between neighbours."""
    side = int((125_000 * scale) ** 0.5)
    firm = np.arange(side * side).reshape(side, side)
    here = np.r_[firm[:-1].ravel(), firm[:, :-1].ravel()]
    there = np.r_[firm[1:].ravel(), firm[:, 1:].ravel()]
    return (np.arange(4 * len(here)) // 4, np.column_stack([here, here, there, there]).ravel()), 2


def managers(rng, scale):
    """Three factors, two of them nearly the same: a few rows have the next firm's manager."""
    person = balanced(int(100_000 * scale))[0]
    firm = rng.integers(int(5000 * scale), size=len(person))
    return (person, firm, firm + (rng.random(len(person)) < 0.02)), 2


DESIGNS = {"a": two_way, "b": random_firms, "c": ring, "d": labour_market, "e": two_random}
GRAPHS = {one.__name__: one for one in (chain, star, core_with_tails, islands, grid, managers)}


def make(name, scale=1.0):
    """A frame of y, the predictors and the factors, and the names of the last two."""
    rng = np.random.default_rng(list(name.encode()))
    factors, width = (DESIGNS | GRAPHS)[name](rng, scale)
    X = rng.normal(size=(width, len(factors[0])))
    if name == "c":
        X[1] = X[0] ** 2
    y = rng.normal(size=X.shape[1]) + (1 / np.arange(1, width + 1)) @ X
    y += sum(rng.normal(size=factor.max() + 1)[factor] for factor in factors)
    predictors = {f"x{j}": column for j, column in enumerate(X)}
    labels = {f"f{j}": factor for j, factor in enumerate(factors)}
    return pd.DataFrame({"y": y, **predictors, **labels}), list(predictors), list(labels)
