"""What a recipe may say, seen through `pilot --dry-run`."""

import pytest
from harness import answer, shakedown
from recipes import RECIPE, dry_run, names, write_recipe

NO_POOL = {"SHAKEDOWN_LAB_HOSTS": "", "SLURM_JOB_NODELIST": "", "SLURM_NODELIST": ""}

FULL_SIZE = '''
[cluster]
launcher = "slurm"
launcher_args = ["--container-image=/fsx/train.sqsh"]
[baseline]
hosts_per_zone = [16]
[candidate]
hosts_per_zone = [8, 8]
env = { NCCL_NET = "Socket" }
[job]
per = "host"
command = """torchrun --nnodes {hosts} --node_rank {node_rank} \\
  train.py --save {scratch}"""
parallel = { tp = 8, pp = 4 }
scratch = "/fsx/shakedown"
warmup = "10min"
measure = "60min"
budget = "10h"
[drill]
production = false
[decision]
hosts_per_zone = [16, 16]
tokens = 1e12
host_hour_usd = 55
'''


@pytest.mark.parametrize("old, new, told", [
    ("measure = 20", "measure = 20\nbugdet = '1h'", "did you mean budget?"),
    ("[baseline]", "[basline]", "did you mean baseline?"),
    ("sh job.sh", "sh job.sh {node_rnak}", "did you mean {node_rank}?"),
    ("sh job.sh", "sh job.sh '{scrach}'", "did you mean {scratch}?"),
    ("sh job.sh", "sh job.sh {gpu_count}", "use one of: {host}"),
    ("measure = 20", 'measure = "20"', "unit"),
    ("measure = 20", "measure = 0", "from 1"),
    ("measure = 20", "measure = 2.5", "whole number"),
    ("measure = 20", "measure = 10min", "in quotes"),
    ("measure = 20", "measure = 20\nbudget = 10", "with its unit"),
    ("measure = 20", "measure = 20\nmeasure = 30", "only one"),
    ("measure = 20", "measure = 20\nimage = 'gone.sqsh'", "gone.sqsh"),
    ("measure = 20", "measure = 20\n[policy]\nmin_throughput_ratio = 95", "0.95"),
    ("measure = 20", "measure = 20\n[policy]\nmax_p95_ratio = nan", "above 0"),
    ("measure = 20", "measure = 20\n[policy]\nallow = ['precison']", "precision"),
    ("measure = 20", "measure = 20\n[settings]\nglobal_bach = 8", "global_batch"),
    ("sh job.sh", "sh\u00a0job.sh", "non-breaking"),
    ('"sh job.sh"', "“sh job.sh”", "curly"),
    ('["a1", "b1"]', '["a[1-2]", "a1"]', "a1 a second time"),
    ('["a1", "b1"]', '["a1", "b11"]', "did you mean b1?"),
    ('["a1", "b1"]', '["a1 b1"]', "not a host name"),
    ('["a1", "b1"]', '["a1", "b1", "b2"]', "accelerator count"),
    ('hosts = ["a1", "b1"]', "hosts_per_zone = [1, 1, 1]", "2 in a, 2 in b"),
    ('"hosts.txt"', '"gone.txt"', "does not exist"),
    ('"local"', '"shh"', "ssh")])
def test_a_mistake_is_refused_with_its_line(tmp_path, old, new, told):
    recipe = write_recipe(tmp_path, {old: new})
    error = dry_run(recipe, expect=2)["error"]
    line = RECIPE[:RECIPE.index(old)].count("\n") + new.count("\n") + 1
    assert (error["file"], error["line"]) == (str(recipe), line)
    assert told in error["cause"] + error["next_step"]


def test_a_lone_placement_needs_a_target(tmp_path):
    recipe = write_recipe(tmp_path, {'[baseline]\nhosts = ["a1", "a2"]': ""})
    assert "min_tokens_per_s" in dry_run(recipe, expect=2)["error"]["next_step"]


