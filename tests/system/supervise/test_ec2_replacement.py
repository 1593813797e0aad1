"""A lost instance's replacement, through the real aws and ssh commands."""

import os
import signal

from drills import drill_recipe
from fake_ec2 import FakeEc2, dns_name, instance
from harness import answer
from sshd import sshd


def test_a_replacement_is_named_alike_and_reached_though_its_address_had_another_key(tmp_path):
    hosts = [instance(number, None) for number in range(3)]
    first, lost, new = (host["id"] for host in hosts)
    (tmp_path / "hosts.txt").write_text(f"{first} zone=a address=127.0.0.1\n"
                                        f"{lost} zone=a address=127.0.0.1\n")
    # A host is its first agent, and is unreachable once it has a file NAME.gone.
    (tmp_path / "reach.sh").write_text(
        f'cd {tmp_path}; [ -e $1.gone ] && exit 255; [ -e $1.pid ] || echo $$ > $1.pid\n'
        'shift; exec "$@"\n')
    recipe = drill_recipe(
        tmp_path, "fault = 'terminate'\n[supervise.provider]\nkind = 'ec2'\n"
        "launch_template = 'workers'\nterminate_replaced = true\n",
        changes={'"local"': f'"ssh"\nlauncher_args = ["-F", "{tmp_path}/config"]\n'
                 f'wrap = ["sh", "{tmp_path}/reach.sh", "{{host}}"]',
                 '[baseline]\nhosts = ["a1", "a2"]\n': "",
                 'hosts = ["a1", "b1"]': "hosts_per_zone = [2]"})

    def terminate(request):
        if not (tmp_path / f"{lost}.gone").exists():
            (tmp_path / f"{lost}.gone").touch()
            os.kill(int((tmp_path / f"{lost}.pid").read_text()), signal.SIGTERM)
        return {}

    with sshd(tmp_path) as (port, settings), FakeEc2(tmp_path, hosts[:2]) as ec2:
        (tmp_path / "config").write_text(f"Host {new}\n  HostName 127.0.0.2\n{settings}")
        right, stale = ((tmp_path / f"{key}.pub").read_text() for key in ("host", "user"))
        (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {right}[127.0.0.2]:{port} {stale}")
        ec2.actions.update(TerminateInstances=terminate, CreateTags=lambda request: {},
                           RunInstances=lambda request: {"instancesSet": [{
                               "instanceId": new, "privateDnsName": dns_name(hosts[2]),
                               "privateIpAddress": "127.0.0.1"}]})
        drill = answer("drill", recipe, "--out", tmp_path / "out", "--confirm-drill", lost,
                       env=ec2.environment())["drill"]
    assert drill["replacement"] == new
    # Once by the drill, and once by the supervisor, to make room.
    assert [call["InstanceId.1"] for call in ec2.requests_for("TerminateInstances")] == [lost] * 2
    assert f"[127.0.0.1]:{port} {right}" in (tmp_path / "known").read_text()
