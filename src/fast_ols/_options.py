"""The options that every entry point shares: one name, one default and one check for each."""

import math
import numbers
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any, get_args

import numpy as np

from . import _core
from ._errors import listed
from ._lazy import lazy
from ._types import Collinear, Cov, Missing, Precision, WeightType

# More threads than this can only be a mistake.
_MOST_THREADS = 4096


def check_choice(name: str, value: object, choices: tuple[str | None, ...]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {listed(choices)}, not {value!r}.")


def check_integer(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")


def check_penalty(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be one number, not {value!r}.")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be finite and not negative, not {value}.")


@dataclass(frozen=True, kw_only=True)
class Options:
    intercept: bool = True
    weight_type: WeightType = "analytic"
    ridge: float = 0.0
    cov: Cov = None
    lags: int | None = None
    missing: Missing = "raise"
    collinear: Collinear = "min_norm"
    precision: Precision = "auto"
    threads: int | None = None
    clustered: bool = False
    lasso: float = 0.0
    positive: bool = False
    timed: bool = False  # whether times= was given for the covariance

    def __post_init__(self) -> None:
        for name, flag in (("intercept", self.intercept), ("positive", self.positive)):
            if not isinstance(flag, bool | np.bool_):
                raise TypeError(f"{name} must be True or False, not {flag!r}.")
        check_choice("weight_type", self.weight_type, get_args(WeightType))
        check_choice("cov", self.cov, (None, *get_args(get_args(Cov)[0])))
        check_choice("missing", self.missing, get_args(Missing))
        check_choice("collinear", self.collinear, get_args(Collinear))
        check_choice("precision", self.precision, get_args(Precision))
        check_penalty("ridge", self.ridge)
        check_penalty("lasso", self.lasso)
        if self.threads is not None:
            check_integer("threads", self.threads, 1)
        self._check_covariance()

    def _check_covariance(self) -> None:
        if self.cov == "HAC":
            if self.lags is None:
                raise ValueError('cov="HAC" needs lags=, the number of lags to allow for.')
            check_integer("lags", self.lags, 0)
        elif self.lags is not None:
            raise ValueError(f'lags= belongs with cov="HAC", not with cov={self.cov!r}.')
        if self.clustered and self.cov is not None:
            raise ValueError(f"cluster= and cov={self.cov!r} conflict. Pass only one of them.")
        if self.timed and self.cov != "HAC":
            raise ValueError(f'times= belongs with cov="HAC", not with cov={self.cov!r}.')
        if self.penalised and self.robust:
            raise ValueError(
                f"A {self.penalty_name} fit has no standard errors. Leave out cov= and cluster=."
            )

    @property
    def selects(self) -> bool:
        """Whether some slopes may be held at zero."""
        return bool(self.lasso or self.positive)

    @property
    def penalised(self) -> bool:
        """Whether a penalty or a constraint biases the slopes, which rules out inference."""
        return bool(self.ridge or self.selects)

    @property
    def penalty_name(self) -> str:
        """The word for a penalised fit, in "a ... fit"."""
        return "lasso" if self.lasso else "ridge" if self.ridge else "non-negative"

    @property
    def robust(self) -> bool:
        """Whether standard errors need a second pass over the rows."""
        return self.clustered or self.cov is not None

    @lazy
    def settings(self) -> _core.Settings:
        return _core.Settings(
            bool(self.intercept),
            float(self.ridge),
            float(self.lasso),
            bool(self.positive),
            self.collinear,
            self.missing,
            # 1 - leverage cancels for an outlier, so it needs every digit of XᵀX.
            "extended" if self.cov in ("HC2", "HC3") else self.precision,
            self.weight_type,
            min(int(self.threads or 0), _MOST_THREADS),
        )

    @lazy
    def extended(self) -> "Options":
        return replace(self, precision="extended")

    @lazy
    def lenient(self) -> "Options":
        """With these, a row that has a missing value is predicted as NaN."""
        return replace(self, missing="drop")

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the core's settings, which cannot be pickled."""
        return asdict(self)


_cached_options = lru_cache(maxsize=64, typed=True)(Options)


def to_options(**named: Any) -> Options:
    """`Options(...)`, cached, since checking them takes as long as a small fit."""
    try:
        return _cached_options(**named)
    except TypeError:  # An unhashable value gets its own message.
        return Options(**named)


def refuse_penalised(options: Options) -> None:
    if options.penalised:
        plain = {"ridge": 0, "lasso": 0, "positive": False}
        remedy = " and ".join(
            f"{name}={off}" for name, off in plain.items() if getattr(options, name)
        )
        raise ValueError(
            f"A {options.penalty_name} fit has no standard errors, tests or intervals: its "
            f"coefficients are biased. Fit with {remedy} for those."
        )
