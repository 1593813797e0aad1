"""`diagnose` on the saved dumps of many ranks, beside Python's merely loading them.

usage: hang_scale.py [RANKS]
"""

import json
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measure import SHAKEDOWN


def dump_of(rank: int, stuck: int) -> Any:
    """Tensor groups of 8, and data groups across them. The stuck rank's peers hold up theirs."""
    def entry(group: str, number: int, state: str) -> Any:
        return {"process_group": (group, ""), "collective_seq_id": number, "state": state,
                "profiling_name": "nccl:all_reduce", "input_sizes": [[4096]],
                "input_dtypes": ["Float"]}
    tensor, data = f"t{rank // 8}", f"d{rank % 8}"
    entries = [entry(data, 1203, "completed"), entry(tensor, 77, "completed")]
    if rank // 8 != stuck // 8:
        entries += [entry(tensor, 78, "completed"), entry(data, 1204, "scheduled")]
    elif rank != stuck:
        entries += [entry(tensor, 78, "scheduled")]
    return {"version": "2.10", "pg_config": {}, "entries": entries}


def main() -> None:
    ranks = int(sys.argv[1]) if sys.argv[1:] else 16384
    stuck = ranks * 5 // 7
    with tempfile.TemporaryDirectory() as folder:
        for rank in range(ranks):
            Path(folder, f"trace_{rank}").write_bytes(pickle.dumps(dump_of(rank, stuck), 2))
        began = time.perf_counter()
        done = subprocess.run([SHAKEDOWN, "diagnose", folder, "--json"], capture_output=True)
        ours = time.perf_counter() - began
        began = time.perf_counter()
        for file in Path(folder).iterdir():
            pickle.loads(file.read_bytes())
        theirs = time.perf_counter() - began
    answer = json.loads(done.stdout)
    assert [culprit["rank"] for culprit in answer["culprits"]] == [stuck], answer
    print(answer["summary"])
    print(f"{ranks} ranks read and grouped in {ours:.2f} s, {ours / theirs:.1f} times pickle.loads")


main()
