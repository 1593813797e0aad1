"""Reports the end of each optimizer step of a PyTorch process, through a named pipe.

A line is "PID RANK COUNT STEPS_BEFORE TIME HEALTH". COUNT is the steps of this process so far.
STEPS_BEFORE is how many its optimizer had made before, or -1 if the optimizer does not count.
HEALTH is "nan" if the weights are seen to be spoiled, and otherwise "ok".
The line "ready" says that a process has the clock.
Whatever goes wrong here, the clock stops and the job goes on.
"""

from __future__ import annotations

import atexit
import os
import sys
import time

import shakedown_witness

TYPE_CHECKING = False  # Importing typing would slow the start of every Python.
if TYPE_CHECKING:
    from typing import Any, Callable

PIPE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "steps-" + os.uname().nodename)
RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")


class Reporter:
    """Never waits: a line that does not fit is dropped, and the next one covers its step."""

    def __init__(self) -> None:
        # With its reading end too, so that no write can raise SIGPIPE.
        self.pipe = os.open(PIPE, os.O_RDWR | os.O_NONBLOCK)
        ranks = [os.environ.get(name, "") for name in RANK_VARIABLES]
        self.sender = f"{os.getpid()} {next((rank for rank in ranks if rank.isdigit()), 0)}"
        self.count = 0

    def report(self, steps_before: int, at_s: float, is_spoiled: bool) -> None:
        self.count += 1
        health = "nan" if is_spoiled else "ok"
        self.say(f"{self.sender} {self.count} {steps_before} {at_s:.6f} {health}")

    def say(self, line: str) -> None:
        try:
            os.write(self.pipe, f"{line}\n".encode())
        except BlockingIOError:
            pass


class WeightSample:
    """One weight. A NaN loss spoils them all within a step, and many trainers hide or seldom log
    their loss."""

    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.value: Any = None
        self.copy: Any = None
        self.is_broken = False

    def take(self, weights: Any) -> None:
        if self.is_broken:
            return
        try:
            # Only this rank's own shard: anything else could start a collective.
            local = getattr(weights, "_local_tensor", weights).data
            if type(local) is not self.torch.Tensor or not local.numel():
                return
            if local.is_cuda:
                if self.copy is None:
                    self.copy = self.torch.zeros(
                        (), dtype=local.dtype, device="cpu", pin_memory=True)
                self.value = self.copy.copy_(local.as_strided((), ()), non_blocking=True)
            elif local.device.type == "cpu":
                self.value = float(local.as_strided((), ()))
        except Exception:
            self.is_broken, self.value = True, None

    def is_spoiled(self) -> bool:
        value = 0.0 if self.value is None else float(self.value)
        return value != value


