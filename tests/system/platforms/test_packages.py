"""The tarballs of scripts/package, against glibc 2.28 on both architectures."""

import json
import re
import shutil
import subprocess

import pytest
from harness import ROOT, SHAKEDOWN
from other_systems import installed
from recipes import write_recipe

pytestmark = pytest.mark.platforms

GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1",
         "ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1"}
NET = ["net", "--hosts", "hosts.txt", "--stages", "rtt", "--duration", "50ms"]


def unpack(architecture, folder):
    tarball, = (ROOT / "build/packages").glob(f"shakedown-*-linux-{architecture}.tar.gz")
    (folder / "package").mkdir()
    subprocess.run(["tar", "-xf", tarball, "-C", folder / "package", "--strip-components=1"],
                   check=True)
    return folder / "package/bin/shakedown"


def old_system(architecture):
    return installed(f"gcc-{architecture}") / f"{architecture}-conda-linux-gnu/sysroot"


def on_old_aarch64():
    root = old_system("aarch64")
    return ["qemu-aarch64", "-L", root, "-E", f"LD_LIBRARY_PATH={root}/lib64"]


def inside_old_x86_system(folder):
    """Nothing but busybox and glibc 2.28, without its modules for iconv."""
    words = ["bwrap", "--unshare-user", "--dev", "/dev", "--dev-bind", "/proc", "/proc", "--tmpfs",
             "/tmp", "--ro-bind", old_system("x86_64") / "lib64", "/lib64", "--setenv", "PATH",
             "/bin", "--unsetenv", "TMPDIR", "--ro-bind", "/etc/hosts", "/etc/hosts"]
    for name in subprocess.check_output(["busybox", "--list"], text=True).split():
        words += ["--symlink", "/busybox", f"/bin/{name}"]
    words += ["--ro-bind", shutil.which("busybox"), "/busybox"]
    return [*words, "--bind", folder, folder] if folder else words


def answer_of(*words, cwd, expect=0, env=None):
    done = subprocess.run([*words, "--json"], cwd=cwd, env={"PATH": "/usr/bin:/bin", **(env or {})},
                          capture_output=True, text=True, timeout=300)
    assert done.returncode == expect, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_shakedown_needs_only_glibc_2_28(tmp_path, architecture):
    program = unpack(architecture, tmp_path)
    for path, more in [(program, set()), (program.with_name("shakedown-mpi"), {"libmpi.so.40"})]:
        needs = subprocess.check_output(["readelf", "--dynamic", "--version-info", path], text=True)
        assert set(re.findall(r"Shared library: \[(.*)\]", needs)) - GLIBC == more
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 28
        assert "RPATH" not in needs and "RUNPATH" not in needs


def test_an_aarch64_controller_finds_the_binary_for_its_x86_hosts(tmp_path):
    program = unpack("aarch64", tmp_path)
    reply = answer_of(*on_old_aarch64(), program, "pilot", write_recipe(tmp_path), "--out", "run",
                      cwd=tmp_path)
    assert reply["verdict"] == "accept"


def test_the_mpi_worker_takes_the_hosts_open_mpi(tmp_path):
    write_recipe(tmp_path)
    reply = answer_of(unpack("x86_64", tmp_path), "collectives", "--hosts", "hosts.txt",
                      "--launcher", "local", "--ops", "all_reduce", "--sizes", "1KiB", cwd=tmp_path)
    assert [(row["ranks"], row["wrong"]) for row in reply["rows"]] == [(4, 0)]


def test_controller_and_agents_run_on_a_bare_old_system(tmp_path):
    program = unpack("x86_64", tmp_path)
    recipe = write_recipe(tmp_path, {"[net]\nenabled = false": '[net]\nstages = ["rtt"]'})
    (tmp_path / "hosts.txt").write_text(
        (tmp_path / "hosts.txt").read_text().replace("127.0.0.1", "localhost"), encoding="utf-16")
    reply = answer_of(*inside_old_x86_system(tmp_path), program, "pilot", recipe, "--out", "run",
                      cwd=tmp_path)
    assert reply["verdict"] == "accept"


def test_a_native_build_names_the_old_glibc_and_can_send_the_portable_one(tmp_path):
    write_recipe(tmp_path)
    hosts = ["--launcher", "local", "--wrap", " ".join(map(str, inside_old_x86_system(None)))]
    error = answer_of(SHAKEDOWN, *NET, *hosts, cwd=tmp_path, expect=4)["error"]
    assert "cannot run its copy" in error["cause"] and "tarball" in error["next_step"]
    given = {"SHAKEDOWN_HOST_BINARY": str(unpack("x86_64", tmp_path))}
    assert answer_of(SHAKEDOWN, *NET, *hosts, cwd=tmp_path, env=given)["pairs"]


def test_a_host_of_another_architecture_is_named_and_can_be_given_its_binary(tmp_path):
    program = unpack("aarch64", tmp_path)
    write_recipe(tmp_path)
    (tmp_path / "package/libexec/shakedown/x86_64").rename(tmp_path / "elsewhere")
    command = [*on_old_aarch64(), program, *NET, "--launcher", "local"]
    error = answer_of(*command, cwd=tmp_path, expect=4)["error"]
    assert "it is x86_64, and this build is for aarch64" in error["cause"]
    assert "SHAKEDOWN_HOST_BINARY" in error["next_step"]
    given = {"SHAKEDOWN_HOST_BINARY": str(tmp_path / "elsewhere/shakedown")}
    assert answer_of(*command, cwd=tmp_path, env=given)["pairs"]
