"""Topology files: what `inspect` says of each, and how `place` joins or refuses them."""

import json

import pytest
from harness import answer

TREE = """\
# Two cores above the same spine.
SwitchName=core1 Switches=spine,edge3
switchname=core2 switches=spine
SwitchName=spine Switches=edge[1-2] Nodes=n[1-4]
SwitchName = edge1 Nodes=n[1,3] LinkSpeed=1
SwitchName=edge2 \\
  Nodes=n2,n4,n10
SwitchName=edge3 Nodes=r[1-2]n[01-02]
SwitchName=no-topology Nodes=lost
"""


def aws_host(number, nodes=("top", "mid", "leaf"), **more):
    return {"InstanceId": f"i-{number}", "InstanceType": "p5.48xlarge", "NetworkNodes": nodes,
            "AvailabilityZone": "us-east-1a", "ZoneId": "use1-az4", **more}


def reply(*hosts, **more):
    return json.dumps({"Instances": hosts, **more}, indent=1) + "\n"


def described(*changes):
    return json.dumps({"Reservations": [{"Instances": [
        {"InstanceId": f"i-{n}", "InstanceType": "p5.48xlarge", "PrivateIpAddress": f"10.0.0.{n}",
         "PrivateDnsName": f"ip-10-0-0-{n}.ec2.internal", "State": {"Name": "running"},
         "Placement": {"AvailabilityZone": "us-east-1a"},
         "Tags": [{"Key": "Name", "Value": "worker"}], **change}
        for n, change in enumerate(changes, 1)]}]})


def nodes(**labels_by_name):
    return json.dumps({"kind": "List", "items": [
        {"kind": "Node", "metadata": {"name": name, "labels": labels}}
        for name, labels in labels_by_name.items()]})


@pytest.fixture
def run(tmp_path):
    def run(command, *texts, flags=(), expect=0):
        for number, text in enumerate(texts):
            (tmp_path / f"file{number}").write_text(text)
        return answer(command, *(f"file{number}" for number in range(len(texts))), *flags,
                      cwd=tmp_path, expect=expect)
    return run


@pytest.mark.parametrize("text, expected", [
    (TREE, {"format": "slurm-tree", "hosts": 10, "unplaced": 1, "zones": None, "layers": 3,
            "groups_per_layer": [1, 2, 3], "largest_bottom_group": 4,
            "host_names": "lost n1 n2 n3 n4 n10 r1n01 r1n02 r2n01 r2n02".split()}),
    ("BlockName=b1 Nodes=n[1-4]\nBlockName=b2 Nodes=n[5-6]\nBlockName=b3\nBlockSizes=2,4\n",
     {"format": "slurm-block", "groups_per_layer": [2], "block_sizes": [2, 4]}),
    ("BlockName=b1 BlockIndex=0 Nodes=n[1-2] BlockSize=2\n"
     "AggregatedBlock=b1,b2 BlockIndex=2 Nodes=n[1-2] BlockSize=4\n", {"hosts": 2}),
    (reply(aws_host(1), NextToken="x") + reply(aws_host(2, None), aws_host(3, list("abcd"))),
     {"format": "aws-topology", "hosts": 3, "unplaced": 1, "zones": 1, "more_pages": False,
      "groups_per_layer": [2, 2, 2, 2]}),
    (reply(aws_host(1), NextToken="x"), {"hosts": 1, "more_pages": True}),
    (described({}, {}), {"format": "aws-instances", "host_names": ["i-1", "i-2"], "layers": 0}),
    ("NAME PHYSICAL_HOST\nv0\nv1\t/c/r1/h1\nv2 /c/r1/h2\nv3,/c/r2/h3\n",
     {"format": "gcp-physical-host", "hosts": 4, "unplaced": 1, "groups_per_layer": [1, 2]}),
    (json.dumps([{"name": "v1", "zone": "x/zones/a", "resourceStatus": {"physicalHost": "/c/r/h"}},
                 {"name": "v2", "zone": "x/zones/b"}]),
     {"format": "gcp-physical-host", "unplaced": 1, "zones": 2, "layers": 2}),
    (nodes(a={"cloud.google.com/gce-topology-block": "b", "cloud.google.com/gce-topology-host": "h",
              "cloud.google.com/gce-topology-subblock": "s"},
           b={"topology.k8s.aws/network-node-layer-2": "orphan"}),
     {"format": "kubernetes", "unplaced": 1, "groups_per_layer": [1, 1]}),
    ("a[1-2] zone=a\nb1 slots=8 zone=b\n", {"format": "hosts-file", "hosts": 3, "zones": 2}),
])
def test_inspect_summarises_each_format(run, text, expected):
    told = run("inspect", text)
    assert told["kind"] == "topology"
    assert {key: told["summary"][key] for key in expected} == expected


