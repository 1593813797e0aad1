/* Stands in for the programs of nccl-tests: real MPI ranks that print its table. A call takes 10 us
 * and a further one for each KiB. STAND_IN_FAULT=RANK:kill, stop or corrupt strikes at 4 KiB. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int strikes(int rank, const char* fault) {
  char name[32];
  snprintf(name, sizeof name, "%d:%s", rank, fault);
  return getenv("STAND_IN_FAULT") != NULL && strcmp(getenv("STAND_IN_FAULT"), name) == 0;
}

int main(int argc, char** argv) {
  long options[128] = {0};
  for (int key; (key = getopt(argc, argv, "b:e:f:g:n:a:c:")) != -1;) {
    if (key == '?') return 1;
    options[key] = atol(optarg);
  }
  const int has_mpi = getenv("OMPI_COMM_WORLD_RANK") != NULL && getenv("STAND_IN_NO_MPI") == NULL;
  int rank = 0, processes = 1, any_wrong = 0;
  if (has_mpi) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &processes);
  }
  if (rank != 0 && freopen("/dev/null", "w", stdout) == NULL) return 1;
  setlinebuf(stdout);
  printf("# nThread 1 nGpus %ld minBytes %ld maxBytes %ld step: %ld(factor) warmup iters: 5 iters: %ld validation: 1\n#\n# Using devices\n",
         options['g'], options['b'], options['e'], options['f'], options['n']);
  for (int i = 0; i < processes * options['g']; ++i) {
    printf("#  Rank %2d Group  0 Pid %6d on host device %2d [0x1b] NVIDIA H100\n", i, 100 + i, i);
  }
  puts("#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong");
  puts("#  (B) (elements) (us) (GB/s) (GB/s) (us) (GB/s) (GB/s)");
  for (long size = options['b']; size <= options['e']; size *= options['f']) {
    printf("%12ld %12ld float sum -1", size, size / 4);
    fflush(stdout);
    if (size == 4096 && strikes(rank, "kill")) raise(SIGKILL);
    if (size == 4096 && strikes(rank, "stop")) raise(SIGSTOP);
    int wrong = size == 4096 && strikes(rank, "corrupt");
    if (has_mpi) MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    const double time_us = 10 + size / 1024.0, rate = size / time_us / 1e3;
    for (int side = 0; side < 2; ++side) printf(" %8.2f %6.2f %6.2f %5d", time_us, rate, rate, wrong);
    puts("");
    any_wrong |= wrong;
  }
  printf("# Out of bounds values : %d %s\n# Avg bus bandwidth    : 1\n", any_wrong, any_wrong ? "FAILED" : "OK");
  if (has_mpi) MPI_Finalize();
  return any_wrong;
}