def test_the_shells_own_braces_are_left_alone(tmp_path):
    own = "${HOME} ${rnak} {a,b} {1..3} {} && awk '{print}' && { echo '{loss}'; }"
    plan = dry_run(write_recipe(tmp_path, {"sh job.sh": "echo {rank} " + own}))
    assert plan["stages"][-1]["launch_lines"][-1] == "candidate b1: echo 1 " + own


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_saved_on_windows_reads_the_same(tmp_path, encoding):
    recipe = write_recipe(tmp_path)
    clean = dry_run(recipe)
    recipe.write_bytes(RECIPE.replace("\n", "\r\n").encode(encoding))
    assert dry_run(recipe) == clean


def test_a_dry_run_starts_nothing_and_counts_host_hours(tmp_path):
    recipe = write_recipe(tmp_path, {"measure = 20": 'measure = "50min"',
                                     "warmup = 2": 'warmup = "10min"'}, 'budget = "13h"\n')
    plan = answer("pilot", recipe, "--dry-run", "--out", tmp_path / "run")
    assert (plan["looks"], plan["expected_host_hours"], plan["most_host_hours"]) == ([3, 6], 18, 36)
    assert not (tmp_path / "run").exists() and not (tmp_path / "started").exists()


def test_host_hours_are_unknown_without_a_step_time(tmp_path):
    assert dry_run(write_recipe(tmp_path))["expected_host_hours"] is None
    assert dry_run(write_recipe(tmp_path, more='expected_step = "2s"\n'))["expected_s"] == 6 * 44


def test_a_full_size_recipe_is_previewed_away_from_its_cluster(tmp_path):
    (tmp_path / "pilot.toml").write_text(FULL_SIZE)
    done = shakedown("pilot", tmp_path / "pilot.toml", "--dry-run", env=NO_POOL)
    assert "torchrun --nnodes 16 --node_rank 15 train.py --save /fsx/shakedown/" in done.stdout
    assert "24 hosts" in done.stdout and "made up" in done.stderr
    error = answer("pilot", "pilot.toml", "--out", "run", cwd=tmp_path, env=NO_POOL, expect=2)
    assert "no hosts are known" in error["error"]["cause"]


def test_counts_find_the_zones_that_hold_them(tmp_path):
    (tmp_path / "hosts.txt").write_text("s[1-2] zone=small\nl[1-4] zone=large\n")
    plan = dry_run(write_recipe(tmp_path, {'hosts = ["a1", "a2"]': "hosts_per_zone = [4]",
                                           'hosts = ["a1", "b1"]': "hosts_per_zone = [3, 1]"}))
    assert names(plan["baseline"]) == ["l1", "l2", "l3", "l4"]
    assert names(plan["candidate"]) == ["l1", "l2", "l3", "s1"]


def test_a_slurm_allocation_gets_its_zones_from_the_recipe(tmp_path):
    recipe = write_recipe(tmp_path, {'hosts = "hosts.txt"': 'zones = { a = "a[1-2]", b = "b1" }',
                                     'hosts = ["a1", "b1"]': "hosts_per_zone = [1, 1]"})
    env = {**NO_POOL, "SLURM_JOB_NODELIST": "a[1-2],b1", "SLURM_GPUS_ON_NODE": "8"}
    hosts = dry_run(recipe, env=env)["candidate"]["hosts"]
    assert [(h["name"], h["zone"], h["slots"]) for h in hosts] == [("a1", "a", 8), ("b1", "b", 8)]


@pytest.mark.parametrize("one, other, spans", [
    ("us-east-1a", "us-east-1b", False), ("us-east-1a", "us-east-2a", True),
    ("use1-az4", "usw2-az1", True), ("apse2-az1", "ap-southeast-2b", False),
    ("us-west-2a", "us-west-2-lax-1a", False), ("us-central1-a", "us-central1-f", False),
    ("us-central1-a", "europe-west4-a", True), ("left", "right", False)])
def test_placements_that_span_regions_get_a_warning(tmp_path, one, other, spans):
    (tmp_path / "hosts.txt").write_text(f"a[1-2] zone={one}\nb1 zone={other}\n")
    warnings = dry_run(write_recipe(tmp_path))["warnings"]
    assert any("span regions" in warning for warning in warnings) == spans
