"""What the benchmarks share: the binary, timing a command, and a ratio with its interval."""

import math
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHAKEDOWN = str(Path(os.environ.get("SHAKEDOWN_BIN", ROOT / "build" / "bin")) / "shakedown")
FRAMEWORKS_PYTHON = os.environ.get("SHAKEDOWN_FRAMEWORKS_PYTHON",
                                   str(ROOT / "build" / "tools" / "frameworks" / "bin" / "python"))


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float


def cost_of(command: Sequence[str | Path]) -> Cost:
    """Run a command that must succeed, and throw its output away."""
    started = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.PIPE)
    assert child.stdout is not None
    # Read, since grep stops at its first match when it writes to /dev/null.
    while child.stdout.read(1 << 16):
        pass
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime,
                usage.ru_maxrss / 1000)


def describe_ratios(ratios: Sequence[float]) -> str:
    """The geometric mean, with two standard errors either side."""
    logs = [math.log(ratio) for ratio in ratios]
    mean, margin = statistics.mean(logs), 2 * statistics.stdev(logs) / math.sqrt(len(logs))
    return (f"{math.exp(mean):.3f} ({math.exp(mean - margin):.3f} to "
            f"{math.exp(mean + margin):.3f}, {len(logs)} pairs)")


def ratio_of(ours: Callable[[], float], peer: Callable[[], float], pairs: int) -> str:
    """Ours over the peer's, taking turns to go first so that drift cancels."""
    ratios = []
    for pair in range(pairs):
        figures = {side: side() for side in ((ours, peer) if pair % 2 else (peer, ours))}
        ratios.append(figures[ours] / figures[peer])
    return describe_ratios(ratios)
