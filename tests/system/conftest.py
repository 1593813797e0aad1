"""Fixtures that several folders share."""

import os
import signal
import sys

import pytest
from stores import seaweedfs

# A suite that was started in the background ignores Ctrl-C, and so would all that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def plain_python(tmp_path_factory):
    """Each preflight asks each host's python3, which takes 20 times as long behind pyenv's shim."""
    folder = tmp_path_factory.mktemp("python")
    for name in ("python", "python3"):
        (folder / name).symlink_to(sys.executable)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("weed")) as env:
        yield env
