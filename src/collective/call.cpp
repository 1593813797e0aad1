#include "collective/call.h"

#include <algorithm>

namespace shakedown::collective {
namespace {

// nccl-tests rounds each rank's share down to a multiple of this.
constexpr std::uint64_t share_alignment_bytes = 16;

bool is_shared_out(Operation operation) {
  return operation != Operation::all_reduce && operation != Operation::send_recv;
}

}  // namespace

std::uint64_t Call::elements() const {
  return is_shared_out(operation) ? count * static_cast<std::uint64_t>(ranks) : count;
}

std::uint64_t Call::output_elements() const {
  return operation == Operation::reduce_scatter ? count : elements();
}

double Call::bus_factor() const {
  if (operation == Operation::send_recv) return 1;
  return (operation == Operation::all_reduce ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

std::uint64_t smallest_size_bytes(Operation operation, int ranks) {
  if (!is_shared_out(operation)) return sizeof(Element);
  return share_alignment_bytes * static_cast<std::uint64_t>(ranks);
}

Call make_call(Operation operation, std::uint64_t size_bytes, int ranks) {
  const std::uint64_t units = size_bytes / smallest_size_bytes(operation, ranks);
  const std::uint64_t elements_in_unit =
      is_shared_out(operation) ? share_alignment_bytes / sizeof(Element) : 1;
  return {.operation = operation, .ranks = ranks, .count = units * elements_in_unit};
}

Call make_call_of_at_least(Operation operation, std::uint64_t size_bytes, int ranks) {
  return make_call(operation, std::max(size_bytes, smallest_size_bytes(operation, ranks)), ranks);
}

}  // namespace shakedown::collective
