"""A pytest plugin: `--timings FILE` lists the wall and CPU seconds of each file and slow test.

A test's CPU is that of the processes that were waited for, so it lacks most of a lab's hosts.
The machine's CPU lacks nothing, but includes all other work: it is a test's own only with `-n 0`.
"""

import collections
import os
import time
from pathlib import Path

import pytest

SLOW_S = 3


def pytest_addoption(parser):
    parser.addoption("--timings", type=Path, metavar="FILE", help="write the tests' times here")


def pytest_configure(config):
    if config.getoption("timings"):
        config.pluginmanager.register(Meter())
        if not hasattr(config, "workerinput"):
            config.pluginmanager.register(Table(config.getoption("timings")))


def clocks():
    """Seconds so far, in the order of the table's columns."""
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    machine_s = (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")
    return time.monotonic(), sum(os.times()[:4]), machine_s


def since(before):
    return [now - then for now, then in zip(clocks(), before)]


class Meter:
    """Runs where the tests do, and adds a test's seconds, with its fixtures', to its report."""

    def pytest_runtest_logstart(self):
        self.began = clocks()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self):
        report = (yield).get_result()
        if report.when == "teardown":
            report.seconds = since(self.began)


class Table:
    def __init__(self, path):
        self.path, self.began, self.tests = path, clocks(), {}

    def pytest_runtest_logreport(self, report):
        if hasattr(report, "seconds"):
            self.tests[report.nodeid] = report.seconds

    def pytest_sessionfinish(self):
        by_file = collections.defaultdict(list)
        for name, seconds in self.tests.items():
            by_file[name.partition("::")[0]].append(seconds)
        files = {name: list(map(sum, zip(*tests))) for name, tests in by_file.items()}
        slow = {name: seconds for name, seconds in self.tests.items() if seconds[0] >= SLOW_S}
        lines = ["   wall_s     cpu_s machine_s"]
        for rows in ({"the whole run": since(self.began)}, files, slow):
            for name in sorted(rows, key=rows.get, reverse=True):
                lines.append(" ".join(f"{each:9.1f}" for each in rows[name]) + f"  {name}")
            lines.append("")
        self.path.write_text("\n".join(lines))
