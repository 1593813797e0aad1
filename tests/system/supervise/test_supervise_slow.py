"""A straggler is named from the ranks' waits, and a slow host is told from a slow rank."""

from pathlib import Path

import pytest
from harness import answer as ask
from supervised import JOB, Run, in_lab, until


def named_in(finding):
    return [(culprit["host"], culprit["rank"]) for culprit in finding["culprits"]]


def named_by(run):
    return [named_in(event["details"]) for event in run.events("slowed")]


@pytest.mark.quiet
@in_lab
def test_a_slow_host_is_named_and_cordoned_once_it_is_slow_with_other_ranks_too():
    Path("slow-a2").touch()
    run = Run("a1 a2", "a3", JOB)
    until(lambda: run.events("replaced"))
    answer = run.finish()

    assert named_by(run) == [[("a2", 1)], [("a2", 0)]]
    assert (answer["cordoned"], sorted(answer["hosts"])) == (["a2"], ["a1", "a3"])
    assert answer["recoveries"][0]["culprits"][0]["kind"] == "slow"


@pytest.mark.quiet
@in_lab
def test_a_slow_rank_costs_one_restart_and_no_host():
    Path("slow-1").touch()
    run = Run("a1 a2", "a3", JOB)
    until(lambda: len(named_by(run)) > 1)
    seen = ask("diagnose", "--hosts", "hosts", expect=1)
    answer = run.finish()

    assert (seen["state"], named_in(seen)) == ("slow", [("a1", 1)])
    assert named_by(run) == [[("a2", 1)], [("a1", 1)]]
    assert "the rank's own work or data" in run.events("slowed")[1]["text"]
    assert (answer["cordoned"], answer["spares"], answer["restarts"]) == ([], ["a3"], 1)
