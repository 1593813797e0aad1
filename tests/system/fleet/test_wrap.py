"""Agents inside a stand-in for docker, whose processes are no descendants of its client."""

import os
import socket
import subprocess
import sys
import threading
import uuid

import pytest
from harness import SHAKEDOWN, environment, processes_with, wait_until
from recipes import dry_run, write_recipe

CLIENT = """
import os, socket, sys, threading
engine = socket.socket(socket.AF_UNIX)
engine.connect("\\0" + sys.argv[1])
inside, ours = os.pipe()
socket.send_fds(engine, ["\\0".join(sys.argv[2:]).encode()], [inside, 1, 2])
def relay():
    while data := os.read(0, 65536):
        os.write(ours, data)
    os.close(ours)
threading.Thread(target=relay, daemon=True).start()
engine.recv(1)
"""


@pytest.fixture
def engine():
    """The name of a socket whose commands this process starts, with that name as CONTAINER."""
    name = uuid.uuid4().hex

    def contain(client):
        words, streams, *_ = socket.recv_fds(client, 65536, 3)
        with client, subprocess.Popen(
                words.split(b"\0"), stdin=streams[0], stdout=streams[1], stderr=streams[2],
                env=environment({"CONTAINER": name}), start_new_session=True):
            for stream in streams:
                os.close(stream)

    def serve():
        while True:
            threading.Thread(target=contain, args=[server.accept()[0]], daemon=True).start()

    server = socket.socket(socket.AF_UNIX)
    server.bind("\0" + name)
    server.listen()
    threading.Thread(target=serve, daemon=True).start()
    return name


def test_teardown_reaches_inside_even_when_the_client_is_killed(tmp_path, engine):
    (tmp_path / "client.py").write_text(CLIENT)
    recipe = write_recipe(tmp_path, {
        '"local"': f'"local"\nwrap = "{sys.executable} {tmp_path}/client.py {engine}"',
        "sh job.sh": "setsid sleep 100 & touch in-$CONTAINER-$RANK; sleep 100"})
    with subprocess.Popen([SHAKEDOWN, "pilot", recipe, "--out", tmp_path / "run"]) as pilot:
        try:
            wait_until(lambda: len(list(tmp_path.glob(f"in-{engine}-*"))) == 2)
            assert processes_with(f"CONTAINER={engine}")
        finally:
            pilot.kill()
    wait_until(lambda: not processes_with(engine))


def test_the_wrap_goes_through_sshs_shell(tmp_path):
    recipe = write_recipe(tmp_path, {'"local"': '"ssh"\nwrap = ["apptainer", "exec", "a b.sif"]'})
    assert dry_run(recipe)["launcher_lines"][0].endswith(
        "a1 'apptainer exec '\\''a b.sif'\\'' COMMAND'")


@pytest.mark.parametrize("flags", ["--rm", "-it", "-i -d"])
def test_a_container_that_would_not_pass_input_is_refused(tmp_path, flags):
    recipe = write_recipe(tmp_path, {'"local"': f'"local"\nwrap = "docker run {flags} image"'})
    error = dry_run(recipe, expect=2)["error"]
    assert error["line"] == 3 and "-i" in error["next_step"]
