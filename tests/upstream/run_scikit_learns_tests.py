"""Runs scikit-learn's own tests of the linear models, with our classes in place of its own.

    python tests/upstream/run_scikit_learns_tests.py [module ...] [-- pytest's arguments]

Only tests whose source, or parameters, name one of our classes are run. It ends with the count of
failures for each test. docs/sklearn.md says which kinds are expected.
"""

import importlib
import inspect
import re
import sys
from collections import Counter

import pytest
from sklearn import linear_model

import fast_ols.sklearn

MODULES = ["test_base", "test_ridge", "test_coordinate_descent", "test_sparse_coordinate_descent"]
OURS = {name: getattr(fast_ols.sklearn, name) for name in fast_ols.sklearn.__all__}
NAMED = re.compile(rf"\b({'|'.join(OURS)})\b")


class Patch:
    """Swaps the classes while a test module is imported, so that its parameters get ours too."""

    def __init__(self):
        self.outcomes, self.failures = Counter(), Counter()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector):
        with pytest.MonkeyPatch.context() as patch:
            for name, ours in OURS.items():
                home = sys.modules[getattr(linear_model, name).__module__]
                patch.setattr(home, name, ours)
                patch.setattr(linear_model, name, ours)
            return (yield)

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if NAMED.search(source_of(item))]

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.outcomes[report.location[0].rpartition("/")[2], report.outcome] += 1
        if report.failed:
            message = report.longrepr.reprcrash.message.strip().partition("\n")[0]
            self.failures[report.head_line.partition("[")[0], message[:110]] += 1


def source_of(item):
    """Of the test, its parameters, and the helpers that it is given."""
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    parts = (inspect.getsource(one) if inspect.isfunction(one) else repr(one) for one in values)
    return " ".join([inspect.getsource(item.function).partition("def ")[2], *parts])


if __name__ == "__main__":
    given = [*sys.argv[1:], "--"]
    cut = given.index("--")
    folder = importlib.import_module("sklearn.linear_model.tests").__path__[0]
    paths = [f"{folder}/{module}.py" for module in given[:cut] or MODULES]
    plugin = Patch()
    quiet = ["-q", "--tb=line", "-rN", "--disable-warnings", "-p", "no:cacheprovider"]
    pytest.main([*quiet, *paths, *given[cut + 1 : -1]], plugins=[plugin])
    for (test, message), count in plugin.failures.most_common():
        print(f"{count:4} {test}: {message}")
    for (module, outcome), count in sorted(plugin.outcomes.items()):
        print(f"{count:4} {outcome} in {module}")
