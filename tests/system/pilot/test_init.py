"""The recipes that `init` proposes."""

import tomllib
from collections import Counter

import pytest
from harness import answer, shakedown
from recipes import dry_run, names, write_recipe

NO_POOL = {"SHAKEDOWN_LAB_HOSTS": "", "SLURM_JOB_NODELIST": "", "SLURM_NODELIST": ""}


def by_zone(placement):
    return dict(Counter(host["zone"] for host in placement["hosts"]))


@pytest.mark.parametrize("hosts, baseline, candidate", [
    ("a[01-16] zone=a\nb[01-16] zone=b", {"a": 16}, {"a": 8, "b": 8}),
    ("a[1-4] zone=a\nb[01-16] zone=b", {"b": 16}, {"a": 4, "b": 12}),
    ("a[1-5] zone=a\nb[1-5] zone=b", {"a": 5}, {"a": 3, "b": 2}),
    ("a[1-8] zone=a\nb[1-8] zone=b\nc[1-8] zone=c", {"a": 8}, {"a": 3, "b": 3, "c": 2}),
    ("a[1-5] zone=a", {"a": 2}, {"a": 2}),
    ("n[1-6]", {None: 3}, {None: 3}),
    ("login zone=a\na[1-4] zone=a slots=8\nb[1-4] zone=b slots=8", {"a": 4}, {"a": 2, "b": 2})])
def test_the_largest_equal_pair_is_proposed_and_loads(tmp_path, hosts, baseline, candidate):
    (tmp_path / "hosts.txt").write_text(hosts + "\n")
    proposed = answer("init", "--hosts", "hosts.txt", cwd=tmp_path)
    plan = dry_run(tmp_path / "pilot.toml")
    assert (by_zone(plan["baseline"]), by_zone(plan["candidate"])) == (baseline, candidate)
    assert names(plan["baseline"]) == proposed["baseline"]
    assert sorted(names(plan["candidate"])) == sorted(proposed["candidate"])


def test_a_single_host_needs_a_target(tmp_path):
    (tmp_path / "hosts.txt").write_text("only\n")
    assert "min_tokens_per_s" in shakedown("init", "--hosts", "hosts.txt", cwd=tmp_path).stderr
    recipe = tmp_path / "pilot.toml"
    recipe.write_text(recipe.read_text().replace("# min_tokens_per_s", "min_tokens_per_s"))
    assert dry_run(recipe)["baseline"] is None


def test_a_slurm_allocation_and_a_command_fill_the_recipe(tmp_path):
    env = {**NO_POOL, "SLURM_JOB_NODELIST": "gpu[01-04]", "SLURM_GPUS_PER_NODE": "h100:2"}
    shakedown("init", "--command", 'train "{rank}"', cwd=tmp_path, env=env)
    lines = dry_run(tmp_path / "pilot.toml", env=env)["stages"][-1]["launch_lines"]
    assert lines[-1] == 'candidate gpu04: train "3"'


def test_an_existing_file_is_kept(tmp_path):
    (tmp_path / "hosts.txt").write_text("a1\na2\n")
    (tmp_path / "pilot.toml").write_text("mine")
    shakedown("init", "--hosts", "hosts.txt", cwd=tmp_path, expect=2)
    assert "[job]" in shakedown("init", "--hosts", "hosts.txt", "--out", "-", cwd=tmp_path).stdout
    assert (tmp_path / "pilot.toml").read_text() == "mine"


def test_without_hosts_it_says_where_they_come_from(tmp_path):
    assert "--hosts" in shakedown("init", cwd=tmp_path, env=NO_POOL, expect=2).stderr


@pytest.mark.parametrize("command, starts", [
    ("python3 train.py --launcher srun --steps 9", 16), ("srun python3 train.py", 1),
    ("cd /code && X=1 /usr/bin/mpirun --hostfile {hostfile} train", 1),
    ("torchrun --nnodes {hosts} train.py", 2),
    ("python3 -m torch.distributed.run --nnodes={hosts} train.py", 2)])
def test_a_launcher_is_started_as_often_as_it_needs(tmp_path, command, starts):
    (tmp_path / "hosts.txt").write_text("a[1-2] zone=a slots=8\nb[1-2] zone=b slots=8\n")
    shakedown("init", "--hosts", "hosts.txt", "--command", command, cwd=tmp_path)
    per = tomllib.loads((tmp_path / "pilot.toml").read_text())["job"].get("per")
    assert per == {16: None, 2: "host", 1: "job"}[starts]
    assert not [text for text in dry_run(tmp_path / "pilot.toml")["warnings"] if "ranks" in text]


@pytest.mark.parametrize("change, told", [
    ({"sh job.sh": "torchrun train.py"}, "each host would train alone"),
    ({"sh job.sh": "mpirun train"}, 'started 2 times on 2 hosts; set job.per = "job"'),
    ({'"a1", "b1"': '"a1", "a2"'}, "only its own noise")])
def test_a_recipe_that_would_test_nothing_is_warned_of(tmp_path, change, told):
    assert told in " ".join(dry_run(write_recipe(tmp_path, change))["warnings"])
