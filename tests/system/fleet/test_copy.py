"""A host that is reached, but cannot run the copy of shakedown that it is sent."""

import shlex
from pathlib import Path

import pytest
from harness import BIN, answer


def on_host_without_shakedown(folder, command, mount="", **options):
    (folder / "hosts").write_text("n1 address=127.0.0.1\nn2 address=127.0.0.1\n")
    (folder / "tmp").mkdir()
    host = (f"mount -t tmpfs none {BIN} && mount -t tmpfs -o {mount or 'rw'} none {folder}/tmp && "
            f'TMPDIR={folder}/tmp PATH=/usr/bin:/bin exec "$@"')
    return answer(command, "--hosts", folder / "hosts", "--launcher",
                  f"unshare -Urm sh -c {shlex.quote(host)} {{host}}", **options)


@pytest.mark.parametrize("mount, cause", [
    ("noexec", "mounted noexec"), ("ro", "Read-only file system"), ("size=64k", "No space left")])
def test_a_temporary_folder_that_will_not_do(tmp_path, mount, cause):
    error = on_host_without_shakedown(tmp_path, "net", mount, expect=4)["error"]
    assert "host n1" in error["cause"] and f"{tmp_path}/tmp" in error["cause"]
    assert cause in error["cause"] and "TMPDIR" in error["next_step"]


@pytest.mark.parametrize("old, new, cause, cure", [
    (b"GLIBC_2.34", b"GLIBC_2.99", "older than glibc 2.99", "tarball"),
    (b"libc.so.6", b"libq.so.6", "lacks the libq.so.6", "tarball"),
    (b"/ld-linux", b"/ld-other", "no glibc", "image with glibc"),
    (b"", b"", "not of version", "SHAKEDOWN_HOST_BINARY")])
def test_the_loaders_complaint_is_put_into_words(tmp_path, old, new, cause, cure):
    (tmp_path / "program").write_bytes(Path("/bin/true").read_bytes().replace(old, new))
    error = on_host_without_shakedown(
        tmp_path, "net", expect=4, env={"SHAKEDOWN_HOST_BINARY": f"{tmp_path}/program"})["error"]
    assert cause in error["cause"] and cure in error["next_step"]


def test_preflight_gives_the_cure_too(tmp_path):
    reply = str(on_host_without_shakedown(tmp_path, "preflight", "noexec", expect=None))
    assert "set TMPDIR" in reply and "check that it is up" not in reply


def test_a_given_binary_that_is_none_is_refused(tmp_path):
    error = on_host_without_shakedown(
        tmp_path, "net", expect=2, env={"SHAKEDOWN_HOST_BINARY": f"{tmp_path}/hosts"})["error"]
    assert error["file"] == "SHAKEDOWN_HOST_BINARY"
