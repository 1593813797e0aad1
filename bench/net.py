"""`net` on loopback beside sockperf and iperf3, in the lab, and on 4,096 simulated hosts.

usage: net.py [round-trips] [throughput] [lab] [scale]
"""

import json
import re
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measure import SHAKEDOWN, cost_of, describe_ratios

PAIRS = 20
Figures = dict[str, float]


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          capture_output=True, timeout=60).stdout


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def loopback_bytes() -> int:
    return int(Path("/sys/class/net/lo/statistics/rx_bytes").read_text())


@contextmanager
def server(command: str) -> Iterator[int]:
    """Run the command, with a free port for its {port}, once that port is listening."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port: int = free.getsockname()[1]
    with subprocess.Popen(command.format(port=port).split(), stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as child:
        try:
            deadline = time.monotonic() + 10
            while f":{port:04X} 00000000:0000 0A" not in Path("/proc/net/tcp").read_text():
                if time.monotonic() > deadline:
                    raise TimeoutError(command)
                time.sleep(0.01)
            yield port
        finally:
            child.terminate()


def net(*options: object) -> Any:
    """The link inside a zone of two hosts, which covers both directions."""
    with tempfile.NamedTemporaryFile("w") as hosts:
        print("h[1-2] zone=a address=127.0.0.1", file=hosts, flush=True)
        text = output_of(SHAKEDOWN, "net", "--hosts", hosts.name, "--launcher", "local",
                         "--no-slow-hosts", "--json", *options)
    return json.loads(text)["zone_pairs"][0]


def our_round_trips() -> Figures:
    link = net("--stages", "rtt", "--duration", "300ms")
    timed = link["rtt_detail"]["as_timed_us"]
    return {"median as timed": timed["median"], "p99 as timed": timed["p99"],
            "median as reported": link["rtt_us"]["median"],
            "p99 as reported": link["rtt_us"]["p99"]}


def sockperf() -> Figures:
    with server("sockperf server --tcp -i 127.0.0.1 -p {port}") as port:
        text = output_of("sockperf", "ping-pong", "--tcp", "-i", "127.0.0.1", "-p", port,
                         "--time", 1, "--full-rtt")
    at = dict(re.findall(r"percentile ([\d.]+) = +([\d.]+)", text))
    median, p99 = float(at["50.000"]), float(at["99.000"])
    return {"median as timed": median, "p99 as timed": p99,
            "median as reported": median, "p99 as reported": p99}


def with_cpu_per_byte(bits_per_s: Callable[[], float]) -> Figures:
    """Both ends' whole processes, over all the bytes that crossed loopback meanwhile."""
    cpu_s, sent = children_cpu_s(), loopback_bytes()
    rate = bits_per_s()
    return {"throughput": rate,
            "CPU per byte": (children_cpu_s() - cpu_s) / (loopback_bytes() - sent)}


def our_streams(streams: int) -> float:
    link = net("--stages", "throughput", "--duration", "300ms", "--streams", streams)
    return float(link["throughput_bits_per_s"])


def iperf3(streams: int) -> float:
    with server("iperf3 --server --bind 127.0.0.1 --port {port}") as port:
        text = output_of("iperf3", "--client", "127.0.0.1", "--port", port, "--time", 1,
                         "--parallel", streams, "--json")
    return float(json.loads(text)["end"]["sum_received"]["bits_per_second"])


def compare(title: str, ours: Callable[[], Figures], peer: Callable[[], Figures]) -> None:
    """Taking turns to go first, so that drift cancels."""
    runs = [{side: side() for side in ((ours, peer) if pair % 2 else (peer, ours))}
            for pair in range(PAIRS)]
    for name in runs[0][ours]:
        ratios = [run[ours][name] / run[peer][name] for run in runs]
        print(f"{name}, over {title}: {describe_ratios(ratios)}", flush=True)


def compare_streams(streams: int) -> None:
    compare(f"iperf3's with --parallel {streams}",
            lambda: with_cpu_per_byte(lambda: our_streams(streams)),
            lambda: with_cpu_per_byte(lambda: iperf3(streams)))


def beside_peer_in_lab(script: str, *link: str) -> tuple[Any, str]:
    """Our link from zone a to b, which the script leaves in the file $0, and what it printed."""
    with tempfile.NamedTemporaryFile("r") as ours:
        text = output_of(SHAKEDOWN, "lab", "--hosts-per-zone", 1, *link, "--", "sh", "-ec", script,
                         ours.name)
        return json.load(ours)["zone_pairs"][0], text


def over_ping_in_lab() -> float:
    link, text = beside_peer_in_lab("""
        shakedown lab exec a1 -- ping -n -c 200 -i 0.01 b1 &
        shakedown net --stages rtt --json > "$0"
        wait $!""", "--delay", "2ms")
    ping_us = 1000 * statistics.median(map(float, re.findall(r"time=([\d.]+)", text)))
    return float(link["rtt_us"]["median"] / ping_us)


def over_iperf3_in_lab() -> float:
    link, text = beside_peer_in_lab("""
        shakedown lab exec b1 -- iperf3 --server --one-off > /dev/null &
        shakedown net --stages throughput --no-slow-hosts --json > "$0"
        shakedown lab exec a1 -- iperf3 --client b1 --time 2 --json""", "--rate", "200Mbit")
    received = json.loads(text)["end"]["sum_received"]
    return float(link["throughput_bits_per_s"] / received["bits_per_second"])


def main() -> None:
    parts = sys.argv[1:] or ["round-trips", "throughput", "lab", "scale"]
    if "round-trips" in parts:
        compare("sockperf's", our_round_trips, sockperf)
    if "throughput" in parts:
        compare_streams(1)
        compare_streams(4)
    if "lab" in parts:
        for title, ratio in (("ping's round trip, at 2 ms", over_ping_in_lab),
                             ("iperf3's throughput, at 200 Mbit/s", over_iperf3_in_lab)):
            print(f"in the lab, over {title}: {describe_ratios([ratio() for _ in range(PAIRS)])}")
    if "scale" in parts:
        program = Path(SHAKEDOWN).with_name("net-scale")
        subprocess.run(["cmake", "--build", program.parents[1], "--target", program.name],
                       check=True, stdout=subprocess.DEVNULL)
        cost = cost_of([program])
        print(f"all pairs of 4,096 simulated hosts: {cost.wall_s:.1f} s, {cost.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
