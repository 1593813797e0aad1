"""Durable storage for tests: a real S3 server on loopback, and the real tools."""

import contextlib
import os
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest
from harness import ROOT, STORED, free_ports, wait_until

TOOL_PATH = os.pathsep.join([str(ROOT / "build/tools/aws/bin"), os.environ["PATH"],
                             str(ROOT / "build/tools/seaweedfs/bin")])
BUCKET = "checkpoints"
FIRST_STORE = STORED / "store-layout-1"


def need(program):
    return shutil.which(program, path=TOOL_PATH) or pytest.skip(f"{program} is not installed")


def client_environment(endpoint):
    """aws, and rclone's remote `store`, know this endpoint and nothing of their user's."""
    # Debian's rclone cannot reach any S3 while this is set.
    os.environ.pop("AWS_CA_BUNDLE", None)
    remote = {"TYPE": "s3", "PROVIDER": "SeaweedFS", "ENDPOINT": endpoint,
              "ACCESS_KEY_ID": "testing", "SECRET_ACCESS_KEY": "testing"}
    return {"PATH": TOOL_PATH, "NO_PROXY": "127.0.0.1", "AWS_ENDPOINT_URL": endpoint,
            "AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_MAX_ATTEMPTS": "1", "RCLONE_CONFIG": os.devnull,
            **{f"RCLONE_CONFIG_STORE_{key}": value for key, value in remote.items()}}


def unreachable_environment():
    return client_environment(f"http://127.0.0.1:{free_ports(1)[0]}")


@contextlib.contextmanager
def seaweedfs(folder):
    """Gives the clients' environment."""
    flags = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer")
             for kind in ("", ".grpc")]
    ports = free_ports(len(flags))
    endpoint = f"http://127.0.0.1:{ports[0]}"
    keys = folder / "s3.json"
    keys.write_text('{"identities": [{"name": "anonymous", "actions": ["Admin"]}, {"name": "t", '
                    '"credentials": [{"accessKey": "testing", "secretKey": "testing"}], '
                    '"actions": ["Admin"]}]}')

    def takes(path, data=None):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError):
            return direct.open(urllib.request.Request(f"{endpoint}/{path}", data, method="PUT"),
                               timeout=30).close() is None

    with open(folder / "weed.log", "w") as log, subprocess.Popen(
            [need("weed"), "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=.",
             "-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=500",
             "-master.electionTimeout=1s", f"-s3.config={keys}", "-filer.localSocket=filer.sock",
             "-s3.localSocket=s3.sock", *(f"{flag}={port}" for flag, port in zip(flags, ports))],
            cwd=folder, stdout=log, stderr=log) as server:
        try:
            wait_until(lambda: takes(BUCKET), 90)
            wait_until(lambda: takes(f"{BUCKET}/ready", b"x" * 100_000), 90)
            yield client_environment(endpoint)
        finally:
            server.kill()
            for port in ports:
                for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    leftover.unlink()
