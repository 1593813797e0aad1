"""`capacity`, through the real aws command and a loopback EC2."""

import json

import pytest
from fake_ec2 import FakeEc2, Refusal, page
from harness import answer, shakedown

FIND = ["capacity", "find", "--instance-type", "p5.48xlarge", "--count", 2, "--duration", "1d"]
LAUNCH = ["capacity", "launch", "cr-1", "--image", "ami-1", "--subnet", "subnet-1",
          "--security-group", "sg-1"]
BLOCK = {"capacityReservationId": "cr-1", "instanceType": "p5.48xlarge", "state": "active",
         "availabilityZone": "us-east-1a", "totalInstanceCount": 2,
         "reservationType": "capacity-block", "endDate": "2099-01-03T11:30:00Z"}


def offer(name, hours, fee):
    return {"CapacityBlockOfferingId": name, "InstanceType": "p5.48xlarge", "InstanceCount": 2,
            "CapacityBlockDurationHours": hours, "UpfrontFee": str(fee), "CurrencyCode": "USD"}


# By the listed hour the short one is cheaper, but an hour of each block is lost.
OFFERS = [offer("cb-short", 5, 490), offer("cb-day", 24, 2400)]


@pytest.fixture
def ec2(tmp_path):
    with FakeEc2(tmp_path) as server:
        yield server


@pytest.fixture
def buy(tmp_path):
    """The words that buy the day's block."""
    (tmp_path / "offers.json").write_text(json.dumps({"CapacityBlockOfferings": OFFERS}))
    shakedown("capacity", "find", "--from", tmp_path / "offers.json", "--out", tmp_path / "block")
    return ["capacity", "buy", tmp_path / "block", "--max-price", 2500, "--confirm", "cb-day"]


def refuse(code, status=400):
    def action(request):
        raise Refusal(code, status=status)
    return action


def test_paged_offers_are_ranked_by_the_usable_gpu_hour(ec2):
    def offers(request):
        items, token = page(request, OFFERS, 1)
        return {"nextToken": token, "capacityBlockOfferingSet": [
            {key[0].lower() + key[1:]: value for key, value in item.items()} for item in items]}

    ec2.actions["DescribeCapacityBlockOfferings"] = offers
    reply = answer(*FIND, env=ec2.environment())
    assert [(each["id"], each["usable_h"]) for each in reply["offers"]] == [
        ("cb-day", 23), ("cb-short", 4)]
    assert reply["offers"][0]["usable_gpu_hour_usd"] == pytest.approx(2400 / 23 / 16)
    assert "cb-short lasts 5.0 of the 24 hours" in reply["warnings"][0]


def test_no_offers_is_exit_1(ec2):
    ec2.actions["DescribeCapacityBlockOfferings"] = lambda _: {"capacityBlockOfferingSet": []}
    assert answer(*FIND, env=ec2.environment(), expect=1)["offers"] == []


def test_a_block_of_15_days_gets_the_valid_choices():
    assert "21" in shakedown(*FIND[:-1], "15d", expect=2).stderr


def test_too_old_a_command_is_named(tmp_path):
    old = tmp_path / "aws"
    old.write_text('#!/bin/sh\n[ "$1" = --version ] && echo aws-cli/2.9.19 && exit\n'
                   'echo "aws: error: argument operation: Invalid choice" >&2; exit 252\n')
    old.chmod(0o755)
    assert "2.9.19 is too old" in shakedown(*FIND, env={"PATH": str(tmp_path)}, expect=4).stderr


def test_nothing_is_bought_without_confirmation_and_a_cap_that_holds(ec2, buy):
    ec2.actions["PurchaseCapacityBlock"] = refuse("DryRunOperation", 412)
    assert answer(*buy[:5], env=ec2.environment())["bought"] is False
    shakedown(*buy[:3], *buy[5:], env=ec2.environment(), expect=2)
    shakedown(*buy[:4], 2399, *buy[5:], env=ec2.environment(), expect=1)
    assert [request["DryRun"] for request in ec2.requests] == ["true"]


def test_a_lost_reply_never_buys_twice(ec2, buy):
    visible = []

    def lose_the_reply(request):
        assert (buy[2] / "purchase.json").exists()
        raise ConnectionAbortedError

    ec2.actions["PurchaseCapacityBlock"] = lose_the_reply
    ec2.actions["DescribeCapacityReservations"] = lambda _: {"capacityReservationSet": visible}
    assert answer(*buy, "--wait", "0s", env=ec2.environment(), expect=3)["bought"] is None
    visible.append(BLOCK)
    for _ in range(2):
        assert answer(*buy, env=ec2.environment())["reservation"]["id"] == "cr-1"
    [purchase] = ec2.requests_for("PurchaseCapacityBlock")
    assert ec2.requests[-1]["Filter.1.Value.1"] == purchase["TagSpecification.1.Tag.1.Value"]


def test_a_refused_purchase_says_why_and_may_be_tried_again(ec2, buy):
    for code, status, advice in (("RequestLimitExceeded", 503, "wait a minute"),
                                 ("RequestExpired", 400, "log in"),
                                 ("InvalidCapacityBlockOfferingId.NotFound", 400, "first buyer")):
        ec2.actions["PurchaseCapacityBlock"] = refuse(code, status)
        said = shakedown(*buy, env=ec2.environment(), expect=4).stderr
        assert "nothing was bought" in said and advice in said
    ec2.actions["PurchaseCapacityBlock"] = lambda _: {"capacityReservation": BLOCK}
    assert answer(*buy, env=ec2.environment())["bought"] is True
    assert len(ec2.requests) == 4


