"""The agent's promise: nothing that it started outlives it, its input or its lease."""

import json
import signal
import subprocess
import uuid

import pytest
from harness import SHAKEDOWN, processes_with, wait_until

# A child that ignores SIGTERM, in a session of its own, whose parent has gone.
ESCAPE = "(setsid sh -c 'trap \"\" TERM; echo up; while :; do sleep 1; done' &); sleep 600"


class Agent:
    def __init__(self, *options):
        self.marker = uuid.uuid4().hex
        self.process = subprocess.Popen([SHAKEDOWN, "agent", *options], text=True, bufsize=1,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def order(self, **order):
        print(json.dumps({"id": 1, **order}), file=self.process.stdin, flush=True)

    def start(self, script):
        self.order(op="start", spec={"argv": ["sh", "-c", script], "env": {"MARK": self.marker}})

    def until(self, event):
        """The messages up to the first of this kind, without the beats."""
        messages = []
        for line in filter(str.strip, self.process.stdout):
            message = json.loads(line)
            if "id" in message:
                messages.append(message)
            if message["event"] == event:
                return messages
        raise AssertionError(f"the agent ended before {event}: {messages}")

    def left(self):
        return processes_with(self.marker)


@pytest.fixture
def start_agent():
    agents = []

    def start(*options):
        agents.append(Agent(*options))
        return agents[-1]

    yield start
    for agent in agents:
        agent.process.kill()
        agent.process.wait()


def test_output_is_stamped_and_precedes_the_end(start_agent):
    agent = start_agent()
    agent.start(r"printf 'one\r\ntwo\377\n'; sleep 0.3; printf unfinished; exit 3")
    *lines, end = agent.until("end")
    assert [line["text"] for line in lines] == ["one", "two\ufffd", "unfinished"]
    assert lines[0]["at_s"] < lines[2]["at_s"] <= end["at_s"]
    assert end["status"] == {"code": 3, "signal": None}


def test_a_signal_is_told_from_an_exit_code(start_agent):
    agent = start_agent()
    agent.start("kill -KILL $$")
    assert agent.until("end")[-1]["status"] == {"code": 137, "signal": 9}


def test_a_missing_program_is_named(start_agent):
    agent = start_agent()
    agent.order(op="start", spec={"argv": ["no-such-program"]})
    line, end = agent.until("end")
    assert "no-such-program" in line["text"]
    assert end["status"]["code"] == 127


def test_the_end_of_a_stopped_process_confirms_that_all_is_gone(start_agent):
    agent = start_agent()
    agent.start(ESCAPE)
    agent.until("line")
    agent.order(op="stop", grace_s=0.1)
    agent.until("end")
    assert agent.left() == []


@pytest.mark.parametrize("ending", ["input closes", "SIGKILL", "SIGTERM", "lease lapses"])
def test_nothing_outlives_the_agent(start_agent, ending):
    agent = start_agent(*(["--lease", "3s"] if ending == "lease lapses" else []))
    agent.start(ESCAPE)
    agent.until("line")
    assert agent.left()
    if ending == "input closes":
        agent.process.stdin.close()
    elif ending.startswith("SIG"):
        agent.process.send_signal(getattr(signal, ending))
    agent.process.wait(timeout=30)
    wait_until(lambda: not agent.left())


def test_scratch_goes_with_the_agent_and_other_folders_stay(start_agent, tmp_path):
    (tmp_path / "checkpoints").mkdir()
    agent = start_agent()
    agent.order(op="task", name="make_scratch", arguments={"parent": str(tmp_path), "name": "new"})
    assert agent.until("result")[-1]["value"] == str(tmp_path / "new")
    agent.order(op="task", name="remove_scratch", arguments={"path": str(tmp_path / "checkpoints")})
    agent.until("result")
    agent.process.stdin.close()
    agent.process.wait(timeout=30)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoints"]
