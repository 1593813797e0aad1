"""Ctrl-C during the commands that start something. Pilots, drills and the demo have their own."""

import pytest
from interruption import interrupt
from recipes import HOSTS


@pytest.fixture
def on_hosts(tmp_path):
    (tmp_path / "hosts").write_text(HOSTS)
    return ["--hosts", tmp_path / "hosts", "--launcher", "local"]


def test_net(tmp_path, on_hosts):
    interrupt(tmp_path, "net:", "net", *on_hosts, "--stages", "rtt", "--duration", "20s")


def test_collectives(tmp_path, on_hosts):
    interrupt(tmp_path, "collectives: 4 ranks", "collectives", *on_hosts, "--sizes", "8B..16MiB")


def test_preflight(tmp_path, on_hosts):
    interrupt(tmp_path, (tmp_path / "begun").exists, "preflight", *on_hosts,
              "--check", f"long=touch {tmp_path / 'begun'}; sleep 600")


def test_storage_leaves_no_file_in_the_users_directory(tmp_path, on_hosts):
    (tmp_path / "fsx").mkdir()

    interrupt(tmp_path, lambda: any((tmp_path / "fsx").iterdir()), "storage", *on_hosts,
              "--dir", tmp_path / "fsx", "--size", "1MiB", "--duration", "20s")

    assert list((tmp_path / "fsx").iterdir()) == []
