"""A loopback endpoint that follows EC2's query API, for the real `aws` command to talk to.

To add an action, put a function in `FakeEc2.actions`. It takes the request's parameters, and
returns the reply's members by their XML names or raises `Refusal`.
"""

import functools
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

import pytest
from harness import ROOT

# The first version that knows UltraServers.
OLDEST_AWS = (2, 27, 50)


@functools.cache
def find_aws():
    for program in (ROOT / "build/tools/aws/bin/aws", shutil.which("aws")):
        if program and Path(program).exists():
            said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
            version = re.match(r"aws-cli/(\d+)\.(\d+)\.(\d+)", said)
            if version and tuple(map(int, version.groups())) >= OLDEST_AWS:
                return Path(program)
    return None


class Refusal(Exception):
    def __init__(self, code, message="The request was refused.", status=400):
        self.code, self.message, self.status = code, message, status


def xml(value):
    if isinstance(value, dict):
        return "".join(f"<{key}>{xml(member)}</{key}>" for key, member in value.items()
                       if member is not None)
    if isinstance(value, list):
        return "".join(f"<item>{xml(item)}</item>" for item in value)
    return str(value).lower() if isinstance(value, bool) else escape(str(value))


def listed(request, name):
    """The values of NAME.1, NAME.2 and so on."""
    return [value for key, value in request.items() if re.fullmatch(rf"{name}\.\d+", key)]


def page(request, items, usual_size):
    """One page of `items`, and the token of the next."""
    start = int(request.get("NextToken", "page-0").removeprefix("page-"))
    end = start + int(request.get("MaxResults", usual_size))
    return items[start:end], f"page-{end}" if end < len(items) else None


def instance(number, nodes, **changes):
    """An instance under these network nodes; with None, EC2 has no topology for it."""
    return {"id": f"i-{number:017x}", "nodes": nodes, "type": "p5.48xlarge", "group": None,
            "zone": "us-east-1a", "zone_id": "use1-az4", "block": None, "state": "running",
            "address": f"10.0.{number // 250}.{number % 250 + 1}", **changes}


def dns_name(host):
    return f"ip-{host['address'].replace('.', '-')}.ec2.internal"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        request["Region"] = self.headers["Authorization"].split("/")[2]
        self.server.requests.append(request)
        action = request["Action"]
        try:
            if action not in self.server.actions:
                raise Refusal("InvalidAction")
            members = {"requestId": "1", **self.server.actions[action](request)}
            status, body = 200, xml({f"{action}Response": members})
        except Refusal as refusal:
            error = {"Error": {"Code": refusal.code, "Message": refusal.message}}
            status, body = refusal.status, xml({"Response": {"Errors": error, "RequestID": "1"}})
        except ConnectionAbortedError:
            return
        self.send_response(status)
        self.send_header("Content-Type", "text/xml;charset=UTF-8")
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


class FakeEc2(ThreadingHTTPServer):
    """Use it in a `with`. An action that raises ConnectionAbortedError hangs up unanswered."""

    def __init__(self, folder, instances=()):
        self.aws = find_aws()
        if not self.aws:
            pytest.skip("needs aws 2.27.50 or later on PATH, or micromamba for scripts/test")
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = Path(folder)
        self.instances = list(instances)
        self.requests = []
        self.actions = {"DescribeInstanceTopology": self.describe_instance_topology,
                        "DescribeInstances": self.describe_instances}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def environment(self, **changes):
        """With this, `aws` reaches only this endpoint and sees none of the user's settings."""
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        links = self.folder / "aws-bin"
        if not links.exists():
            links.mkdir()
            (links / "aws").symlink_to(self.aws)
        return {"PATH": f"{links}:{os.environ['PATH']}", "HOME": str(self.folder),
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}",
                "AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy",
                "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", **changes}

    def requests_for(self, action):
        return [request for request in self.requests if request["Action"] == action]

    def chosen(self, request):
        ids, groups = listed(request, "InstanceId"), listed(request, "GroupName")
        if ids and "MaxResults" in request:
            raise Refusal("InvalidParameterCombination", "Give either ids or MaxResults.")
        if len(ids) > 100:
            raise Refusal("InvalidParameterValue", "Give at most 100 ids.")
        if unknown := set(ids) - {host["id"] for host in self.instances}:
            raise Refusal("InvalidInstanceID.NotFound", f"There is no instance {min(unknown)}.")
        return [host for host in self.instances
                if (not ids or host["id"] in ids) and (not groups or host["group"] in groups)]

    def describe_instance_topology(self, request):
        known = [host for host in self.chosen(request) if host["nodes"] is not None]
        hosts, token = page(request, known, 20)
        return {"nextToken": token, "instanceSet": [
            {"instanceId": host["id"], "instanceType": host["type"], "groupName": host["group"],
             "networkNodeSet": host["nodes"], "availabilityZone": host["zone"],
             "zoneId": host["zone_id"], "capacityBlockId": host["block"]} for host in hosts]}

    def describe_instances(self, request):
        hosts, token = page(request, self.chosen(request), 1000)
        return {"nextToken": token, "reservationSet": [{"reservationId": "r-1", "instancesSet": [
            {"instanceId": host["id"], "instanceType": host["type"],
             "instanceState": {"name": host["state"]}, "privateDnsName": dns_name(host),
             "privateIpAddress": host["address"], "placement": {"availabilityZone": host["zone"]}}
            for host in hosts]}]}
