"""Pilots whose agents and job run in apptainer and podman, without root."""

import json
import re
import shutil
import subprocess
import uuid

import pytest
from harness import SHAKEDOWN, environment, processes_with, wait_until
from other_systems import installed
from recipes import write_recipe

pytestmark = pytest.mark.platforms

# Whoever runs the tests, the engines see an ordinary user, and what they leave running ends.
AS_A_USER = ["unshare", "--map-user=65534", "--map-group=65534", "--pid", "--kill-child",
             "--mount-proc", "sh", "-ec"]
ENGINES = {
    "apptainer": ("apptainer -s build job.sif image",
                  "apptainer -s exec --unsquash --bind {folder} {folder}/job.sif"),
    "podman": ("tar -C image --owner 0 --group 0 -c . | "
               "podman --network-config-dir networks import -q - job",
               "podman --network-config-dir {folder}/networks run --rm -i --pull never "
               "--network host --volume {folder}:{folder} job")}


def make_image(root):
    """busybox and the libraries that shakedown needs, but not shakedown."""
    for name in ("bin", "dev", "etc", "proc", "sys", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), root / "busybox")
    for name in subprocess.check_output(["busybox", "--list"], text=True).split():
        (root / "bin" / name).symlink_to("/busybox")
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", SHAKEDOWN], text=True))
    subprocess.run(["cp", "--dereference", "--parents", *libraries, root], check=True)
    for name in ("passwd", "group"):
        (root / "etc" / name).touch()
    (root / "etc/image").write_text("in the image\n")


def start_pilot(folder, engine, command, afterwards):
    make_image(folder / "image")
    (folder / ".config/containers").mkdir(parents=True)
    (folder / ".config/containers/policy.json").write_text(json.dumps({
        "default": [{"type": "reject"}],
        "transports": {"tarball": {"": [{"type": "insecureAcceptAnything"}]}}}))
    prepare, wrap = ENGINES[engine]
    write_recipe(folder, {'"local"': f'"local"\nwrap = "{wrap.format(folder=folder)}"',
                          "sh job.sh": command})
    env = environment({"HOME": str(folder), "XDG_RUNTIME_DIR": "/run"})
    env["PATH"] += f":{installed('containers')}/bin"
    script = f"{prepare} >&2; shakedown pilot pilot.toml --out run --json {afterwards}"
    return subprocess.Popen(
        ["unshare", "-Urm", "sh", "-ec", 'mount -t tmpfs none /run; exec "$@"', "sh", *AS_A_USER,
         script], cwd=folder, env=env, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_pilot_runs_inside(tmp_path, engine):
    with start_pilot(tmp_path, engine, "cat /etc/image >seen-$RANK; sh job.sh", "") as pilot:
        assert json.load(pilot.stdout).get("verdict") == "accept"
    assert (tmp_path / "seen-1").read_text() == "in the image\n"


@pytest.mark.parametrize("engine", ENGINES)
def test_nothing_is_left_inside_when_shakedown_is_killed(tmp_path, engine):
    mark = uuid.uuid4().hex
    command = f"export MARK={mark}; setsid sleep 600 & touch started-$RANK; sleep 600"
    with start_pilot(tmp_path, engine, command, "& read _; kill -9 $!; read _") as pilot:
        wait_until(lambda: len(list(tmp_path.glob("started-*"))) == 2, 120)
        assert processes_with(f"MARK={mark}")
        print(file=pilot.stdin, flush=True)
        wait_until(lambda: not processes_with(f"MARK={mark}"))
        assert pilot.poll() is None
