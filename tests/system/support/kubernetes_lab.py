"""A real Kubernetes for the tests. As on a laptop, shakedown can reach only its API server."""

import contextlib
import hashlib
import io
import json
import os
import re
import shlex
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import ROOT, SHAKEDOWN, environment

TOOLS = ROOT / "build" / "tools" / "kubernetes"
BUSYBOX = TOOLS / "debian" / "bin" / "busybox"
IMAGE = "train:v7"


def archive(files, links=(), folders=()):
    """`files` maps names to bytes, and `links` are pairs of a name and its target."""
    def entry(name, **fields):
        info = tarfile.TarInfo(name.lstrip("/"))
        for key, value in {"mode": 0o755, **fields}.items():
            setattr(info, key, value)
        return info

    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name in folders:
            tar.addfile(entry(name, type=tarfile.DIRTYPE, mode=0o1777))
        for name, content in files.items():
            tar.addfile(entry(name, size=len(content)), io.BytesIO(content))
        for name, target in links:
            tar.addfile(entry(name, type=tarfile.SYMTYPE, linkname=target))
    return packed.getvalue()


def image(name, programs=()):
    """Busybox, the libraries that a copy of shakedown needs, and `programs`."""
    needed = subprocess.run(["ldd", SHAKEDOWN, *programs], capture_output=True, text=True).stdout
    files = {path: Path(path).read_bytes() for path in re.findall(r"(/\S+) \(0x", needed)}
    files |= {f"bin/{Path(path).name}": Path(path).read_bytes() for path in (BUSYBOX, *programs)}
    applets = subprocess.check_output([BUSYBOX, "--list"], text=True).split()
    layer = archive(files, [(f"bin/{each}", "busybox") for each in applets if each != "busybox"],
                    ["tmp"])
    config = {"os": "linux", "architecture": {"x86_64": "amd64"}.get(os.uname().machine, "arm64"),
              "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "infinity"]},
              "rootfs": {"type": "layers",
                         "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]}}
    manifest = [{"Config": "config", "RepoTags": [name], "Layers": ["layer"]}]
    return archive({"manifest.json": json.dumps(manifest).encode(),
                    "config": json.dumps(config).encode(), "layer": layer})


class Cluster:
    def __init__(self, process, folder):
        self.process = process
        own_user = [] if os.geteuid() == 0 else ["--preserve-credentials"]
        self.enter = ["nsenter", "--target", str(process.pid), "--user", "--net", "--mount",
                      *own_user]
        # The real kubectl, where the API server's address leads to it.
        kubectl = shlex.join([*self.enter, "env", "HOME=/run/lab", "KUBECONFIG=/run/lab/kubeconfig",
                              "/run/tools/bin/kubectl"])
        self.program = folder / "kubectl"
        self.program.write_text(f'#!/bin/sh\nexec {kubectl} "$@"\n')
        self.program.chmod(0o755)
        self.env = {"PATH": f"{folder}:{environment()['PATH']}"}

    def kubectl(self, *arguments, text=None):
        done = subprocess.run([self.program, *arguments], input=text, text=True,
                              capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def apply(self, manifest):
        self.kubectl("apply", "-f", "-",
                     text=manifest if isinstance(manifest, str) else json.dumps(manifest))

    def pods(self, *selection):
        return json.loads(self.kubectl("get", "pods", "-A", "-o", "json", *selection))["items"]

    def running(self):
        """shakedown's pods that run, by node."""
        return {pod["spec"]["nodeName"]: pod for pod in self.pods("-l", "shakedown/run")
                if pod["status"]["phase"] == "Running"
                and "deletionTimestamp" not in pod["metadata"]}

    def load(self, packed_image, nodes):
        for node in nodes:
            subprocess.run([*self.enter, "/run/tools/debian/usr/bin/ctr", "--namespace=k8s.io",
                            f"--address=/run/lab/{node}/containerd.sock", "images", "import",
                            "--no-unpack", "-"],
                           input=packed_image, check=True, capture_output=True)

    def offer(self, node, resources):
        """Only the node's status has them, which is all that the scheduler looks at."""
        self.kubectl("patch", "node", node, "--subresource=status", "--type=merge", "--patch",
                     json.dumps({"status": {"capacity": resources, "allocatable": resources}}))

    def lose(self, node):
        print(node, file=self.process.stdin, flush=True)


@contextlib.contextmanager
def kubernetes(folder, nodes):
    """Each node has the image and two GPUs."""
    if not (TOOLS / "bin" / "kubelet").exists():
        pytest.skip("Kubernetes is not in build/tools; scripts/test installs it")
    with subprocess.Popen([Path(__file__).with_suffix(".sh"), TOOLS, *nodes], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            packed_image = image(IMAGE)
            assert process.stdout.readline() == "ready\n"
            cluster = Cluster(process, folder)
            cluster.load(packed_image, nodes)
            for node in nodes:
                cluster.offer(node, {"nvidia.com/gpu": "2"})
            yield cluster
        finally:
            process.kill()