def test_launch_targets_the_block_with_efa_and_a_token(ec2, tmp_path):
    ec2.actions.update({
        "DescribeCapacityReservations": lambda _: {"capacityReservationSet": [BLOCK]},
        "DescribeSubnets": lambda _: {"subnetSet": [{"availabilityZone": "us-east-1a"}]},
        "DescribeInstanceTypes": lambda _: {"instanceTypeSet": [
            {"networkInfo": {"efaSupported": True, "maximumNetworkCards": 32}}]},
        "RunInstances": lambda _: {"instancesSet": [
            {"instanceId": f"i-{n}", "privateDnsName": f"gpu{n}",
             "placement": {"availabilityZone": "us-east-1a"}} for n in (1, 2)]}})
    shakedown(*LAUNCH, "--out", tmp_path / "hosts", env=ec2.environment())
    [sent] = ec2.requests_for("RunInstances")
    assert sent.items() >= {
        "InstanceMarketOptions.MarketType": "capacity-block", "MinCount": "2", "MaxCount": "2",
        "CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId": "cr-1",
        "ClientToken": "shakedown-cr-1", "NetworkInterface.1.InterfaceType": "interface",
        "NetworkInterface.40.InterfaceType": "efa-only", "NetworkInterface.40.DeviceIndex": "0",
        "NetworkInterface.40.NetworkCardIndex": "31"}.items()
    assert answer("place", tmp_path / "hosts")["order"] == ["gpu1", "gpu2"]


@pytest.mark.parametrize("kind, cards, flags, with_efa, with_address", [
    ("p5.48xlarge", 32, [], range(32), range(0, 32, 4)),
    ("p5.48xlarge", 32, ["--addresses", "1"], range(32), [0]),
    ("p6-b300.48xlarge", 17, [], range(1, 17), [0, *range(1, 17, 2)]),
    ("p6e-gb300.36xlarge", 17, [], [1, 5, 9, 13], [0, 1, 5, 9, 13])])
def test_each_type_gets_its_efa_cards_and_addresses_for_tcp(ec2, kind, cards, flags, with_efa,
                                                            with_address):
    ec2.actions.update({
        "DescribeCapacityReservations": lambda _: {
            "capacityReservationSet": [{**BLOCK, "instanceType": kind}]},
        "DescribeSubnets": lambda _: {"subnetSet": [{"availabilityZone": "us-east-1a"}]},
        "DescribeInstanceTypes": lambda _: {"instanceTypeSet": [
            {"networkInfo": {"efaSupported": True, "maximumNetworkCards": cards}}]},
        "RunInstances": lambda _: {"instancesSet": []}})
    interfaces = answer(*LAUNCH, *flags, env=ec2.environment())["request"]["NetworkInterfaces"]
    for wanted, expected in (("efa-only", with_efa), ("interface", with_address)):
        assert [each["NetworkCardIndex"] for each in interfaces
                if each["InterfaceType"] == wanted] == list(expected)
    assert len({(each["NetworkCardIndex"], each["DeviceIndex"]) for each in interfaces}) == len(
        interfaces)


@pytest.mark.parametrize("kind, time", [
    ("p6e-gb300.36xlarge", "10:30"), ("trn3u.48xlarge", "10:30"),
    ("u-p6e-gb200x72", "10:30"), ("p5e.48xlarge", "11:00")])
def test_ultraservers_are_reclaimed_an_hour_early(tmp_path, kind, time):
    (tmp_path / "saved.json").write_text(json.dumps({"CapacityReservations": [
        {"CapacityReservationId": "cr-1", "State": "active", "InstanceType": kind,
         "ReservationType": "capacity-block", "EndDate": "2099-01-03T11:30:00+00:00"}]}))
    assert f"2099-01-03T{time}:00Z" in shakedown("capacity", "status", "--from",
                                                 tmp_path / "saved.json").stdout


def test_status_gives_a_scheduled_blocks_size_and_its_real_end(tmp_path):
    size = {"Key": "aws:ec2capacityreservation:incrementalRequestedQuantity", "Value": "16"}
    (tmp_path / "saved.json").write_text(json.dumps({"CapacityReservations": [
        {"CapacityReservationId": "cr-1", "State": "scheduled", "TotalInstanceCount": 0,
         "ReservationType": "capacity-block", "EndDate": "2099-01-03T11:30:00+00:00",
         "Tags": [size]}]}))
    status = ["capacity", "status", "--from", tmp_path / "saved.json"]
    assert answer(*status)["reservations"][0]["instances"] == 16
    assert "2099-01-03T11:00:00Z" in shakedown(*status).stdout


def test_a_fee_in_another_currency_is_unknown_and_said_to_be(tmp_path):
    (tmp_path / "offers.json").write_text(json.dumps([{**OFFERS[0], "CurrencyCode": "CNY"}]))
    reply = answer("capacity", "find", "--from", tmp_path / "offers.json")
    assert reply["offers"][0]["fee_usd"] is None
    assert reply["warnings"] == ["cb-short states no fee in US dollars"]
