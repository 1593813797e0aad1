"""A launcher that files in its working folder can break. usage: flaky_line.py HOST COMMAND...

While `stalled-HOST` exists nothing passes. While `refused-HOST` exists it fails as ssh does.
"""

import os
import select
import subprocess
import sys
import time
from typing import Any


def obey_files(host: str) -> None:
    while os.path.exists(f"stalled-{host}"):
        time.sleep(0.05)
    if os.path.exists(f"refused-{host}"):
        print("Connection refused", file=sys.stderr)
        sys.exit(255)


def main(host: str, *command: str) -> int:
    obey_files(host)
    far = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           start_new_session=True)
    assert far.stdin and far.stdout
    sinks: dict[int, Any] = {0: far.stdin, far.stdout.fileno(): sys.stdout.buffer}
    while True:
        for source in select.select(sinks, [], [], 0.1)[0] or [None]:
            data = source is not None and os.read(source, 4096)
            obey_files(host)  # What was read is lost with the line.
            if data:
                sinks[source].write(data)
                sinks[source].flush()
            elif source == 0:
                sinks.pop(0).close()
            elif source:
                return far.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
