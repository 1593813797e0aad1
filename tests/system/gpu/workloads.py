"""PyTorch's side of the tests on a real GPU: `products SECONDS`, `all-reduce BYTES` or `train`."""

import os
import statistics
import sys
import time

import torch
import torch.distributed as dist


def time_on_gpu(work, count):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(count):
        work()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / count


def products(seconds):
    """Prints the TFLOPS of the burn's product. Its numbers matter, since they set the power."""
    side = 8192
    left, right = (torch.randint(-2**15, 2**15, (side, side), dtype=torch.int16, device="cuda")
                   .bitwise_and(0x81FF - 2**16).bitwise_or(0x3E00).view(torch.bfloat16)
                   for _ in range(2))
    times, end = [], time.monotonic() + float(seconds)
    while time.monotonic() < end:
        times.append(time_on_gpu(lambda: left @ right.T, 32))
    print(2 * side**3 / statistics.mean(times[len(times) // 4:]) / 1e12)


def join_ranks():
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")


def all_reduce(size):
    """Prints the median time in microseconds."""
    join_ranks()
    data = torch.zeros(int(size) // 4, device="cuda")
    times = [time_on_gpu(lambda: dist.all_reduce(data), 1) for _ in range(25)]
    if dist.get_rank() == 0:
        print("microseconds", statistics.median(times[5:]) * 1e6)
    dist.destroy_process_group()


def train():
    """It prints nothing, so the steps come from shakedown's own clock."""
    join_ranks()
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1024, 1024).cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    for _ in range(40):
        optimizer.zero_grad()
        for _ in range(4):
            model(torch.randn(65536, 1024, device="cuda")).square().mean().backward()
        optimizer.step()
    dist.destroy_process_group()


if __name__ == "__main__":
    {"products": products, "all-reduce": all_reduce, "train": train}[sys.argv[1]](*sys.argv[2:])
