"""Runs `shakedown supervise` inside a lab, in the current folder, and breaks things."""

import functools
import json
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from supervision.job import folded

JOB = [sys.executable, "-S", str(Path(__file__).with_name("job.py"))]
# Leaves each process's id where a fault can find it. torchrun would spoil a "$$".
NOTE_PID = ["sh", "-c", 'cut -d" " -f4 /proc/self/stat > "pid-$(hostname)"; exec "$@"', "sh"]
FAULTS = ["kill rank", "freeze rank", "kill host", "freeze host", "cut host", "kill in checkpoint",
          "kill supervisor"]
# Ways to disturb a job that is healthy. The first three need the launcher FLAKY.
HARMLESS = ["drop line", "stall line", "lose network", "pause supervisor", "evaluate", "compile",
            "save"]
FLAKY = [sys.executable, "-S", str(Path(__file__).with_name("flaky_line.py")), "{host}"]
Event = dict[str, Any]


def until(condition: Callable[[], Any], seconds: float = 90) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain\n" + Path("messages").read_text()
        time.sleep(0.02)
    return result


def on_host(host: str, script: str) -> None:
    subprocess.run(["shakedown", "lab", "exec", host, "--", "sh", "-ec", script], check=True,
                   stdin=subprocess.DEVNULL)


def finished_checkpoints() -> list[str]:
    return sorted(marker.parent.name for marker in Path("checkpoints").glob("*/COMPLETE"))


def job_processes() -> list[str]:
    """The states of those that are alive, on any host."""
    states = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if b"\0SHAKEDOWN_RUN=" in b"\0" + (folder / "environ").read_bytes():
                states.append((folder / "stat").read_text().rpartition(") ")[2][0])
        except OSError:
            continue
    return states


class Run:
    def __init__(self, hosts: str, spares: str, command: Sequence[str], *options: str):
        for name, listed in ("hosts", hosts), ("spares", spares):
            Path(name).write_text("".join(f"{host} zone={host[0]}\n" for host in listed.split()))
        self.line = ["shakedown", "supervise", "--hosts", "hosts", "--spares", "spares", "--json",
                     "--checkpoints", "checkpoints", "--out", "out", *options, "--", *NOTE_PID,
                     *command]
        self.spares = spares.split()
        self.frozen: list[str] = []
        self.start()

    def start(self) -> None:
        with open("messages", "a") as messages:
            self.process = subprocess.Popen(self.line, stdout=subprocess.PIPE, stderr=messages,
                                            stdin=subprocess.DEVNULL)

    def events(self, kind: str = "") -> list[Event]:
        journal = Path("out/journal.jsonl")
        lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
        return [event for event in map(json.loads, lines) if kind in ("", event["event"])]

    def hosts(self) -> list[str]:
        return [host["name"] for host in self.events("started")[-1]["hosts"]]

    def await_progress(self, start: int) -> None:
        """Until this start, or a later one, has finished a checkpoint."""
        def has_progressed() -> bool:
            assert self.process.poll() is None, Path("messages").read_text()
            kinds = [event["event"] for event in self.events()]
            latest = kinds[::-1][:kinds[::-1].index("started")] if "started" in kinds else []
            return (kinds.count("started") >= start and "stopped" not in latest
                    and "stepping" in latest and "checkpoint" in latest[:latest.index("stepping")])
        until(has_progressed)

    def inflict(self, fault: str, host: str) -> float:
        """Returns the time just before the fault."""
        at_s = time.time()
        verb, _, target = fault.partition(" ")
        if target == "host":
            subprocess.run(["shakedown", "lab", verb, host], check=True, capture_output=True)
            self.frozen += [host] if verb == "freeze" else []
        elif target == "supervisor":
            self.process.kill()
            self.process.communicate()
            adoptions = len(self.events("adopted"))
            self.start()
            until(lambda: len(self.events("adopted")) > adoptions)
        else:
            wait = ('until for d in checkpoints/step-*; do :; done; [ ! -e "$d/COMPLETE" ]; '
                    'do sleep 0.01; done; ' if target == "in checkpoint" else "")
            name = "KILL" if verb == "kill" else "STOP"
            on_host(host, f"{wait}date +%s.%N > fault; kill -{name} $(cat pid-{host})")
            at_s = float(Path("fault").read_text())
        return at_s

    def disturb(self, event: str, host: str, seconds: float) -> None:
        """Returns once it is over, and the supervisor has seen a new step."""
        if event == "pause supervisor":
            self.process.send_signal(signal.SIGSTOP)
            time.sleep(seconds)
            self.process.send_signal(signal.SIGCONT)
        elif event in ("evaluate", "compile", "save"):
            Path("next-pause").write_text(f"{event} {seconds}")
            Path("next-pause").rename("pause")
            until(lambda: not Path("pause").exists())
        else:
            kind = "stalled" if event == "stall line" else "refused"
            hosts = self.hosts() + self.spares if event == "lose network" else [host]
            for each in hosts:
                Path(f"{kind}-{each}").touch()
            time.sleep(1 if event == "drop line" else seconds)
            for each in hosts:
                Path(f"{kind}-{each}").unlink()
        step = int(finished_checkpoints()[-1][5:]) + 5
        until(lambda: (json.loads(Path("out/status.json").read_text())["step"] or 0) > step)

    def answer(self, expect: int = 0) -> Any:
        """Waits for the end, and checks what must hold after any run."""
        output, _ = self.process.communicate(timeout=180)
        assert self.process.returncode == expect, Path("messages").read_text()
        left = job_processes()
        assert not set(left) - ({"T"} if self.frozen else set()), f"processes are left: {left}"
        if Path("pulse").exists():
            starts = [int(line) for line in Path("pulse").read_text().split()]
            assert starts == sorted(starts), "two copies of the job ran at once"
        return json.loads(output)

    def finish(self) -> Any:
        """Lets job.py end, and checks that it did every step once."""
        Path("finish").touch()
        answer = self.answer()
        steps, digest = Path("result").read_text().split()
        assert digest == functools.reduce(folded, range(1, int(steps) + 1), "")
        return answer


def in_new_lab(folder: Path, shakedown: str, lab: Sequence[str], function: Callable[..., Any],
               *arguments: Any) -> Any:
    """Calls a module's function inside a lab of its own. Arguments and result pass as JSON."""
    source = Path(function.__code__.co_filename)
    script = (f"import json, sys; sys.path = {sys.path!r}; import {source.stem} as module; "
              "print(json.dumps("
              f"module.{function.__name__}(*json.loads({json.dumps(arguments)!r}))))")
    done = subprocess.run(
        [shakedown, "lab", "--delay", "0us", *lab, "--", sys.executable, "-c", script], cwd=folder,
        capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])
