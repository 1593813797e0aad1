"""A straggler is named from the ranks' waits, and a slow host is told from a slow rank."""

from pathlib import Path

import pytest
from supervised import JOB, Run, in_lab, until


def named(event):
    return [(culprit["host"], culprit["rank"]) for culprit in event["details"]["culprits"]]


@pytest.mark.quiet
@in_lab
def test_a_slow_host_is_named_and_cordoned_once_its_rank_runs_well_elsewhere():
    Path("slow-a2").touch()
    run = Run("a1 a2", "a3", JOB)
    until(lambda: run.events("cordoned"))
    answer = run.finish()

    assert named(run.events("slowed")[0]) == [("a2", 1)]
    assert (answer["cordoned"], answer["hosts"]) == (["a2"], ["a1", "a3"])
    assert answer["recoveries"][0]["culprits"][0]["kind"] == "slow"


@pytest.mark.quiet
@in_lab
def test_a_slow_rank_costs_one_restart_and_no_host():
    Path("slow-1").touch()
    run = Run("a1 a2", "a3", JOB)
    until(lambda: len(run.events("slowed")) > 1 and run.events("cleared"))
    answer = run.finish()

    assert [named(event) for event in run.events("slowed")] == [[("a2", 1)], [("a3", 1)]]
    assert "the rank's own work or data" in run.events("slowed")[1]["text"]
    assert (answer["cordoned"], answer["spares"], answer["restarts"]) == ([], ["a2"], 1)
