"""The pilot's rank order: chosen, verified and drawn."""

import json

from harness import answer, shakedown
from nccl_logs import nccl_lines
from recipes import dry_run, names, write_recipe

INTERLEAVED = {'["a1", "a2"]': '["a1", "a2", "b1", "b2"]',
               '["a1", "b1"]': '["a1", "b1", "a2", "b2"]'}
ONE_RUN = "[policy]\nrepetitions = 1\n"


def records(folder, kind):
    lines = map(json.loads, (folder / "run" / "records.jsonl").read_text().splitlines())
    return {line["data"]["placement"]: line["data"] for line in lines if line["type"] == kind}


def test_listed_hosts_keep_their_order_with_a_warning_that_gives_the_saving(tmp_path):
    plan = dry_run(write_recipe(tmp_path, INTERLEAVED))
    assert names(plan["candidate"]) == ["a1", "b1", "a2", "b2"]
    assert [text for text in plan["warnings"] if "50% fewer bytes between zones" in text]


def test_listed_hosts_are_ordered_on_request_for_the_jobs_parallelism(tmp_path):
    def zones(parallel):
        recipe = write_recipe(tmp_path, {**INTERLEAVED, "[net]": 'order = "best"\n[net]'},
                              f"parallel = {{ pp = 2, {parallel} }}\n")
        return "".join(name[0] for name in names(dry_run(recipe)["candidate"]))

    assert zones('dp_bytes = "1GB"') in ("aabb", "bbaa")
    assert zones('dp_bytes = "1MB"') in ("abab", "baba")


def test_a_count_takes_the_hosts_that_sit_together(tmp_path):
    (tmp_path / "hosts.txt").write_text("a[1-4] zone=a\nb1 zone=b\n")
    (tmp_path / "tree.conf").write_text(
        "SwitchName=s1 Nodes=a1\nSwitchName=s2 Nodes=a[2,4]\nSwitchName=s3 Nodes=a3\n"
        "SwitchName=top Switches=s[1-3]\n")
    plan = dry_run(write_recipe(tmp_path, {
        'hosts = ["a1", "a2"]': "hosts_per_zone = [2]",
        '"local"': '"local"\ntopology = "tree.conf"'}))
    assert sorted(names(plan["baseline"])) == ["a2", "a4"]
    assert plan["baseline"]["paths"]["a2"][-1] == "s2"
    assert [text for text in plan["warnings"] if "no place" in text and "b1" in text]


def pilot_with_log(folder, baseline, candidate, expect=None):
    for side, hosts in [("baseline", baseline), ("candidate", candidate)]:
        (folder / f"{side}-1.sh").write_text(f"echo '{nccl_lines(hosts)}'")
    recipe = write_recipe(folder, more='per = "host"\n' + ONE_RUN)
    return answer("pilot", recipe, "--out", folder / "run", expect=expect)


def test_a_mismatch_is_recorded_and_reported(tmp_path):
    reply = pilot_with_log(tmp_path, ["a1", "a1", "a2", "a2"], ["b1", "b1", "a1", "a1"])
    runs = records(tmp_path, "run")
    assert [run["order"]["state"] for run in runs.values()] == ["verified", "mismatch"]
    assert [rank["host"] for rank in runs["candidate"]["ranks"]] == ["b1", "b1", "a1", "a1"]
    assert [text for text in reply["warnings"] if "rank 0 on b1 (meant for a1)" in text]
    page = (tmp_path / "run" / "report.html").read_text()
    assert 'aria-label="The candidate, as planned"' in page
    assert 'aria-label="The candidate, in run 1"' in page


def test_a_candidate_that_ran_on_the_baselines_hosts_stops_the_pilot(tmp_path):
    reply = pilot_with_log(tmp_path, ["a1", "a2"], ["a1", "a2"], expect=4)
    assert "rank 1 of the candidate job ran on a2" in reply["error"]["cause"]


def test_ranks_that_were_never_seen_are_neither_counted_nor_verified(tmp_path):
    pilot_with_log(tmp_path, [], [])
    run = records(tmp_path, "run")["candidate"]
    assert (run["order"]["state"], run["ranks"]) == ("unverified", [])
    assert "2 ranks" not in shakedown("report", tmp_path / "run", "--format", "markdown").stdout


def test_our_order_beats_an_interleaved_one_on_an_all_reduce(tmp_path):
    (tmp_path / "pilot.toml").write_text("""
        baseline = { hosts = ["a1", "b1", "a2", "b2"] }
        candidate = { hosts = ["a1", "b1", "a2", "b2"], order = "best" }
        net = { enabled = false }
        collectives = { enabled = false }
        policy = { repetitions = 1 }
        [job]
        measure = 3
        replay = { compute = "1ms", collectives = [{ op = "all_reduce", size = "2MiB" }] }
        [job.env]
        # A ring, as NCCL uses for large messages.
        OMPI_MCA_coll_tuned_use_dynamic_rules = 1
        OMPI_MCA_coll_tuned_allreduce_algorithm = 4""")
    shakedown("lab", "--hosts-per-zone", 2, "--rate", "60Mbit", "--", "shakedown", "pilot",
              "pilot.toml", "--out", "run", cwd=tmp_path, expect=None)
    runs = records(tmp_path, "run").values()
    assert [run["order"]["state"] for run in runs] == ["verified", "verified"]
    interleaved, ours = (
        sorted(step["step_time_s"] for step in run["log"]["records"][:3])[1] for run in runs)
    # The emulated link sets both times: twice the bytes cross it.
    assert interleaved > 1.25 * ours
