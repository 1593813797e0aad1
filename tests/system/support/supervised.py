"""Tests whose body runs inside a lab of its own, with the benchmarks' supervised job at hand."""

import os

from harness import SHAKEDOWN
from supervision.run import FLAKY, JOB, Run, finished_checkpoints, in_new_lab, on_host, until

__all__ = ["FLAKY", "JOB", "Run", "finished_checkpoints", "in_lab", "on_host", "until"]


def in_lab(body=None, lab=()):
    if body is None:
        return lambda function: in_lab(function, lab)

    def test(tmp_path):
        in_new_lab(tmp_path, SHAKEDOWN, lab, body)

    return body if "SHAKEDOWN_LAB_HOSTS" in os.environ else test
