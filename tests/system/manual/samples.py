"""The files that the manual's examples name."""

from harness import ROOT
from traces import trace_text

SEEDS = ROOT / "tests" / "fuzz" / "seeds"


def step_log(step_s, last_status="ok"):
    rows = [f"{step},{step_s},1000,ok" for step in range(1, 60)]
    return "\n".join(["step,step_time_s,tokens,status", *rows, f"60,{step_s},1000,{last_status}\n"])


def nccl_log(hosts):
    return "".join(
        f"{host}:1:1 [0] NCCL INFO {line}\n" for rank, host in enumerate(hosts) for line in [
            "NET/OFI Selected provider is efa", "Using network Libfabric",
            f"comm 0x1 rank {rank} nranks {len(hosts)} cudaDev 0 busId 1000 - Init COMPLETE"])


def samples():
    files = {
        "hosts.txt": "gpu[01-16] slots=8 zone=a\ngpu[17-32] slots=8 zone=b\n",
        "topology.conf": "SwitchName=s1 Nodes=gpu[01-20]\nSwitchName=s2 Nodes=gpu[21-40]\n"
                         "SwitchName=top Switches=s[1-2]\n",
        "train.log": step_log(0.5),
        "crashed.log": step_log(0.501, "failed"),
        "other.log": "iter 1 took 512 ms\niter 2 took 509 ms\n",
        "ckpt/step-100/COMPLETE": "",
        "preflight/passed.hosts": "gpu01\ngpu02\ngpu03\n",
    }
    for name in ("order.txt", "launch/order.txt"):
        files[name] = "gpu01\ngpu02\n"
    for name in ("nccl.log", "logs/nccl.log"):
        files[name] = nccl_log(["gpu01", "gpu02"])
    for side, folder, step_s in [("a", "one-zone", 0.5), ("b", "two-zones", 0.504)]:
        for run in (1, 2, 3):
            name = f"{side}{run}.log"
            files[name] = files[f"{folder}/{name}"] = step_log(step_s + run / 1000)
    for rank in range(4):
        files[f"traces/rank-{rank}.json"] = trace_text(rank)
    for name, seed in {"dcgm.txt": "dcgm/table.txt", "saved/gpu01/dcgm.txt": "dcgm/table.txt",
                       "node7.txt": "xid/dmesg.txt", "offers.json": "capacity/offers.json",
                       "faults.json": "fault-trace/one-fault.json"}.items():
        files[name] = (SEEDS / seed).read_text()
    return files


def write_samples(folder):
    for name, text in samples().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "examples").symlink_to(ROOT / "examples")