@pytest.mark.parametrize("text, line, cause", [
    ("SwitchName=l Nodes=n1\nSwitchName=a Switches=b,l\nSwitchName=b Switches=a\n", 2, "cycle"),
    ("SwitchName=t Switches=a\nSwitchName=a Switches=a\n", 2, "cycle"),
    ("SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2\n", 2, "duplicate switch"),
    ("\nSwitchName=a Nodes=n[1-3],n2\n", 2, "duplicate host"),
    ("a1\na2\na1\n", 3, "duplicate host"),
    ("v1 /a/b/c\nv1 /a/b/d\n", 2, "duplicate host"),
    (reply(aws_host(1), aws_host(1)), 15, "duplicate host"),
    ("\nSwitchName=a Nodes=n[1-1000000000]\n", 2, "more than 1000000 hosts"),
    ("SwitchName=a Nodes=n[1-1000]x[1-1000]y[1-1000]\n", 1, "more than 1000000 hosts"),
    (reply(aws_host(1), NextToken="x"), 15, "page is missing"),
    ("SwitchName=t Switches=gone\n", 1, "not defined"),
    ("SwitchName=a Nodse=n1\n", 1, "Nodse"),
    ("SwitchName=a Nodes=n1;reboot\n", 1, "not a host name"),
    (reply(aws_host(1, "top")), 4, "not a list"),
    (reply(aws_host(1))[:60], 5, "JSON"),
    ('{"Instances": [\n,]}', 2, "broken JSON"),
    (reply(aws_host(1)) + "$ exit\n", 16, "expected JSON"),
    ("[" * 5000, 1, "nested too deeply"),
    ("INSTANCES\tus-east-1a\ti-1\n", 1, "saved as text"),
], ids=lambda value: str(value)[:24])
def test_place_refuses_a_bad_file_at_its_line(run, text, line, cause):
    error = run("place", text, expect=2)["error"]
    assert (error["file"], error["line"]) == ("file0", line) and cause in error["cause"]


def test_a_host_under_two_leaves_stays_under_the_first_with_a_warning(run):
    placed = run("place", "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[2-3]\n",
                 flags=["--use", 2])
    assert sorted(placed["order"]) == ["n1", "n2"]
    assert any("two leaves" in warning and "n2" in warning for warning in placed["warnings"])


def test_pages_may_lie_in_several_files(run):
    assert len(run("place", reply(aws_host(1), NextToken="x"), reply(aws_host(2)))["order"]) == 2


def test_describe_instances_gives_names_and_adds_no_login_node_or_stopped_host(run):
    instances = described({}, {}, {"InstanceType": "t3.large"}, {"State": {"Name": "stopped"}})
    placed = run("place", reply(aws_host(1)), instances)
    assert sorted(placed["order"]) == ["ip-10-0-0-1.ec2.internal", "ip-10-0-0-2.ec2.internal"]
    assert placed["unplaced"] == ["ip-10-0-0-2.ec2.internal"]
    assert "zone" not in placed["layers"]
    assert sum("left out 1 host" in warning for warning in placed["warnings"]) == 2


def test_a_hosts_file_chooses_and_names_hosts_by_any_of_their_names(run):
    placed = run("place", "ip-10-0-0-1\n10.0.0.2\ngpu3 address=10.0.0.3\nnew zone=us-east-1a\n",
                 reply(*map(aws_host, range(1, 5))), described({}, {}, {}, {}))
    assert sorted(placed["order"]) == ["10.0.0.2", "gpu3", "ip-10-0-0-1", "new"]
    assert placed["unplaced"] == ["new"] and "zone" not in placed["layers"]


def test_a_hosts_file_that_shares_no_name_with_the_topology_is_refused(run):
    error = run("place", reply(aws_host(1)), "gpu1\n", expect=2)["error"]
    assert "describe-instances" in error["next_step"]


def test_one_host_under_two_of_its_names_is_a_duplicate(run):
    error = run("place", described({}), "ip-10-0-0-1\n10.0.0.1\n", expect=2)["error"]
    assert error["line"] == 2 and "duplicate" in error["cause"]


@pytest.mark.parametrize("change, zones_differ", [
    ({"AvailabilityZone": "us-east-1c"}, False), ({"ZoneId": "use1-az6"}, True)])
def test_zones_are_compared_by_id(run, change, zones_differ):
    placed = run("place", reply(aws_host(1)), reply(aws_host(2, **change)))
    assert ("zone" in placed["layers"]) == zones_differ
