"""`compare`, on pilots whose job prints its own clock."""

import shutil

import pytest
from harness import answer, shakedown
from recipes import write_recipe

ALONE = {'[baseline]\nhosts = ["a1", "a2"]\n': "[preflight]\nenabled = false\n[monitor]\n"
         "enabled = false\n[policy]\nmin_tokens_per_s = 6000\n", '["a1", "b1"]': '["a1"]'}


@pytest.fixture(scope="module")
def offers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("offers")
    for name, step_ms, price, more in [
            ("slow", 200, 6, ""), ("best", 100, 10, ""), ("dear", 50, 40, ""),
            ("twin", 101, 10, ""), ("failed", 10, 1, ""),
            ("other", 100, 1, '[settings]\nprecision = "fp8"\n')]:
        (folder / "candidate.ms").write_text(f"{step_ms}\n")
        (folder / "candidate-2.sh").write_text("exit 7\n" if name == "failed" else "")
        recipe = write_recipe(folder, ALONE, (more or '[settings]\nprecision = "bf16"\n')
                              + f"[decision]\ntokens = 3.24e9\nhost_hour_usd = {price}\n")
        shakedown("pilot", recipe, "--out", folder / name, expect=None)
    return folder


def test_three_pilots_are_ranked_by_what_the_work_costs(offers):
    reply = answer("compare", "slow", "dear", "best/", "--report", "page.html", cwd=offers)

    assert reply["cheapest"] == "best"
    assert [(offer["name"], round(offer["usd"]["value"])) for offer in reply["offers"]] == [
        ("best", 1000), ("slow", 1200), ("dear", 2000)]
    assert reply["break_even"]["host_hour_usd"]["value"] == pytest.approx(5, rel=0.001)
    assert "Cost against time" in (offers / "page.html").read_text()


def test_a_flag_overrules_the_price_of_an_offer_that_the_user_named(offers):
    reply = answer("compare", "<b>=slow", "best", "--host-hour-usd", "<b>=4", "--report",
                   "named.html", cwd=offers)

    assert reply["cheapest"] == "<b>"
    assert "<b>" not in (offers / "named.html").read_text()


def test_two_equal_offers_have_no_winner(offers):
    reply = answer("compare", "best", "twin", cwd=offers)

    assert (reply["cheapest"], reply["tied"]) == (None, ["best", "twin"])


def test_a_failed_or_unfinished_pilot_gets_no_figures(offers):
    records = shutil.copytree(offers / "dear", offers / "cut") / "records.jsonl"
    lines = records.read_text().splitlines(keepends=True)
    last_run = max(at for at, line in enumerate(lines) if line.startswith('{"type":"run"'))
    records.write_text("".join(lines[:last_run]))

    reply = answer("compare", "failed", "cut", "best", cwd=offers, expect=3)

    assert reply["cheapest"] is None
    assert [offer["name"] for offer in reply["offers"] if offer["usd"]] == ["best"]


def test_unlike_work_is_refused(offers):
    said = shakedown("compare", "best", "other", cwd=offers, expect=2).stderr

    assert "precision is bf16 in one and fp8 in the other" in said
