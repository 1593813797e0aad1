#pragma once

#include <mpi.h>

#include <vector>

#include "collective/communicator.h"
#include "core/units.h"

namespace shakedown::collective {

// Its buffers are in host memory. MPI must be initialised. An MPI error ends the job.
class MpiCommunicator final : public GroupCommunicator {
 public:
  explicit MpiCommunicator(MPI_Comm comm = MPI_COMM_WORLD);

  int rank() const override { return rank_; }
  int ranks() const override { return ranks_; }

  void reserve(std::uint64_t elements) override;
  void write_input(std::uint64_t offset, std::span<const Element> values) override;
  void read_output(std::uint64_t offset, std::span<Element> values) override;
  void zero_output(std::uint64_t elements) override;

  void run(const Call& call) override;
  std::vector<double> time(const Call& call, int iterations) override;

  void barrier() override;
  std::vector<double> max_over_ranks(std::vector<double> values) override;
  std::uint64_t sum_over_ranks(std::uint64_t value) override;

  std::unique_ptr<GroupCommunicator> split(const std::vector<int>& members) override;
  void start(const Call& call) override;
  std::optional<double> finished_in_s() override;

 private:
  MPI_Comm comm_;
  std::vector<MPI_Request> requests_;
  Seconds started_at_{};
  int rank_ = 0;
  int ranks_ = 1;
  std::vector<Element> input_;
  std::vector<Element> output_;
  std::vector<int> shares_;
};

}  // namespace shakedown::collective
