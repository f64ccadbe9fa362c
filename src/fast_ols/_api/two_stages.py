"""Two-stage least squares over any rows, whose X is [exogenous, instruments, endogenous]."""

from functools import partial

import numpy as np

from .. import _core
from .._data.batch import Batch
from .._data.inputs import Columns, Layout
from .._data.totals import Totals
from .._errors import RankWarning, counted, listed, warn
from .._options import Options
from .._sources.source import InMemory
from .._stats.diagnosis import diagnose
from .._stats.estimate import Estimate, Status
from .._stats.instruments import Instrumented, IVTest
from .._stats.iv_tests import joint_test, overidentification_test
from .._stats.statistics import Statistics
from .covariances import choose_method, plan_reading, sum_together
from .rows import Rows, Solved, changed

_UNNAMED = Layout(None, None, False)


def check_options(options: Options) -> Options:
    """Refuses unsupported options, and returns those for reading rows that arrive in pieces."""
    if options.cov in ("HC2", "HC3"):
        raise ValueError(
            f'cov={options.cov!r} is not supported with instruments. Use cov="HC1" or cluster=.'
        )
    if options.penalised:
        raise ValueError("A penalty is not supported with instruments. Leave it out.")
    if options.precision == "mixed":
        raise ValueError('precision="mixed" is not supported with instruments. Use "auto".')
    # Weak instruments need every digit, and a stream may not be there to read again.
    return options.extended


def solve(exogenous: int, instruments: int, rows: Rows, options: Options) -> Solved:
    if not instruments:
        raise ValueError(
            "There are too few independent instruments: each is among the exogenous predictors "
            "already. Each endogenous column needs an instrument that is not a predictor."
        )
    in_memory = isinstance(rows, InMemory)
    totals = Totals.of(rows.batch.data, options) if isinstance(rows, InMemory) else rows.totals
    moments, layout = totals.moments, totals.layout
    if moments.rows == 0:
        diagnose(Statistics(Estimate(moments.solve(options.settings), options, layout)))
    is_extended = not in_memory or options.precision == "extended"
    stages = _core.TwoStages(moments, exogenous, instruments, is_extended, options.settings)
    if stages.needs_extended:
        solved = solve(exogenous, instruments, rows, options.extended)
        return solved._replace(estimate=solved.estimate._replace(options=options))

    names, given = layout.feature_names(moments.features), exogenous + instruments
    if stages.projected_rank < stages.endogenous_rank:
        raise ValueError(_describe_shortage(stages, names[exogenous:given], names[given:]))
    layout = layout._replace(names=names[:exogenous] + names[given:])
    regressions = (stages.second, stages.first, stages.control, stages.validity)
    return Solved(
        Estimate(stages.second.solution, options, layout),
        changed(rows, partial(_mixed, stages.second.columns), options),
        [(one.solution, one.columns.origins) for one in regressions[:3]],
        partial(_add_tests, stages, rows, names[exogenous:given], names[given:]),
    )


def _describe_shortage(
    stages: _core.TwoStages, instruments: tuple[str, ...], endogenous: tuple[str, ...]
) -> str:
    return (
        f"There are too few independent instruments: {listed(instruments)} can explain "
        f"{counted(stages.projected_rank, 'direction')} of {listed(endogenous)}, and "
        f"{stages.endogenous_rank} must be. Each endogenous column needs an instrument that is "
        "related to it, and that the other columns and any absorbed effects do not explain."
    )


def _diagnose_instruments(first_stage: Estimate, names: tuple[str, ...]) -> None:
    statuses = zip(names, first_stage.solution.status()[-len(names) :], strict=True)
    if not (idle := [name for name, status in statuses if status != Status.DETERMINED]):
        return
    others = (
        "the other columns and the absorbed effects"
        if first_stage.absorbed
        else "the other columns"
    )
    finding = f"These instruments add nothing to {others}: {listed(idle)}."
    if first_stage.options.collinear == "raise":
        raise ValueError(f"{finding} Remove them.")
    warn(f"{finding} They are left out. Remove them to end this warning.", RankWarning)


def _mixed(mixing: _core.Mixing, batch: Batch) -> Batch:
    data = batch.data
    made = (_core.MixedColumns(*data.blocks[:2], mixing, targets) for targets in (False, True))
    x, y = (Columns(one, data.rows, one.count, False) for one in made)
    return batch._replace(data=data._replace(x=x, y=y))


def _add_tests(
    stages: _core.TwoStages,
    rows: Rows,
    instruments: tuple[str, ...],
    endogenous: tuple[str, ...],
    estimate: Estimate,
) -> Estimate:
    def auxiliary(solution: _core.Solution) -> Estimate:
        whole = _core.with_absorbed(solution, estimate.solution)
        return estimate._replace(solution=whole, layout=_UNNAMED, covariance=None)

    regressions = (stages.first, stages.control, stages.validity)
    first, control, validity = (auxiliary(one.solution) for one in regressions)
    _diagnose_instruments(first, instruments)
    robust = None
    if estimate.covariance and all(Statistics(one).has_errors for one in (first, control)):
        reading = plan_reading(rows, estimate.options, has_read=True)
        untouched = auxiliary(stages.untouched)
        methods = [choose_method(one, rows, reading) for one in (first, control)]
        methods.append(choose_method(untouched, rows, reading, corrected=False))
        changes = [partial(_mixed, one.columns) for one in regressions]
        found = sum_together(list(zip(methods, changes, strict=True)), rows, "Tests")
        first, control = first._replace(covariance=found[0]), control._replace(covariance=found[1])
        robust = Statistics(untouched._replace(covariance=found[2]))

    regressors = estimate.solution.features
    exogenous, first_stage = regressors - len(endogenous), Statistics(first)
    strength = joint_test(first_stage, exogenous)
    strengths = np.column_stack(strength[:2]).tolist()
    spare = strength.df - stages.projected_rank
    tests = Instrumented(
        endogenous,
        instruments,
        tuple(IVTest(f, p, strength.df, strength.df_resid) for f, p in strengths),
        joint_test(Statistics(control), regressors),
        overidentification_test(
            first_stage, Statistics(validity), estimate.solution.status(), spare, robust
        ),
    )
    return estimate._replace(instrumented=tests)
