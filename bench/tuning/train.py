"""A deep, narrow DDP job. Small buckets give it one all-reduce a layer, and each costs round trips.

A sleep stands for the accelerator's work, so that the ranks do not compete for this machine.
"""

import sys
import time

import torch
import torch.distributed as dist
from torch import nn

torch.set_num_threads(1)
dist.init_process_group("gloo")
# DDP always gives the last megabyte a bucket of its own, and the wide last layer fills that one.
layers = nn.Sequential(*(nn.Linear(32, 32) for _ in range(60)), nn.Linear(32, 8192))
model = nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=float(sys.argv[1]))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
if dist.get_rank() == 0:
    print("step,step_time_s,tokens,timestamp")
for step in range(1, 10_000):
    started = time.perf_counter()
    time.sleep(0.5)
    optimizer.zero_grad()
    model(torch.randn(8, 32)).square().mean().backward()
    optimizer.step()
    if dist.get_rank() == 0:
        print(f"{step},{time.perf_counter() - started:.6f},16,{time.time():.6f}")
