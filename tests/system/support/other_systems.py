"""Other systems, which `scripts/test --platforms` installs in build/tools."""

from harness import BIN, ROOT

TOOLS = (ROOT / "build" / "tools").resolve()


def installed(name):
    assert (TOOLS / name / ".complete").exists(), f"scripts/test --platforms installs {name}"
    return TOOLS / name


def in_debian_13(folder):
    """The words that run a command in Debian 13, with Slurm 24.11 and Open MPI 5.

    It sees the checkout, and may write to the temporary folder that holds `folder`.
    """
    tree = installed("debian-13")
    words = ["bwrap", "--unshare-user", "--die-with-parent", "--dir", "/run", "--tmpfs", "/tmp"]
    for name in ("usr", "etc", "var"):
        words += ["--ro-bind", tree / name, f"/{name}"]
    for name in ("bin", "sbin", "lib", "lib64"):
        words += ["--symlink", f"usr/{name}", f"/{name}"]
    for path in ("/proc", "/sys", "/dev", ROOT, BIN, folder.parent):
        words += ["--dev-bind", path, path]
    return [*map(str, words), "--unsetenv", "TMPDIR"]
