"""A training job without the training: ranks meet at rank 0 in each step, and it checkpoints.

It ends after --steps, or once the file `finish` exists, and prints a digest of all its steps.
"""

import argparse
import hashlib
import os
import socket
import sys
import threading
import time
from pathlib import Path

RANK, SIZE = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def folded(digest: str, step: int) -> str:
    return hashlib.sha256(f"{digest} {step}".encode()).hexdigest()


def pulse() -> None:
    """Two copies of the job would mix their lines in this file."""
    while True:
        with open("pulse", "a") as file:
            file.write(os.environ.get("SHAKEDOWN_RESTARTS", "0") + "\n")
        time.sleep(0.1)


def meet() -> list[socket.socket]:
    port = int(os.environ["MASTER_PORT"])
    if RANK == 0:
        server = socket.create_server(("", port))
        return [server.accept()[0] for _ in range(SIZE - 1)]
    while True:
        try:
            return [socket.create_connection((os.environ["MASTER_ADDR"], port))]
        except ConnectionRefusedError:
            time.sleep(0.02)


def goes_on(peers: list[socket.socket], wish: bool) -> bool:
    """A barrier, at which rank 0's wish counts."""
    if RANK != 0:
        peers[0].sendall(b"?")
    words = [peer.recv(1) for peer in peers]
    if not all(words):
        sys.exit("connection closed by peer")
    for peer in peers if RANK == 0 else []:
        peer.sendall(b"y" if wish else b"n")
    return wish if RANK == 0 else words[0] == b"y"


def save(step: int, digest: str, seconds: float) -> None:
    folder = Path(f"checkpoints/step-{step:06d}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "state").write_text(digest)
    time.sleep(seconds)
    (folder / "COMPLETE").touch()


def pause_if_told() -> None:
    """The file `pause` holds what to do between two steps, and for how many seconds."""
    if not Path("pause").exists():
        return
    work, seconds = Path("pause").read_text().split()
    end = time.monotonic() + float(seconds)
    while time.monotonic() < end:
        if work == "compile":
            continue
        if work == "evaluate":
            print("evaluating")
        else:
            with open("model", "a") as model:
                model.write("weights " * 100)
        time.sleep(1)
    Path("pause").unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10**9)
    parser.add_argument("--start-time", type=float, default=0)
    parser.add_argument("--write-time", type=float, default=0)
    options = parser.parse_args()
    threading.Thread(target=pulse, daemon=True).start()
    time.sleep(options.start_time)
    step, digest = 0, ""
    for marker in sorted(Path("checkpoints").glob("*/COMPLETE"))[-1:]:
        step, digest = int(marker.parent.name[5:]), (marker.parent / "state").read_text()
    peers = meet()
    if RANK == 0:
        print("step,step_time_s")
    began = time.monotonic()
    while goes_on(peers, step < options.steps and not Path("finish").exists()):
        host = socket.gethostname()
        is_slow = any(Path(f"slow-{who}").exists() for who in (host, RANK, "all"))
        time.sleep(0.15 if is_slow else 0.05)
        if Path(f"hang-{host}").exists():
            Path(f"hang-{host}").unlink()
            time.sleep(3600)
        step += 1
        digest = folded(digest, step)
        if RANK == 0:
            print(f"{step},{time.monotonic() - began:.4f}")
            if step % 5 == 0:
                save(step, digest, options.write_time)
            pause_if_told()
        began = time.monotonic()
    if RANK == 0:
        Path("result").write_text(f"{step} {digest}")


if __name__ == "__main__":
    main()
