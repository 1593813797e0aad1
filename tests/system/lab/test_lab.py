"""The lab: hosts, the link between zones, faults, and what is left afterwards."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import tempfile
import uuid

import pytest
from harness import SHAKEDOWN, environment, processes_with, shakedown, wait_until

HELPERS = """
on() { host=$1; shift; shakedown lab exec "$host" -- "$@"; }
await() { until "$@"; do sleep 0.02; done; }
"""

TRANSFER = """
import socket, sys, time
if sys.argv[1] == "receive":
    server = socket.create_server(("", 5000))
    open("listening", "w").close()
    peer = server.accept()[0]
    while peer.recv(1 << 20):
        pass
else:
    start = time.monotonic()
    peer = socket.create_connection((sys.argv[1], 5000))
    peer.sendall(bytes(int(sys.argv[2])))
    peer.shutdown(socket.SHUT_WR)
    peer.recv(1)
    print(time.monotonic() - start)
"""


def in_lab(script, *flags, **options):
    return shakedown("lab", *flags, "--", "sh", "-ec", HELPERS + script, timeout=90, **options)


def lines(script, *flags, **options):
    return in_lab(script, *flags, **options).stdout.splitlines()


def transfer(folder, sender, receiver, size, *flags):
    """The seconds that `size` bytes took, and the lab's links by (from, to)."""
    (folder / "transfer.py").write_text(TRANSFER)
    seconds, *traffic = lines(f"""
        on {receiver} /usr/bin/python3 transfer.py receive &
        await test -e listening
        on {sender} /usr/bin/python3 transfer.py {receiver} {size}
        shakedown lab traffic --json""", *flags, cwd=folder)
    links = json.loads("".join(traffic))["links"]
    return float(seconds), {(link["from"], link["to"]): link for link in links}


def start_lab(script, marker, **options):
    """A lab in the background, once its script has printed a line."""
    lab = subprocess.Popen([SHAKEDOWN, "lab", "--", "sh", "-c", HELPERS + script],
                           env=environment({"MARKER": marker}), stdout=subprocess.PIPE, **options)
    assert lab.stdout.readline()
    return lab


def round_trips_ms(output):
    return [float(time) for time in re.findall(r"time=([\d.]+) ms", output)]


def test_hosts_have_their_own_name_address_and_devices():
    assert lines("""
        cat "$SHAKEDOWN_LAB_HOSTS"
        on c1 hostname
        on c1 hostname -I | cut -d' ' -f1
        on a1 getent ahostsv4 b1 | head -1 | cut -d' ' -f1
        on b1 cat /sys/class/net/eth0/address
        on b1 grep -c -e eth0 -e relay /proc/net/dev""", "--zones", 3, "--hosts-per-zone", 1) == [
            "a1 slots=1 zone=a", "b1 slots=1 zone=b", "c1 slots=1 zone=c",
            "c1", "10.77.3.1", "10.77.2.1", "02:00:0a:4d:02:01", "1"]


def test_a_host_sees_only_its_own_processes(tmp_path):
    assert lines("""
        on a1 sleep 600 &
        seen() { on $1 sh -c 'cat /proc/[0-9]*/comm' 2>/dev/null | grep -c '^sleep$'; }
        await seen a1 >/dev/null
        seen a2 || true""", cwd=tmp_path) == ["0"]


def test_the_last_of_26_zones_is_reached_from_the_command_and_from_a_host():
    in_lab("ping -c 1 -W 30 z1; on y1 ping -c 1 -W 30 z1", "--zones", 26, "--hosts-per-zone", 1)


def test_streams_directory_environment_and_exit_code_pass_through(tmp_path):
    done = in_lab("""WORD=hello on a1 shakedown lab exec b2 -- sh -c \
        'cat; pwd; hostname; echo $WORD >&2; exit 7'""", input="typed\n", cwd=tmp_path, expect=7)
    assert (done.stdout, done.stderr) == (f"typed\n{tmp_path.resolve()}\nb2\n", "hello\n")


def test_large_streams_arrive_whole():
    text = "".join(f"{number}\n" for number in range(500_000))
    assert in_lab("on b1 cat", input=text).stdout == text


