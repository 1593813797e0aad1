"""Runs the built shakedown as its users do."""

import contextlib
import itertools
import json
import os
import random
import socket
import subprocess
import time
from pathlib import Path

from schemas import check_answer

ROOT = Path(__file__).resolve().parents[3]
DATA = ROOT / "tests" / "system" / "data"
STORED = ROOT / "tests" / "system" / "stored"
BIN = Path(os.environ.get("SHAKEDOWN_BIN", ROOT / "build" / "bin")).resolve()
# For the tests whose body runs in another folder.
os.environ["SHAKEDOWN_BIN"] = str(BIN)
SHAKEDOWN = str(BIN / "shakedown")


def environment(extra=None):
    # A child that imports this file may start in another folder.
    own = {"PATH": f"{BIN}:{os.environ['PATH']}", "SHAKEDOWN_BIN": str(BIN)}
    return {**os.environ, **own, **(extra or {})}


def shakedown(*arguments, expect=0, env=None, timeout=180, **options):
    """Run a command, check its exit code (unless `expect` is None) and return the process."""
    done = subprocess.run(
        [SHAKEDOWN, *map(str, arguments)], env=environment(env), timeout=timeout,
        capture_output=True, text=True, errors="replace", **options)
    assert expect is None or done.returncode == expect, (
        f"exit {done.returncode}, not {expect}\n{done.stdout}\n{done.stderr}")
    check_answer(done.stdout)
    return done


def answer(*arguments, **options):
    """The JSON that a command prints."""
    return json.loads(shakedown(*arguments, "--json", **options).stdout)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def free_ports(count):
    """From below the range in which the kernel gives ports to the tests that run meanwhile."""
    def is_free(port):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return True
        return False
    ports = random.sample(range(20_000, 29_000), 1000)
    return list(itertools.islice(filter(is_free, ports), count))


def processes_with(marker):
    """Ids of the live processes whose command line or environment holds `marker`."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            text = (folder / "cmdline").read_bytes() + (folder / "environ").read_bytes()
        except OSError:
            continue
        if marker.encode() in text:
            found.append(int(folder.name))
    return found
