"""An MPI on the hosts that is not the one that shakedown-mpi was built against."""

import os

import pytest
from harness import shakedown


def sweep(folder, env):
    (folder / "hosts").write_text("one address=127.0.0.1\ntwo address=127.0.0.1\n")
    return shakedown("collectives", "--hosts", folder / "hosts", "--launcher", "local", "--backend",
                     "mpi", "--sizes", "8B", env=env, expect=4).stderr


@pytest.mark.parametrize("banner, named", [
    ("mpirun (Open MPI) 2.1.6", "Open MPI v2.1.6"), ("HYDRA build details:", "MPICH")])
def test_another_mpirun_is_named_with_both_versions(tmp_path, banner, named):
    (tmp_path / "mpirun").write_text(f"#!/bin/sh\necho '{banner}'\n")
    (tmp_path / "mpirun").chmod(0o755)

    said = sweep(tmp_path, {"PATH": f"{tmp_path}:{os.environ['PATH']}"})

    assert "on one, shakedown-mpi uses Open MPI v" in said
    assert f"but mpirun is that of {named}" in said and "-DSHAKEDOWN_MPI=" in said


def test_a_library_that_does_not_load_is_named(tmp_path):
    (tmp_path / "libmpi.so.40").write_text("not a library")

    said = sweep(tmp_path, {"LD_LIBRARY_PATH": str(tmp_path)})

    assert "on one, shakedown-mpi cannot load its MPI" in said and "libmpi.so.40" in said