def test_a_closed_output_ends_the_writer():
    assert lines("on a1 yes | head -1") == ["y"]


def test_background_work_keeps_its_output(tmp_path):
    assert lines("""
        on a1 sh -c '(until test -e go; do sleep 0.02; done; echo late) &' >out
        touch go; await test -s out; cat out""", cwd=tmp_path) == ["late"]


def test_a_missing_program_exits_as_in_a_shell():
    assert "no-such-program" in shakedown("lab", "--", "no-such-program", expect=127).stderr
    assert "no-such-program" in in_lab("on a1 no-such-program", expect=127).stderr


def test_delay_applies_between_zones_and_jitter_keeps_the_order():
    output = in_lab("on a1 ping -c 30 -l 3 -i 0.01 -w 60 b1",
                    "--delay", "20ms", "--jitter", "30ms").stdout
    order = [int(number) for number in re.findall(r"icmp_seq=(\d+)", output)]
    assert order == list(range(1, len(order) + 1))
    assert min(round_trips_ms(output)) >= 40
    assert max(round_trips_ms(output)) >= 70


def test_total_loss_parts_the_zones_but_not_a_zone():
    assert lines("""
        on a1 ping -c 1 -W 30 a2 >/dev/null
        on a1 ping -c 1 -W 0.3 b1 >/dev/null || echo lost""", "--loss", "100%") == ["lost"]


def test_the_zone_link_keeps_to_its_rate_and_counts_what_it_carries(tmp_path):
    seconds, links = transfer(tmp_path, "b1", "a1", 2_000_000, "--rate", "40Mbit")
    assert seconds >= 0.4
    # Retransmissions count too.
    assert 2_000_000 <= links["b", "a"]["tcp_payload_bytes"] < 4_000_000
    assert links["a", "b"]["tcp_payload_bytes"] == 0


@pytest.mark.parametrize("flags", [
    ("--slow-host", "a1:20Mbit"), ("--slow-host", "a2:20Mbit"), ("--host-rate", "20Mbit")])
def test_a_host_cap_applies_to_sender_and_receiver(tmp_path, flags):
    seconds, links = transfer(tmp_path, "a1", "a2", 1_200_000, *flags)
    assert seconds >= 0.4
    assert links["a", "b"]["tcp_payload_bytes"] == 0


def test_kill_ends_every_process_of_a_host_and_no_other(tmp_path):
    done = in_lab("""
        on b1 sh -c 'setsid sleep 600 & touch up; wait' & caller=$!
        await test -e up
        shakedown lab kill b1
        wait $caller || echo $?
        cat /proc/[0-9]*/comm 2>/dev/null | grep -c '^sleep$' || true
        on b1 true || echo $?
        ping -c 1 -W 0.2 b1 >/dev/null || echo unreachable
        on b2 hostname""", cwd=tmp_path)
    assert done.stdout.split() == ["137", "0", "4", "unreachable", "b2"]
    assert "host b1 is dead" in done.stderr


def test_freeze_stops_processes_and_new_commands_hang(tmp_path):
    assert lines("""
        on b1 tail -f /dev/null &
        state() { cat /proc/[0-9]*/stat 2>/dev/null | grep -q "(tail) $1"; }
        await state S
        shakedown lab freeze b1
        await state T
        echo "$(timeout 0.5 shakedown lab exec b1 -- echo ran || echo $?)"
        ping -c 1 -W 30 b1 >/dev/null && echo answers""", cwd=tmp_path) == ["124", "answers"]


def test_a_cut_host_runs_on_unheard_and_hears_nothing(tmp_path):
    (tmp_path / "worker").write_text("""
        echo before
        until test -e cut; do sleep 0.02; done
        echo after; touch alive; cat; touch saw-end""")
    assert lines("""
        sleep 600 | shakedown lab exec b1 -- sh worker >out & caller=$!
        await test -s out
        shakedown lab cut b1
        touch cut; await test -e alive
        ping -c 1 -W 0.2 b1 >/dev/null || echo unreachable
        kill -9 $caller; sleep 0.3
        cat out; test ! -e saw-end""", cwd=tmp_path) == ["unreachable", "before"]


