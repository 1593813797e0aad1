"""Steps optimizers in many ways, each in a process of its own, and prints the ticks of each."""

import json
import os
import sys
import types

import torch
from shakedown_step_clock import PIPE, StepClock


def weights():
    parameter = torch.nn.Parameter(torch.ones(2))
    parameter.grad = torch.ones(2)
    return parameter


def steps(*optimizers):
    for _ in range(5):
        for optimizer in optimizers:
            optimizer.step()


def one():
    steps(torch.optim.SGD([weights()], lr=0.1))


def several():
    steps(torch.optim.SGD([weights()], lr=0.1), torch.optim.SGD([weights()], lr=0.1))


def nested():
    class Outer(torch.optim.SGD):
        def step(self):
            super().step()

    torch.optim.SGD([weights()], lr=0.1)
    steps(Outer([weights()], lr=0.1))


def part_by_part():
    parts = [weights(), weights(), weights()]
    optimizer = torch.optim.SGD(parts[:1], lr=0.1)
    for part in parts * 5:
        optimizer.param_groups[0]["params"] = [part]
        optimizer.step()


def resumed():
    parameter = weights()
    optimizer = torch.optim.Adam([parameter])
    optimizer.state[parameter] = {
        "step": torch.tensor(700.0), "exp_avg": torch.zeros(2), "exp_avg_sq": torch.zeros(2)}
    steps(optimizer)


def diverging():
    parameter = weights()
    optimizer = torch.optim.SGD([parameter], lr=0.1)
    for gradient in ["1", "1", "nan", "1"]:
        parameter.grad.fill_(float(gradient))
        optimizer.step()


def on_a_gpu():
    """A stand-in GPU that is two steps behind, takes 250 ms for each, and cannot be waited for."""
    events = []

    class Event:
        def __init__(self, enable_timing):
            self.number = len(events)

        def record(self, stream):
            events.append(self)

        def query(self):
            return self.number < len(events) - 2

        def elapsed_time(self, later):
            return 250 * (later.number - self.number)

    class Weights:
        is_cuda, device = True, 0

    clock = StepClock(types.SimpleNamespace(cuda=types.SimpleNamespace(
        Event=Event, current_stream=str, is_current_stream_capturing=bool)))
    optimizer = types.SimpleNamespace(param_groups=[{"params": [Weights()]}], state={})
    for _ in range(5):
        clock.after_step(optimizer)


os.mkfifo(PIPE)
pipe = os.open(PIPE, os.O_RDWR | os.O_NONBLOCK)
# What the first optimizer imports is slow, and the children can share it.
torch.optim.SGD([weights()], lr=0.1)
ticks = {}
for way in sys.argv[1:]:
    if os.fork() == 0:
        globals()[way]()
        os._exit(0)
    assert os.wait()[1] == 0
    ticks[way] = [line.split()[2:] for line in os.read(pipe, 65536).decode().splitlines()]
print(json.dumps(ticks))
