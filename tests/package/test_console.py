"""What the package prints is ASCII, which every Windows code page can carry into a file or pipe."""

import ast
from pathlib import Path

import pytest

import fast_ols

pytestmark = pytest.mark.core


def test_no_message_needs_more_than_ascii():
    """Docstrings are exempt, because `help` escapes them, and so are the labels of plots."""
    found = []
    for path in Path(fast_ols.__file__).parent.rglob("*.py"):
        if "plot" in path.stem:
            continue
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        found += [
            f"{path.name}:{node.lineno}"
            for node in nodes
            if isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and not node.value.isascii()
            and node not in docstrings
        ]
    assert found == []


def test_results_and_help_print_in_a_narrow_encoding(run_python):
    code = """
        import numpy as np, fast_ols
        X = np.random.default_rng(0).normal(size=(40, 3))
        fit = fast_ols.fit(X[:, 1:], X[:, 0])
        print(fit, fit.summary(), fast_ols.fit_groups(X[:, 1:], X[:, 0], np.arange(40) % 2))
        help(fast_ols.fit)
    """
    output = run_python(code, PYTHONIOENCODING="ascii:strict")
    assert "x1" in output
    assert "least squares" in output
