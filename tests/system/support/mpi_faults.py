"""Faults inside the ranks of a real MPI."""

import subprocess

# Runs a statement after each all-to-all on rank 1, through MPI's profiling interface.
FAULT = """
#include <glob.h>
#include <mpi.h>
#include <signal.h>
int MPI_Alltoall(const void* in, int count, MPI_Datatype type, void* out, int out_count,
                 MPI_Datatype out_type, MPI_Comm comm) {
  int rank, status = PMPI_Alltoall(in, count, type, out, out_count, out_type, comm);
  PMPI_Comm_rank(comm, &rank);
  if (rank == 1) STATEMENT;
  return status;
}
"""


def with_fault(folder, statement):
    """The environment that loads the fault into the ranks."""
    (folder / "fault.c").write_text(FAULT.replace("STATEMENT", statement))
    subprocess.run(["mpicc", "-shared", "-fPIC", "fault.c", "-o", "fault.so"], cwd=folder,
                   check=True)
    return {"OMPI_MCA_mca_base_env_list": f"LD_PRELOAD={folder}/fault.so",
            "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}
