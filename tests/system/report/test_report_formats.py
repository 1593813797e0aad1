"""The report as CSV, and with `--redact`."""

import csv
import io
import json

import pytest
from harness import answer, shakedown
from test_report import HOSTILE, write_run

NAMES = ["gpu01", "gpu02", "gpu03.corp.example", "ip-10-1-2-3"]
PRIVATE = ["gpu0", "gpu[", "corp.example", "10-1-2-3", "10.9.8.7", "fd00:5::7",
           "i-0abc1234def56789", "spare7", "GPU02", "123456789012"]


def rows(*arguments):
    return list(csv.DictReader(io.StringIO(shakedown("report", *arguments).stdout)))


def add_record(run, kind, data):
    with open(run / "records.jsonl", "a") as records:
        records.write(json.dumps({"type": kind, "data": data}) + "\n")


def add_checks(run, hosts, detail):
    check = {"name": "xid", "state": "warn", "detail": detail}
    add_record(run, "preflight",
               {"hosts": [{"name": host, "state": "warn", "checks": [check]} for host in hosts]})


def test_csv_holds_the_figures_of_the_json_and_leaves_unknown_empty(tmp_path):
    run = write_run(tmp_path, (2.5, 2.5, 2.5))

    values = {(row["table"], row["row"], row["key"]): row["value"]
              for row in rows(run, "--format", "csv")}

    assert values["verdict", "", "verdict"] == "reject"
    assert float(values["verdict", "", "throughput_ratio.low"]) == answer(
        "verdict", run, expect=1)["throughput_ratio"]["low"]
    assert float(values["zone-pairs", "a b", "rtt_us.median"]) == 1100
    assert values["zone-pairs", "a b", "loaded_rtt_us"] == ""


def test_csv_table_has_a_row_for_each_step(tmp_path):
    steps = rows(write_run(tmp_path, steps=30), "--table", "steps")

    assert len(steps) == 180
    assert [row["warmup"] for row in steps[4:6]] == ["true", "false"]
    assert (steps[-1]["placement"], steps[-1]["step"]) == ("candidate", "30")


def test_csv_keeps_formulas_from_running(tmp_path):
    run = write_run(tmp_path, hosts=HOSTILE)
    add_checks(run, HOSTILE, '@SUM(1), "quoted"\nand a second line')

    checks = rows(run, "--table", "checks")

    assert [row["host"] for row in checks] == [HOSTILE[0], "'=1+1", *HOSTILE[2:]]
    assert checks[0]["detail"] == '\'@SUM(1), "quoted"\nand a second line'


@pytest.mark.parametrize("form", ["html", "markdown", "csv"])
def test_redaction_leaves_no_name_or_address_and_the_same_verdict(tmp_path, form):
    run = write_run(tmp_path, (2.5, 2.5, 2.5), hosts=NAMES)
    manifest = json.loads((run / "run.json").read_text())
    manifest["plan"]["recipe"] = (
        '[candidate]\nhosts = ["gpu[01-02]"]\n[drill]\nspares = ["spare7"]\n'
        '[job]\ncommand = "train --master_addr gpu03 --store 10.9.8.7:29500"\n')
    (run / "run.json").write_text(json.dumps(manifest))
    add_checks(run, NAMES,
               "gpu01.corp.example (i-0abc1234def56789) lost [fd00:5::7]:22 at 10:15:30; GPU02 is "
               "arn:aws:iam::123456789012:role/x")

    plain = answer("report", run, "--format", form)
    hidden = answer("report", run, "--format", form, "--redact")

    assert "gpu01" in plain["content"]
    assert [word for word in PRIVATE if word in json.dumps(hidden)] == []
    assert "host-1 (" in hidden["content"] and "at 10:15:30" in hidden["content"]
    assert hidden["verdict"] == plain["verdict"] == "reject"
