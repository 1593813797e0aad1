"""A real sshd on loopback."""

import contextlib
import getpass
import os
import socket
import subprocess

from harness import free_ports, wait_until


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def sshd(folder):
    """Listens at 127.0.0.1 and 127.0.0.2. Gives its port, and the lines of a client's settings."""
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key],
                       check=True)
    [port] = free_ports(1)
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nListenAddress 127.0.0.2:{port}\n"
        f"HostKey {folder}/host\nPidFile none\nUsePAM no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nStrictModes no\nPasswordAuthentication no\n"
        # As a chatty login script does.
        "ForceCommand printf 'Welcome'; eval \"$SSH_ORIGINAL_COMMAND\"\n")
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    server = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "sshd_config"])
    try:
        wait_until(lambda: is_listening(port))
        yield port, (f"Host *\n  HostName 127.0.0.1\n  Port {port}\n  User {getpass.getuser()}\n"
                     f"  IdentityFile {folder}/user\n  UserKnownHostsFile {folder}/known\n")
    finally:
        server.terminate()
        server.wait()
