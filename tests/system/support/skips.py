"""A pytest plugin: in CI a skip is a failure, unless the test is marked `gpu`."""

import os

import pytest


def fail_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome = "failed"
        report.longrepr = f"Only a test that is marked gpu may skip in CI. {reason}"
        # With this, pytest would not count the failure of an `xfail`.
        vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if not item.get_closest_marker("gpu"):
        fail_in_ci(report)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_in_ci((yield).get_result())
