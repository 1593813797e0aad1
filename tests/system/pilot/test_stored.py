"""What an earlier release stored must open, whole. Never write these files anew."""

import pytest
from harness import STORED, answer, shakedown

FORMAT_1 = STORED / "run-format-1"
EVERY_STAGE = STORED / "run-format-1-every-stage"


def test_a_run_directory_of_format_1_gives_its_verdict_bill_and_report():
    reply = answer("verdict", FORMAT_1)
    assert reply["verdict"] == "accept"
    assert reply["throughput_ratio"]["value"] == pytest.approx(0.995711)
    assert [run["records"] for run in reply["candidate"]["runs"]] == [20] * 3
    assert len(reply["curves"]) == 12
    assert len(reply["preflight"]["hosts"]) == 6
    assert answer("plan", "cost", FORMAT_1)["total_usd"] == pytest.approx(0.00079, rel=0.02)
    assert "round trip" in shakedown("report", FORMAT_1, "--format", "markdown").stdout


def test_one_with_every_stage_gives_its_cause_storage_and_drill():
    reply = answer("verdict", EVERY_STAGE, expect=1)
    assert reply["throughput_ratio"]["value"] == pytest.approx(0.889114)
    assert reply["cause"]["kind"] == "latency"
    assert {"net", "storage", "drill"} <= {stage["stage"] for stage in reply["timeline"]["stages"]}
    assert (reply["drill"]["lost_steps"], reply["drill"]["replacement"]) == (3, "b3")


@pytest.mark.parametrize("stored", [FORMAT_1, EVERY_STAGE])
def test_its_recipe_still_loads(stored):
    shakedown("lab", "--", "shakedown", "pilot", stored / "recipe.toml", "--dry-run")
