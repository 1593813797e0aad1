"""A pytest plugin: in CI a skip is a failure, unless the test is marked `gpu`.

Under `scripts/test --platforms` and `--gpu`, which set SHAKEDOWN_NO_SKIPS, every skip is one.
"""

import os

import pytest


def fail_skip(report, needs_gpu=False):
    forbidden = os.environ.get("SHAKEDOWN_NO_SKIPS") or (os.environ.get("CI") and not needs_gpu)
    if report.skipped and forbidden:
        reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome = "failed"
        report.longrepr = f"This test may not skip in this run. {reason}"
        # With this, pytest would not count the failure of an `xfail`.
        vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    fail_skip((yield).get_result(), needs_gpu=bool(item.get_closest_marker("gpu")))


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_skip((yield).get_result())
