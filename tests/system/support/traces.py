"""Small profiler traces."""

import json


def event(name, start, duration, cat="kernel", **args):
    return {"ph": "X", "cat": cat, "name": name, "ts": start, "dur": duration, "args": args}


def collective(name, start, duration, elements, out=None, dtype="BFloat16", ranks=4):
    return event("ncclDevKernel_Generic(ncclDevComm*)", start, duration, **{
        "Collective name": name, "In msg nelems": elements, "Out msg nelems": out or elements,
        "dtype": dtype, "Group size": ranks, "Process Group Name": str(ranks)})


def trace_text(rank=0, late=0):
    """Two steps of 1000 us. A rank that is `late` computes longer and waits less."""
    events = []
    for step in (0, 1):
        at = step * 1000
        events += [
            event(f"ProfilerStep#{step}", at, 1000, "user_annotation"),
            event("nccl:all_reduce", at, 900, "gpu_user_annotation"),
            event("gemm", at, 400 + late, "Kernel"),
            collective("allreduce", at + 300 + late, 400 - late, 2048),
            event("Memcpy HtoD", at + 600, 150, "gpu_memcpy"),
            collective("_allgather_base", at + 800, 50, 100, out=400),
            collective("_reduce_scatter_base", at + 900, 20, 64, out=32, ranks=2)]
    return json.dumps({"traceEvents": events[::-1],
                       "distributedInfo": {"rank": rank, "world_size": 4}}, indent=1)
