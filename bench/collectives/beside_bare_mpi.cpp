// Times each collective through the sweep and in a bare MPI loop, taking turns in one launch.
// Prints a line for each pair: collective, bytes, the sweep's median and the loop's, in us.

#include <fmt/format.h>
#include <malloc.h>
#include <mpi.h>

#include <algorithm>
#include <string>
#include <vector>

#include "collective/check.h"
#include "collective/mpi/mpi_communicator.h"
#include "collective/sweep.h"

namespace {

using namespace shakedown;
using namespace shakedown::collective;

constexpr int warmup_calls = 5;

template <typename Collective>
double bare_median_us(int iterations, const Collective& collective) {
  std::vector<double> times(static_cast<std::size_t>(warmup_calls + iterations));
  for (double& time : times) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    collective();
    time = MPI_Wtime() - start;
  }
  times.erase(times.begin(), times.begin() + warmup_calls);
  MPI_Allreduce(MPI_IN_PLACE, times.data(), iterations, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2] * 1e6;
}

double bare_loop_us(const Call& call, int iterations, const float* in, float* out) {
  const auto n = static_cast<int>(call.count);
  const std::vector<int> shares(static_cast<std::size_t>(call.ranks), n);
  MPI_Comm all = MPI_COMM_WORLD;
  switch (call.operation) {
    case Operation::all_reduce:
      return bare_median_us(iterations,
                            [&] { MPI_Allreduce(in, out, n, MPI_FLOAT, MPI_SUM, all); });
    case Operation::all_gather:
      return bare_median_us(iterations,
                            [&] { MPI_Allgather(in, n, MPI_FLOAT, out, n, MPI_FLOAT, all); });
    case Operation::reduce_scatter:
      return bare_median_us(
          iterations, [&] { MPI_Reduce_scatter(in, out, shares.data(), MPI_FLOAT, MPI_SUM, all); });
    default:
      return bare_median_us(iterations,
                            [&] { MPI_Alltoall(in, n, MPI_FLOAT, out, n, MPI_FLOAT, all); });
  }
}

// Each pair has fresh buffers, since where they happen to lie is worth several percent.
void time_pair(const Call& call, bool ours_first) {
  const auto iterations =
      static_cast<int>(std::clamp<std::uint64_t>((32U << 20U) / call.size_bytes(), 7, 200));
  double ours_us = 0;
  double bare_us = 0;
  for (const bool is_ours : {ours_first, !ours_first}) {
    if (is_ours) {
      MpiCommunicator world;
      prepare_buffers(world, call.elements());
      ours_us = measure_row(world, call, {.iterations = iterations, .time_per_size = Seconds{1e9}},
                            Seconds{0})
                    .time_us.median;
    } else {
      const std::vector<float> in(call.elements(), 1);
      std::vector<float> out(call.elements());
      bare_us = bare_loop_us(call, iterations, in.data(), out.data());
    }
  }
  if (MpiCommunicator{}.rank() == 0) {
    fmt::print("{} {} {} {}\n", name_of(call), call.size_bytes(), ours_us, bare_us);
  }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): its input is fixed.
  // MPI takes memory in each large call. Whether that faults pages in anew would otherwise depend
  // on what the other side left on the heap.
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, -1);
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const int pairs = argc > 1 ? std::atoi(argv[1]) : 20;
  const SweepSpec spec{.sizes_bytes = parse_sizes("8B..16MiB:8")};
  for (int pair = 0; pair < pairs; ++pair) {
    for (const Call& call : sweep_calls(spec, MpiCommunicator{}.ranks()))
      time_pair(call, pair % 2 == 0);
  }
  MPI_Finalize();
}
