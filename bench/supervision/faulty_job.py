"""A DistributedDataParallel job that goes wrong on request, in the current folder.

Once the file `fault` holds "KIND WHOM STEP", that rank meets the fault at that step. WHOM is a
rank, a host or "all". The file `struck-RANK` then holds the time and the process, which SIGUSR1
sets free.
"""

import argparse
import contextlib
import os
import signal
import socket
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=100_000)
parser.add_argument("--step-s", type=float, default=0.05)
parser.add_argument("--workers", type=int, default=0)
options = parser.parse_args()
rank = int(os.environ["RANK"])


def set_free(*_: Any) -> None:
    raise LookupError


def meets(step: int, *kinds: str) -> str:
    try:
        kind, whom, when = Path("fault").read_text().split()
    except FileNotFoundError:
        return ""
    is_ours = whom in ("all", str(rank), socket.gethostname())
    if kind not in kinds or when != str(step) or not is_ours:
        return ""
    Path(f"note-{rank}").write_text(f"{time.time()} {os.getpid()}")
    Path(f"note-{rank}").rename(f"struck-{rank}")
    return kind


def load_batch(step: int) -> Any:
    fault = meets(step, "asleep", "spinning", "blocked", "frozen")
    with contextlib.suppress(LookupError):
        if fault == "asleep":
            time.sleep(3600)
        while fault == "spinning":
            pass
        if fault == "blocked":
            Path(f"shard-{rank}").unlink(missing_ok=True)
            os.mkfifo(f"shard-{rank}")
            Path(f"shard-{rank}").read_bytes()
        if fault == "frozen":
            os.kill(os.getpid(), signal.SIGSTOP)
    return torch.randn(8, 32)


class Samples(torch.utils.data.Dataset):  # type: ignore[misc]
    def __len__(self) -> int:
        return int(options.steps)

    def __getitem__(self, step: int) -> Any:
        return load_batch(step)


def main() -> None:
    signal.signal(signal.SIGUSR1, set_free)
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(32, 32))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    loader = torch.utils.data.DataLoader(Samples(), batch_size=None, num_workers=options.workers)
    for step, batch in enumerate(loader):
        time.sleep(options.step_s)
        loss = model(batch).square().mean()
        loss.backward()
        if not meets(step, "skipped"):
            dist.all_reduce(loss.detach())
        dist.barrier()
        optimizer.step()
        optimizer.zero_grad()
        if rank == 0:
            Path("next-step").write_text(str(step))
            Path("next-step").rename("step")


main()
