"""A DistributedDataParallel job whose steps mostly sleep or spin, so that hosts can share cores.

The file `slow` holds who is slower, by what share, and from which step: "a2 0.07 40", where "a2"
may also be a rank's number or "all". The job ends after --steps, or once the file `finish` exists.
"""

import argparse
import os
import random
import socket
import time
from pathlib import Path

import torch
import torch.distributed as dist


def extra_share(step: int) -> float:
    if not Path("slow").exists():
        return 0
    who, share, start = Path("slow").read_text().split()
    is_meant = who in ("all", socket.gethostname(), os.environ["RANK"])
    return float(share) if is_meant and step >= int(start) else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10**9)
    parser.add_argument("--step-time", type=float, default=0.2)
    parser.add_argument("--jitter", type=float, default=0.01, help="of each rank's step time")
    parser.add_argument("--spin", action="store_true", help="the extra time is spent computing")
    options = parser.parse_args()
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(32, 32))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    saved = sorted(Path("checkpoints").glob("*/COMPLETE"))
    first = int(saved[-1].parent.name[5:]) + 1 if saved else 1
    ends = []
    for step in range(first, options.steps + 1):
        time.sleep(options.step_time * random.gauss(1, options.jitter))
        end = time.monotonic() + options.step_time * extra_share(step)
        while (left := end - time.monotonic()) > 0:
            if not options.spin:
                time.sleep(left)
        optimizer.zero_grad()
        model(torch.randn(8, 32)).square().mean().backward()
        optimizer.step()
        ends.append(time.monotonic())
        if step % 10 == 0:
            is_over = torch.tensor(float(Path("finish").exists()))
            dist.all_reduce(is_over)
            if dist.get_rank() == 0:
                folder = Path(f"checkpoints/step-{step:06d}")
                folder.mkdir(parents=True, exist_ok=True)
                torch.save(model.state_dict(), folder / "state.pt")
                (folder / "COMPLETE").touch()
            if is_over:
                break
    if dist.get_rank() == 0 and len(ends) > 6:
        Path("mean-step").write_text(str((ends[-1] - ends[5]) / (len(ends) - 6)))


if __name__ == "__main__":
    main()
