"""Ctrl-C, as a terminal sends it."""

import os
import signal
import subprocess

from harness import SHAKEDOWN, environment, processes_with, wait_until


def interrupt(folder, moment, *arguments):
    """Interrupt the command once it has said `moment`, or that holds; it must leave nothing."""
    temporary, log = folder / "tmp", folder / "said"
    temporary.mkdir()
    reached = moment if callable(moment) else lambda: moment in log.read_text()
    with log.open("w") as said, subprocess.Popen(
            [SHAKEDOWN, *map(str, arguments)], env=environment({"TMPDIR": str(temporary)}),
            start_new_session=True, stdout=said, stderr=said) as command:
        try:
            wait_until(lambda: reached() or command.poll() is not None, 180)
            assert command.poll() is None, log.read_text()
            os.killpg(command.pid, signal.SIGINT)
            assert command.wait(30) != 0
        finally:
            command.kill()
    wait_until(lambda: not processes_with(f"TMPDIR={temporary}"))
    assert list(temporary.iterdir()) == []
