"""A job of one rank that only counts and saves, as the frameworks do. It knows nothing of us."""

import argparse
import os
import signal
import sys
import time
from pathlib import Path

POINTER = "latest_checkpointed_iteration.txt"
NAMES = {"marker": "step-{}", "megatron": "iter_{:07d}", "unknown": "snapshot{}"}


def content(step, size=1000):
    return f"{step:09d}\n".encode() * (size // 10)


def save(folder, step, layout="marker", size=1000, pause=0.0):
    target = folder / NAMES[layout].format(step)
    (target / "shards").mkdir(parents=True, exist_ok=True)
    time.sleep(pause)
    (target / "shards" / "weights 0").write_bytes(content(step, size))
    if layout == "marker":
        (target / "COMPLETE").touch()
    elif layout == "megatron":
        (folder / POINTER).write_text(str(step))
    return target


def resume(folder, layout):
    if layout == "megatron":
        step = int((folder / POINTER).read_text()) if (folder / POINTER).exists() else 0
    else:
        step = max((int(marker.parent.name[5:]) for marker in folder.glob("*/COMPLETE")), default=0)
    if step:
        saved = (folder / NAMES[layout].format(step) / "shards" / "weights 0").read_bytes()
        if saved != content(step, len(saved)):
            sys.exit(f"cannot load step {step}")
    return step


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--layout", choices=NAMES, default="marker")
    parser.add_argument("--steps", type=int, default=10**6)
    parser.add_argument("--every", type=int, default=10**6)
    parser.add_argument("--size", type=int, default=1000)
    parser.add_argument("--pause", type=float, default=0, help="seconds that a save takes")
    parser.add_argument("--saves", type=int, help="end after this many")
    options = parser.parse_args()
    heard = []
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda got, _: heard.append(got))
    request = Path(os.environ.get("SHAKEDOWN_CHECKPOINT_REQUEST", options.folder / "never"))
    saves = 0
    first = resume(options.folder, options.layout) + 1
    print("step,step_time_s", flush=True)
    for step in range(first, options.steps + 1):
        time.sleep(0.03)
        print(f"{step},0.03", flush=True)
        got = heard.pop() if heard else None
        if got or request.exists() or step % options.every == 0:
            request.unlink(missing_ok=True)
            save(options.folder, step, options.layout, options.size, options.pause)
            saves += 1
        if got == signal.SIGTERM or saves == options.saves:
            return


if __name__ == "__main__":
    main()
