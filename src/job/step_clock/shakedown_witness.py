"""Tells shakedown where this PyTorch process is, when its job stands still.

A thread sleeps on a Unix socket that only this user may ask. No signal is used, since one would
interrupt the job's system calls. Each answer is JSON Lines: the main thread's stack, and then each
flight recorder's dump.
"""

from __future__ import annotations

import _thread
import os
import sys

# Every Python of the job loads this file, so the rest is imported only once PyTorch has been.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from socket import socket as Socket
    from typing import Any


def describe(torch: Any, clock: Any, main_thread: int) -> bytes:
    import json
    frames = []
    frame = sys._current_frames().get(main_thread)
    while frame is not None:
        frames.append({"name": frame.f_code.co_name, "filename": frame.f_code.co_filename,
                       "line": frame.f_lineno or 0})
        frame = frame.f_back
    answer = {"frames": frames, "steps": clock.reporter.count if clock.reporter else 0}
    # A process that multiprocessing has spawned does not have its rank in its environment.
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        answer.update(rank=torch.distributed.get_rank(), world=torch.distributed.get_world_size())
    return json.dumps(answer).encode()


def answer(caller: Socket, torch: Any, clock: Any, main_thread: int) -> None:
    import socket
    import struct
    _, user, _ = struct.unpack("3i", caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if user != os.geteuid():
        return
    caller.settimeout(5)
    caller.sendall(describe(torch, clock, main_thread) + b"\n", socket.MSG_NOSIGNAL)
    for name in ("_dump_fr_trace_json", "_dump_nccl_trace_json"):
        dump = getattr(torch._C._distributed_c10d, name, None)
        if dump is not None:
            caller.sendall(dump() + b"\n", socket.MSG_NOSIGNAL)


def serve(listener: Socket, *about: Any) -> None:
    import signal
    # The job's signals are for its own threads.
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    while True:
        try:
            caller, _ = listener.accept()
        except Exception:
            listener.detach()  # The job has closed it, and its number may be in use again.
            return
        try:
            with caller:
                answer(caller, *about)
        except Exception:
            pass


def install(torch: Any, clock: Any) -> None:
    # PyTorch 2.8 and later warn of the older name, unless the newer one is there too.
    if "TORCH_NCCL_TRACE_BUFFER_SIZE" in os.environ:
        os.environ.setdefault("TORCH_FR_BUFFER_SIZE", os.environ["TORCH_NCCL_TRACE_BUFFER_SIZE"])
    try:
        import socket
        listener = socket.socket(socket.AF_UNIX)
        listener.settimeout(None)
        listener.bind(f"\0shakedown-witness-{os.getpid()}")
        listener.listen(1024)
        # Unlike one of `threading`, the job does not see this thread or wait for it.
        _thread.start_new_thread(serve, (listener, torch, clock, _thread.get_ident()))
    except Exception:
        pass
