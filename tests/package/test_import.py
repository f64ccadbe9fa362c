"""What importing the package loads and chooses."""

import pytest

import fast_ols


def test_importing_and_fitting_load_only_numpy(run_python):
    output = run_python("""
        import sys, numpy
        before = set(sys.modules)
        import fast_ols
        fit = fast_ols.fit([1, 2, 3, 4], [2, 3, 5, 6], weights=[1, 1, 2, 2])
        repr(fit), fit.stderr, fit.predict([5])
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(loaded - sys.stdlib_module_names - {"numpy"})
    """)
    assert output == "{'fast_ols'}"


def test_the_widest_kernel_is_the_default(run_python):
    available = fast_ols.info()["available_kernels"]
    widest = next(k for k in ("avx512", "avx2", "sse2", "neon", "generic") if k in available)
    assert run_python("import fast_ols; print(fast_ols.info()['kernel'])") == widest


@pytest.mark.parametrize("name", fast_ols.info()["available_kernels"])
def test_the_environment_forces_a_kernel(run_python, name):
    code = "import fast_ols; print(fast_ols.info()['kernel'])"
    assert run_python(code, FAST_OLS_KERNEL=name) == name


def test_an_unknown_kernel_is_refused(run_python):
    with pytest.raises(AssertionError, match="ImportError: FAST_OLS_KERNEL='mmx' is not a kernel"):
        run_python("import fast_ols", FAST_OLS_KERNEL="mmx")