def test_a_signal_reaches_the_command_on_its_host():
    lab = start_lab("""exec shakedown lab exec b1 -- sh -c \
        'trap "exit 9" TERM; echo up; while :; do sleep 0.05; done'""", uuid.uuid4().hex)
    lab.terminate()
    assert lab.wait(60) == 9


def test_ctrl_c_ends_the_lab():
    marker = uuid.uuid4().hex
    keyboard, terminal = pty.openpty()
    lab = subprocess.Popen(
        ["env", "--default-signal", "setsid", "--ctty", SHAKEDOWN, "lab", "--", "shakedown", "lab",
         "exec", "a1", "--", "sh", "-c", "test -t 0 && echo terminal; exec sleep 600"],
        env=environment({"MARKER": marker}), stdin=terminal, stdout=subprocess.PIPE)
    assert lab.stdout.readline() == b"terminal\n"
    os.write(keyboard, b"\x03")
    assert lab.wait(60) == 128 + signal.SIGINT
    assert processes_with(marker) == []


def test_two_labs_run_at_once_and_sigkill_leaves_nothing():
    marker = uuid.uuid4().hex
    lab = start_lab("on a1 setsid -f sleep 600; shakedown lab freeze a1; echo up; sleep 600",
                    marker)
    try:
        assert lines("on a1 hostname") == ["a1"]
    finally:
        lab.kill()
        lab.wait()
    wait_until(lambda: not processes_with(marker))
    assert not os.path.exists("/run/shakedown-lab")


def test_an_ordinary_user_with_a_bare_path_can_run_it():
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        done = subprocess.run(
            [*(user if os.geteuid() == 0 else []), shutil.copy(SHAKEDOWN, folder), "lab",
             "--host-rate", "1Gbit", "--", "shakedown", "lab", "exec", "a1", "--",
             "ping", "-c", "1", "-W", "30", "b1"],
            env={"PATH": "/usr/bin:/bin"}, cwd=folder, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stderr


def test_a_flap_and_a_cut_reach_the_links_that_they_should():
    assert lines("""
        downs() { on "$1" cat "/sys/class/net/$2/carrier_down_count"; }
        first=$(downs b1 eth0) second=$(downs b1 eth1)
        shakedown lab flap b1 --interface eth1 --times 2
        echo $(($(downs b1 eth0) - first)) $(($(downs b1 eth1) - second))
        await on a1 ping -c 1 -W 1 10.78.2.1 >/dev/null
        shakedown lab cut b1
        on a1 ping -c 1 -W 0.2 10.78.2.1 >/dev/null || echo cut""", "--rails", 2) == ["0 2", "cut"]


def test_forbidden_namespaces_are_explained():
    # The limit is the outer lab's own; the machine's is untouched.
    done = in_lab("echo 0 >/proc/sys/user/max_user_namespaces; shakedown lab -- true", expect=4)
    assert "sysctl user.max_user_namespaces" in done.stderr


def test_the_settings_stay_out_of_the_environment():
    def variables(*flags):
        return sorted(shakedown("lab", *flags, "--", "env").stdout.splitlines())
    assert variables("--delay", "7ms", "--rate", "3Mbit", "--loss", "1%") == variables()


@pytest.mark.parametrize("flag, value", [
    ("--zones", "27"), ("--hosts-per-zone", "0"), ("--hosts-per-zone", "200"), ("--delay", "5"),
    ("--jitter", "1h"), ("--rate", "0"), ("--loss", "101%"), ("--host-rate", "fast"),
    ("--rails", "9"), ("--slow-host", "b1/eth1:1Gbit"),
    ("--slow-host", "b1"), ("--slow-host", "c1:1Gbit"), ("--slow-host", "b1:1Gbit,b1:2Gbit")])
def test_a_bad_flag_is_named(flag, value):
    errors = shakedown("lab", flag, value, "--", "true", expect=2).stderr
    assert flag in errors and "next:" in errors


def test_host_commands_need_a_lab_and_one_of_its_hosts():
    assert "inside a lab" in shakedown("lab", "kill", "a1", expect=2).stderr
    assert "a1, a2" in in_lab("on c9 true", expect=2).stderr
