#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "collective/call.h"

namespace shakedown::collective {

// One rank's view of a collective library. It owns an input and an output buffer, which may lie
// on a device. All ranks make the same calls in the same order.
class Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int ranks() const = 0;

  // Makes each buffer this long. Throws if the library or the memory cannot hold that.
  virtual void reserve(std::uint64_t elements) = 0;
  virtual void write_input(std::uint64_t offset, std::span<const Element> values) = 0;
  virtual void read_output(std::uint64_t offset, std::span<Element> values) = 0;
  virtual void zero_output(std::uint64_t elements) = 0;

  // Returns once this rank's output is complete.
  virtual void run(const Call& call) = 0;
  // This rank's seconds in each of `iterations` calls. The ranks meet before each, untimed.
  virtual std::vector<double> time(const Call& call, int iterations) = 0;

  virtual void barrier() = 0;
  // Element by element; every rank gets the answer.
  virtual std::vector<double> max_over_ranks(std::vector<double> values) = 0;
  virtual std::uint64_t sum_over_ranks(std::uint64_t value) = 0;
};

// A communicator that can be divided, and whose parts can run side by side.
class GroupCommunicator : public Communicator {
 public:
  // Every rank calls it, with the ranks of its own group in rising order.
  virtual std::unique_ptr<GroupCommunicator> split(const std::vector<int>& members) = 0;

  // Returns without waiting for the other ranks. One call at a time may be under way.
  virtual void start(const Call& call) = 0;
  // How long that call took, or nothing while it runs.
  virtual std::optional<double> finished_in_s() = 0;
};

}  // namespace shakedown::collective
