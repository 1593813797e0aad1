"""A stand-in for a synchronous job, in which rank 2's data loader hangs during the first start."""

import os
import socket
import time

RANK, WORLD_SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
MASTER = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])


def connect() -> list[socket.socket]:
    if RANK == 0:
        with socket.create_server(("", MASTER[1])) as server:
            return [server.accept()[0] for _ in range(WORLD_SIZE - 1)]
    while True:
        try:
            return [socket.create_connection(MASTER)]
        except ConnectionRefusedError:
            time.sleep(0.05)


def load_batch(step: int) -> None:
    is_stuck = (RANK, step, os.environ.get("SHAKEDOWN_RESTARTS")) == (2, 10, "0")
    time.sleep(3600 if is_stuck else 0.1)


def all_reduce(peers: list[socket.socket]) -> None:
    for peer in peers:
        peer.sendall(b"+")
    for peer in peers:
        peer.recv(1)


def main() -> None:
    peers = connect()
    if RANK == 0:
        print("# total_steps: 15\nstep,step_time_s")
    for step in range(1, 16):
        began = time.monotonic()
        load_batch(step)
        all_reduce(peers)
        if RANK == 0:
            print(f"{step},{time.monotonic() - began:.4f}")


if __name__ == "__main__":
    main()
