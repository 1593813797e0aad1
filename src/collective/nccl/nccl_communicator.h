#pragma once

#include "collective/communicator.h"
#include "collective/nccl/membership.h"

namespace shakedown::collective::gpu {

// Buffers, a stream and two events on the thread's current GPU. They go with the process: to free
// memory waits for the whole GPU, and so for any kernel that hangs on a lost rank.
class NcclCommunicator final : public GroupCommunicator {
 public:
  NcclCommunicator(const Libraries& libraries, const UniqueId& id, int rank, int ranks,
                   Seconds limit);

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
  DevicePointer allocate(std::size_t bytes) const;
  void copy_in(DevicePointer to, const void* from, std::size_t bytes) const;
  void copy_out(void* to, DevicePointer from, std::size_t bytes) const;

  Result enqueue(const Call& call) const;
  Result enqueue_exchange(const Call& call) const;
  void enqueue_reduction(std::size_t count, int type, int operation) const;
  void record(Event event) const;
  bool has_ended() const;
  void drain(std::string_view doing) const;

  const Libraries& libraries_;
  int rank_;
  int ranks_;
  Membership membership_;
  Stream stream_ = nullptr;
  Event began_ = nullptr;
  Event ended_ = nullptr;
  DevicePointer input_ = 0;
  DevicePointer output_ = 0;
  // For what the ranks tell each other.
  DevicePointer notes_ = 0;
  Seconds started_at_{};
  std::string running_;
};

}  // namespace shakedown::collective::gpu
