"""What a fit keeps of its instruments: their names, and the tests of them."""

from typing import Any, NamedTuple

import numpy as np

from .._types import Array, PerTarget

# Staiger and Stock's rule of thumb for the first stage's F.
WEAK_F = 10


class IVTest(NamedTuple):
    """An F test, or a chi-squared test if `df_resid` is None."""

    statistic: PerTarget
    p_value: PerTarget
    df: int
    df_resid: float | None


class IVTests(NamedTuple):
    first_stage: dict[str, IVTest]  # for each endogenous column: that its instruments add nothing
    wu_hausman: IVTest  # that the endogenous columns are exogenous after all
    overidentification: IVTest  # that the instruments are valid: Sargan's test, or Hansen's J


class Instrumented(NamedTuple):
    endogenous: tuple[str, ...]
    instruments: tuple[str, ...]
    # The last two tests have a statistic and a p-value for each target.
    first_stage: tuple[IVTest, ...]
    wu_hausman: IVTest
    overidentification: IVTest

    @property
    def weak(self) -> list[str]:
        """The endogenous columns whose instruments are weak."""
        tests = zip(self.endogenous, self.first_stage, strict=True)
        return [name for name, test in tests if test.statistic < WEAK_F]

    def tests(self, vector_target: bool) -> IVTests:
        def shaped(test: IVTest) -> IVTest:
            statistic, p_value = (
                float(np.ravel(values)[0]) if vector_target else np.array(values)
                for values in test[:2]
            )
            return test._replace(statistic=statistic, p_value=p_value)

        first_stage = dict(zip(self.endogenous, self.first_stage, strict=True))
        return IVTests(first_stage, shaped(self.wu_hausman), shaped(self.overidentification))

    def state(self) -> dict[str, Any]:
        return self._asdict() | {
            "first_stage": list(map(tuple, self.first_stage)),
            "wu_hausman": tuple(self.wu_hausman),
            "overidentification": tuple(self.overidentification),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Instrumented":
        return cls(
            state["endogenous"],
            state["instruments"],
            tuple(IVTest(*test) for test in state["first_stage"]),
            IVTest(*state["wu_hausman"]),
            IVTest(*state["overidentification"]),
        )


def chi_squared_test(statistics: Array, df: int) -> IVTest:
    from scipy.special import chdtrc

    return IVTest(statistics, chdtrc(df, statistics), df, None)