class StepClock:
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.reporter: Reporter | None = None
        self.is_broken = False
        self.is_in_step = True
        # What has been updated in the step under way.
        self.updated: set[tuple[int, int]] = set()
        self.first_number: Any = None
        self.sample = WeightSample(torch)
        # Steps that the GPU may still be working on: their events, and the time of their launch.
        self.queued: list[tuple[Any, float]] = []
        self.last_event: Any = None
        self.last_at_s = 0.0
        self.origin_s = time.time() - time.monotonic()

    def before_step(self, *_: object) -> None:
        self.is_in_step = True

    def after_outer_step(self, optimizer: Any, *_: object) -> None:
        """An optimizer that steps inside another, or inside its own subclass, counts once."""
        if self.is_in_step:
            self.is_in_step = False
            self.after_step(optimizer)

    def after_step(self, optimizer: Any) -> None:
        self.guarded(self.note_update, optimizer)

    def guarded(self, action: Callable[..., None], *arguments: object) -> None:
        if not self.is_broken:
            try:
                action(*arguments)
            except Exception:
                self.is_broken = True

    def note_update(self, optimizer: Any) -> None:
        """A new step has come when the same weights are updated again. That holds for several
        optimizers, and for DeepSpeed, which calls one optimizer for each part of the model."""
        group = next((group for group in optimizer.param_groups if group["params"]), None)
        if group is None:
            return
        weights = group["params"][0]
        part = (id(optimizer), id(weights))
        if self.updated and part not in self.updated:
            self.updated.add(part)
            return
        self.updated = {part}
        if weights.is_cuda and self.torch.cuda.is_current_stream_capturing():
            return
        if self.reporter is None:
            self.reporter = Reporter()
            self.copy_step_number(optimizer.state.get(weights, {}).get("step", group.get("step")))
        # The first weights may be an embedding, of which a step changes only some rows.
        self.sample.take(group["params"][-1])
        event = None
        if weights.is_cuda:
            event = self.torch.cuda.Event(enable_timing=True)
            event.record(self.torch.cuda.current_stream(weights.device))
        self.queued.append((event, self.origin_s + time.monotonic()))
        self.report_finished_steps()

    def copy_step_number(self, number: Any) -> None:
        """A fused optimizer counts on the GPU. The copy is done when the first event is."""
        if hasattr(number, "is_cuda"):
            number = number.to("cpu", non_blocking=True, copy=True)
        self.first_number = number

    def report_finished_steps(self) -> None:
        """Events are asked here and not in a thread, which could break a CUDA graph's capture."""
        while self.reporter and self.queued:
            event, at_s = self.queued[0]
            if event is not None and not event.query():
                return
            if event is not None and self.last_event is not None:
                at_s = self.last_at_s + self.last_event.elapsed_time(event) / 1000
            del self.queued[0]
            self.last_event, self.last_at_s = event, at_s
            if self.reporter.count == 0:
                self.first_number = 0 if self.first_number is None else int(self.first_number)
            self.reporter.report(self.first_number - 1, at_s, self.sample.is_spoiled())

    def forget_parent(self) -> None:
        if self.reporter:
            self.is_broken = True


def install(torch: Any) -> None:
    clock = StepClock(torch)
    optimizers = sys.modules["torch.optim.optimizer"]
    if hasattr(optimizers, "register_optimizer_step_post_hook"):
        # A compiled step would otherwise be traced into the clock, and compiled again and again.
        uncompiled = getattr(torch, "_disable_dynamo", lambda hook: hook)
        optimizers.register_optimizer_step_pre_hook(uncompiled(lambda *_: clock.before_step()))
        optimizers.register_optimizer_step_post_hook(
            uncompiled(lambda optimizer, *_: clock.after_outer_step(optimizer)))
    elif hasattr(optimizers.Optimizer, "_optimizer_step_code"):
        # PyTorch 1.13 has no hooks, but calls this empty method after each step.
        optimizers.Optimizer._optimizer_step_code = lambda self: clock.after_step(self)
    else:
        return
    atexit.register(clock.guarded, clock.report_finished_steps)
    os.register_at_fork(after_in_child=clock.forget_parent)
    shakedown_witness.install(torch, clock)
    greeter = Reporter()
    greeter.say("ready")
    os.close(greeter.pipe)


class TorchFinder:
    """Lets the other finders find torch, and installs the clock once it has been loaded. It stays
    until then, because libraries often only look whether torch is there."""

    def __init__(self) -> None:
        self.is_looking = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name != "torch" or self.is_looking:
            return None
        self.is_looking = True
        try:
            from importlib.util import find_spec
            spec: Any = find_spec(name)
            spec.loader.exec_module = self.then_install(spec.loader)
            return spec
        except Exception:
            return None
        finally:
            self.is_looking = False

    def then_install(self, loader: Any) -> Callable[[Any], None]:
        load = loader.exec_module

        def load_and_install(module: Any) -> None:
            del loader.exec_module
            load(module)
            try:
                sys.meta_path.remove(self)
                install(module)
            except Exception:
                pass

        return load_and_install


sys.meta_path.insert(0, TorchFinder())
