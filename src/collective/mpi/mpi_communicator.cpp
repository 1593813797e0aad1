#include "collective/mpi/mpi_communicator.h"

#include <algorithm>
#include <chrono>

#include "collective/mpi/machine.h"
#include "collective/worker_protocol.h"
#include "core/error.h"
#include "os/clock.h"

namespace shakedown::collective {
namespace {

// Our two buffers, and up to two that Open MPI makes for a reduction.
constexpr std::uint64_t copies_in_memory = 4;

}  // namespace

MpiCommunicator::MpiCommunicator(MPI_Comm comm) : comm_(comm) {
  MPI_Comm_rank(comm_, &rank_);
  MPI_Comm_size(comm_, &ranks_);
}

void MpiCommunicator::reserve(std::uint64_t elements) {
  const Bytes size{elements * sizeof(Element)};
  if (size.count > largest_mpi_size_bytes) {
    throw could_not_run("MPI cannot move " + format_size(size) + " in one call",
                        "use sizes below 8 GiB");
  }
  require_memory(size, copies_in_memory);
  // No rank takes memory before all have seen how much is free.
  barrier();
  input_.resize(elements);
  output_.resize(elements);
}

void MpiCommunicator::write_input(std::uint64_t offset, std::span<const Element> values) {
  std::ranges::copy(values, input_.data() + offset);
}

void MpiCommunicator::read_output(std::uint64_t offset, std::span<Element> values) {
  std::copy_n(output_.data() + offset, values.size(), values.data());
}

void MpiCommunicator::zero_output(std::uint64_t elements) {
  std::fill_n(output_.data(), elements, Element{0});
}

void MpiCommunicator::run(const Call& call) {
  const auto count = static_cast<int>(call.count);
  const Element* in = input_.data();
  Element* out = output_.data();
  switch (call.operation) {
    case Operation::all_reduce:
      MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, comm_);
      break;
    case Operation::all_gather:
      MPI_Allgather(in, count, MPI_FLOAT, out, count, MPI_FLOAT, comm_);
      break;
    case Operation::reduce_scatter:
      // Open MPI 4's MPI_Reduce_scatter_block sends everything through rank 0.
      shares_.assign(static_cast<std::size_t>(ranks_), count);
      MPI_Reduce_scatter(in, out, shares_.data(), MPI_FLOAT, MPI_SUM, comm_);
      break;
    case Operation::all_to_all:
      MPI_Alltoall(in, count, MPI_FLOAT, out, count, MPI_FLOAT, comm_);
      break;
    case Operation::send_recv:
      start(call);
      MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
      break;
  }
}

void MpiCommunicator::start(const Call& call) {
  const auto count = static_cast<int>(call.count);
  const Element* in = input_.data();
  Element* out = output_.data();
  requests_.assign(2, MPI_REQUEST_NULL);
  MPI_Request* request = requests_.data();
  started_at_ = os::steady_now();
  switch (call.operation) {
    case Operation::all_reduce:
      MPI_Iallreduce(in, out, count, MPI_FLOAT, MPI_SUM, comm_, request);
      break;
    case Operation::all_gather:
      MPI_Iallgather(in, count, MPI_FLOAT, out, count, MPI_FLOAT, comm_, request);
      break;
    case Operation::reduce_scatter:
      MPI_Ireduce_scatter_block(in, out, count, MPI_FLOAT, MPI_SUM, comm_, request);
      break;
    case Operation::all_to_all:
      MPI_Ialltoall(in, count, MPI_FLOAT, out, count, MPI_FLOAT, comm_, request);
      break;
    case Operation::send_recv:
      MPI_Irecv(out, count, MPI_FLOAT, (rank_ + ranks_ - 1) % ranks_, 0, comm_, request);
      MPI_Isend(in, count, MPI_FLOAT, (rank_ + 1) % ranks_, 0, comm_, &requests_[1]);
      break;
  }
}

std::optional<double> MpiCommunicator::finished_in_s() {
  int finished = 0;
  MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &finished, MPI_STATUSES_IGNORE);
  return finished != 0 ? std::optional((os::steady_now() - started_at_).count()) : std::nullopt;
}

std::unique_ptr<GroupCommunicator> MpiCommunicator::split(const std::vector<int>& members) {
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm_split(comm_, members.front(), rank_, &group);
  return std::make_unique<MpiCommunicator>(group);
}

std::vector<double> MpiCommunicator::time(const Call& call, int iterations) {
  std::vector<double> times_s(static_cast<std::size_t>(iterations));
  for (double& time_s : times_s) {
    barrier();
    const auto start = std::chrono::steady_clock::now();
    run(call);
    time_s = Seconds{std::chrono::steady_clock::now() - start}.count();
  }
  return times_s;
}

void MpiCommunicator::barrier() { MPI_Barrier(comm_); }

std::vector<double> MpiCommunicator::max_over_ranks(std::vector<double> values) {
  MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_MAX,
                comm_);
  return values;
}

std::uint64_t MpiCommunicator::sum_over_ranks(std::uint64_t value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, MPI_SUM, comm_);
  return value;
}

}  // namespace shakedown::collective
