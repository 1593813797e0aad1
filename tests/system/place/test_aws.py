"""`place --aws`, through the real aws command."""

import threading

import pytest
from fake_ec2 import FakeEc2, Refusal, dns_name, instance
from harness import answer

TOPOLOGY = "DescribeInstanceTopology"


def interleaved(count):
    return [instance(n, ["nn-top", f"nn-mid{n % 2}", f"nn-leaf{n % 2}"]) for n in range(count)]


def failure(ec2, *flags, expect=4, **variables):
    return answer("place", "--aws", *flags, env=ec2.environment(**variables),
                  expect=expect)["error"]


def refusing(*refusal):
    def action(request):
        raise Refusal(*refusal)
    return action


def test_every_page_of_a_placement_group_is_fetched_and_named(tmp_path):
    ours = [{**host, "group": "train"} for host in interleaved(102)]
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text("[default]\noutput = table\ncli_pager = false\n")
    with FakeEc2(tmp_path, [*ours, instance(200, ["nn-other"])]) as ec2:
        placed = answer("place", "--aws", "--placement-group", "train", "--region", "eu-west-1",
                        "--dp-bytes", "1000", env=ec2.environment())
    assert sorted(placed["order"]) == sorted(map(dns_name, ours))
    assert placed["crossing_bytes"] == [0, 2000, 2000]
    assert len(ec2.requests_for(TOPOLOGY)) == 2
    assert {request["Region"] for request in ec2.requests} == {"eu-west-1"}


def test_ids_go_a_hundred_at_a_time_and_a_host_with_no_topology_is_kept(tmp_path):
    hosts = [*interleaved(99), instance(99, []), instance(100, None)]
    with FakeEc2(tmp_path, hosts) as ec2:
        placed = answer("place", "--aws", "--instance-ids", *(host["id"] for host in hosts),
                        env=ec2.environment())
    assert sorted(placed["order"]) == sorted(map(dns_name, hosts))
    assert sorted(placed["unplaced"]) == sorted(map(dns_name, hosts[99:]))


@pytest.mark.parametrize("refusal, code, advice", [
    (("UnauthorizedOperation", "You may not.", 403), 4, "allowed for your role"),
    (("RequestLimitExceeded", "Slow down.", 503), 4, "wait a minute"),
    (("InvalidInstanceID.NotFound", "There is no such instance."), 2, "check the values"),
])
def test_a_refusal_by_aws_gets_its_own_advice(tmp_path, refusal, code, advice):
    with FakeEc2(tmp_path) as ec2:
        ec2.actions[TOPOLOGY] = refusing(*refusal)
        error = failure(ec2, expect=code, AWS_MAX_ATTEMPTS="1")
    assert refusal[0] in error["cause"] and refusal[1] in error["cause"]
    assert advice in error["next_step"]


def test_missing_credentials_and_a_missing_profile_are_told_apart(tmp_path):
    with FakeEc2(tmp_path) as ec2:
        assert "log in" in failure(ec2, AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")["next_step"]
        assert "aws configure" in failure(ec2, "--profile", "absent")["next_step"]
    assert not ec2.requests


def test_a_silent_endpoint_meets_the_deadline(tmp_path):
    over = threading.Event()

    def stay_silent(request):
        over.wait()
        raise ConnectionAbortedError

    with FakeEc2(tmp_path) as ec2:
        ec2.actions[TOPOLOGY] = stay_silent
        try:
            error = failure(ec2, "--aws-timeout", "1s")
        finally:
            over.set()
    assert "did not answer within 1" in error["cause"]


@pytest.mark.parametrize("complaint, code", [
    ("aws: error: argument operation: Invalid choice, valid choices are:", 252),
    ("aws: error: argument operation: Invalid choice, valid choices are:", 2),
])
def test_an_old_aws_is_named_with_its_version(tmp_path, complaint, code):
    (tmp_path / "aws").write_text(
        '#!/bin/sh\n[ "$1" = --version ] && echo aws-cli/2.9.19 Python/3.11.2 && exit\n'
        f"echo 'usage: aws [options]\n{complaint}\naccept-address-transfer' >&2; exit {code}\n")
    (tmp_path / "aws").chmod(0o755)
    error = answer("place", "--aws", env={"PATH": str(tmp_path)}, expect=4)["error"]
    assert "aws-cli/2.9.19 is too old" in error["cause"]


def test_a_missing_aws_is_asked_for(tmp_path):
    error = answer("place", "--aws", env={"PATH": str(tmp_path)}, expect=4)["error"]
    assert "install" in error["next_step"]


def test_an_aws_option_without_aws_is_refused(tmp_path):
    (tmp_path / "hosts").write_text("a1\n")
    error = answer("place", tmp_path / "hosts", "--region", "us-east-1", expect=2)["error"]
    assert error["file"] == "--region"


def test_the_word_null_is_no_ultraserver(tmp_path):
    with FakeEc2(tmp_path, [{**host, "block": "null"} for host in interleaved(4)]) as ec2:
        error = failure(ec2, "--tp", "16", expect=2)
    assert "UltraServer" in error["cause"]
