"""Adds the machine's measured limits to pytest-benchmark's report and to its JSON."""

import machine
import pytest


def pytest_report_header():
    return f"fast_ols: {machine.describe()}"


@pytest.hookimpl(optionalhook=True)
def pytest_benchmark_update_machine_info(machine_info):
    machine_info.update(bytes_per_second=machine.bandwidth(), fma_peak=machine.peak())
