"""A pilot harms nothing, and takes no run for sound that was not."""

import json

import pytest
from harness import answer, shakedown
from recipes import dry_run, write_recipe


def recipe_with(folder, command, more=""):
    (folder / "real run").mkdir()
    (folder / "real").mkdir()
    (folder / "real" / "model.pt").write_text("weights")
    (folder / "go.sh").write_text('# it\'s real\nCKPT=${1:-real}\nARGS="-v \\\n --save $CKPT"\n')
    (folder / "config.yaml").write_text("trainer:\n  output_dir: real  # here\n")
    (folder / "job.toml").write_text('[checkpoint]\ninterval = 5\nfolder = "real"\n')
    return write_recipe(folder, {'"sh job.sh"': json.dumps(command)}, more)


@pytest.mark.parametrize("command, more", [
    ("train --save real", ""), ("train --output_dir='real run'", ""),
    ("train trainer.default_root_dir=$PWD/real", ""), ("D=real; train --ckpt-dir $D", ""),
    ("cd real && train --out model.pt", ""), ("sh -c 'train --checkpoint.folder real'", ""),
    ('train "--run_dir=real"', ""), ("train --save_model_path $(pwd)/real", ""),
    ("train job.toml", ""), ('bash "$PWD/go.sh"', ""),
    ("bash go.sh", ""), ("train config.yaml", ""), ("train", 'env = { SAVE_DIR = "real" }')])
def test_a_job_that_saves_into_an_existing_folder_is_refused_at_once(tmp_path, command, more):
    recipe = recipe_with(tmp_path, command, more)
    errors = shakedown("pilot", recipe, "--out", tmp_path / "run", expect=2).stderr
    assert "pilot.toml:" in errors and "{scratch}" in errors and "overwrite = true" in errors
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("command, more", [
    ("train --save real", "overwrite = true"), ("train --load real --save {scratch}", ""),
    ("cd {scratch} && train --save real", ""), ("bash go.sh {scratch}", ""),
    ("train config.yaml --output_dir {scratch}", ""), ("train --save new --data-dir real", ""),
    ('train --save "$(touch ran)"', "")])
def test_one_that_harms_nothing_is_not(tmp_path, command, more):
    assert dry_run(recipe_with(tmp_path, command, more))["dry_run"]
    assert not (tmp_path / "ran").exists()


def test_a_folder_that_only_the_hosts_know_is_found_there(tmp_path):
    recipe = recipe_with(tmp_path, "train --save $RUNS/real")
    launcher = json.dumps(["env", f"RUNS={tmp_path}", "HOST={host}"])
    recipe.write_text(recipe.read_text().replace('"local"', launcher))
    assert "exists on a" in shakedown("pilot", recipe, "--out", tmp_path / "run", expect=2).stderr


@pytest.mark.parametrize("command, is_alone", [
    ("accelerate launch train.py", True), ("torchrun --standalone --nnodes 2 train.py", True),
    ("torchrun --nnodes=1 train.py", True), ("srun torchrun train.py", True),
    ("accelerate launch --num_machines {hosts} --machine_rank {node_rank} train.py", False)])
def test_a_launcher_that_starts_each_host_alone_is_warned_of(tmp_path, command, is_alone):
    warnings = dry_run(write_recipe(tmp_path, {"sh job.sh": command}))["warnings"]
    assert ("each host would train alone" in " ".join(warnings)) == is_alone


def test_hosts_that_exchange_nothing_are_named_after_the_first_run_and_not_accepted(tmp_path):
    recipe = write_recipe(tmp_path, {'launcher = "local"\nhosts = "hosts.txt"': ""})
    done = shakedown("lab", "--hosts-per-zone", "2", "--", "shakedown", "pilot", recipe, "--out",
                     tmp_path / "run", expect=3)
    assert done.stderr.index("exchanged no data") < done.stderr.index("job: candidate run 1 of")


@pytest.mark.parametrize("end", [
    "exit 0", "echo 'Traceback (most recent call last):'; echo 'OSError: no space'; exit 1"])
def test_a_run_that_ends_in_mid_window_behind_tee_has_failed(tmp_path, end):
    (tmp_path / "candidate-2.sh").write_text(f"echo step,step_time_s; seq -f %g,0.1 9; {end}")
    recipe = write_recipe(tmp_path, {"sh job.sh": "sh job.sh 2>&1 | tee {scratch}/log"})
    reply = answer("pilot", recipe, "--out", tmp_path / "run", expect=1)
    assert [len(run["failures"]) for run in reply["candidate"]["runs"]][:3] == [0, 1, 0]


def test_a_rank_that_falls_behind_tee_fails_a_run_whose_other_ranks_step_on(tmp_path):
    (tmp_path / "job.sh").write_text("""
        if [ $SHAKEDOWN_PLACEMENT$RANK = candidate1 ]; then
          echo 'Traceback (most recent call last):'; echo 'OSError: no space'; exit 1
        fi
        [ $RANK = 0 ] || exit 0
        echo 'Traceback (most recent call last):'; echo 'ValueError: caught, and harmless'
        echo step,step_time_s; seq -f %g,0.1 10; [ $SHAKEDOWN_PLACEMENT = baseline ] || sleep 60
        seq -f %g,0.1 11 30""")
    recipe = write_recipe(tmp_path, {"sh job.sh": "sh job.sh | tee {scratch}/log"})
    reply = answer("pilot", recipe, "--out", tmp_path / "run", expect=1)
    assert [run["failures"] for run in reply["baseline"]["runs"]] == [[]] * 3
    assert "no space" in reply["candidate"]["runs"][0]["failures"][0]["text"]
