"""The same shakedown-mpi over Open MPI 5."""

import json
import subprocess

import pytest
from harness import environment
from other_systems import in_debian_13

pytestmark = pytest.mark.platforms

RECIPE = """\
[baseline]
hosts = ["a2", "a1"]
[candidate]
hosts = ["b1", "a1"]
[net]
enabled = false
[collectives]
ops = ["all_reduce"]
sizes = ["1KiB"]
iterations = 3
[job]
warmup = 2
measure = 20
[job.replay]
compute = "20ms"
collectives = [{ op = "all_reduce", size = "64KiB" }]
"""


@pytest.mark.quiet
def test_a_pilot_finds_the_slow_link(tmp_path):
    (tmp_path / "pilot.toml").write_text(RECIPE)
    done = subprocess.run(
        [*in_debian_13(tmp_path), "sh", "-c", "mpirun --version >version; shakedown lab "
         "--hosts-per-zone 2 --delay 40ms -- shakedown pilot pilot.toml --out run --json"],
        cwd=tmp_path, env=environment(), capture_output=True, text=True, timeout=600)
    assert "(Open MPI) 5." in (tmp_path / "version").read_text()
    reply = json.loads(done.stdout)
    assert reply.get("verdict") == "reject", done.stderr
    assert reply["throughput_ratio"]["high"] < 0.8
