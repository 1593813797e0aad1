"""Agents over a real sshd on loopback, and through command prefixes."""

import shlex

import pytest
from harness import BIN, answer, free_ports, shakedown
from sshd import sshd

QUICK = ["--stages", "rtt", "--duration", "50ms"]


@pytest.fixture(scope="module")
def ssh_config(tmp_path_factory):
    """A configuration in which the hosts gpu1 and gpu2 lead to an sshd, and `gone` nowhere."""
    folder = tmp_path_factory.mktemp("ssh")
    with sshd(folder) as (_, settings):
        (folder / "config").write_text(f"Host gone\n  Port {free_ports(1)[0]}\n{settings}"
                                       "  StrictHostKeyChecking accept-new\n")
        yield folder / "config"


def hosts_file(folder, *names):
    path = folder / "hosts"
    path.write_text("".join(f"{name} zone=z{index} address=127.0.0.1\n"
                            for index, name in enumerate(names)))
    return path


def measured_pairs(reply):
    return {(pair["from"], pair["to"]) for pair in reply["pairs"] if pair["rtt_us"]["samples"]}


def prefix(script):
    """A launcher that runs `script` with the host in $0 and the command in $@."""
    return ["--launcher", f"sh -c {shlex.quote(script)} {{host}}"]


def test_agents_start_over_ssh_with_the_users_configuration(ssh_config, tmp_path):
    reply = answer("net", "--hosts", hosts_file(tmp_path, "gpu1", "gpu2"), *QUICK,
                   f"--launcher-args=-F {ssh_config}")
    assert measured_pairs(reply) == {("gpu1", "gpu2"), ("gpu2", "gpu1")}


def test_collectives_need_no_ssh_between_the_hosts(ssh_config, tmp_path):
    reply = answer("collectives", "--hosts", hosts_file(tmp_path, "gpu1", "gpu2"),
                   "--ops", "all_reduce", "--sizes", "1KiB", f"--launcher-args=-F {ssh_config}")
    assert [(row["ranks"], row["wrong"]) for row in reply["rows"]] == [(2, 0)]


def test_an_unreachable_host_is_named_with_what_ssh_said(ssh_config, tmp_path):
    done = shakedown("net", "--hosts", hosts_file(tmp_path, "gpu1", "gone"), *QUICK,
                     f"--launcher-args=-F {ssh_config}", expect=4)
    assert "host gone cannot be reached" in done.stderr
    assert "Connection refused" in done.stderr


def test_a_host_without_the_binary_gets_a_copy_that_is_removed_again(tmp_path):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    hide = f'mount -t tmpfs none {BIN} && TMPDIR={temporary} PATH=/usr/bin:/bin exec "$@"'
    launcher = f"unshare -Urm sh -c {shlex.quote(hide)} {{host}}"
    reply = answer("net", "--hosts", hosts_file(tmp_path, "n1", "n2"), *QUICK,
                   "--launcher", launcher)
    assert measured_pairs(reply) == {("n1", "n2"), ("n2", "n1")}
    assert list(temporary.iterdir()) == []


def test_a_host_that_falls_silent_is_named(tmp_path):
    # n2's greeting gets through, and nothing after it.
    mute = '[ $0 = n1 ] && exec "$@"; "$@" | { sed -u /hello/q; cat >/dev/null; }'
    done = shakedown("net", "--hosts", hosts_file(tmp_path, "n1", "n2"), *QUICK, *prefix(mute),
                     expect=4)
    assert "host n2" in done.stderr


def test_a_launcher_without_a_place_for_the_host_is_refused(tmp_path):
    done = shakedown("net", "--hosts", hosts_file(tmp_path, "n1", "n2"), "--launcher", "shh",
                     expect=2)
    assert "{host}" in done.stderr


def test_a_login_script_may_print_json_of_its_own(tmp_path):
    (tmp_path / "hosts").write_text("gpu1\n")
    (tmp_path / "login").write_text("""echo '{"event": 1}'; shift; exec "$@"\n""")

    reply = answer("preflight", "--hosts", "hosts", "--launcher", "sh login {host}", "--check",
                   "own=true", cwd=tmp_path, expect=None)

    assert [each["state"] for each in reply["hosts"][0]["checks"] if "own" in each["name"]] == [
        "pass"]
