#include "collective/check.h"

#include <algorithm>
#include <vector>

namespace shakedown::collective {
namespace {

constexpr std::uint64_t piece_elements = std::uint64_t{1} << 16;

// An input is the sum of these two parts. They are small whole numbers, so that sums over 32,768
// ranks are exact in a float in any order, and never 0, which marks an output as unwritten.
std::uint64_t position_part(std::uint64_t index) { return (index * 0x9E3779B97F4A7C15U) >> 56U; }
std::uint64_t rank_part(std::uint64_t rank) { return 1 + rank % 251; }

// `rank_parts` is their sum over all ranks.
std::uint64_t expected_output(const Call& call, std::uint64_t rank, std::uint64_t rank_parts,
                              std::uint64_t index) {
  const auto ranks = static_cast<std::uint64_t>(call.ranks);
  const std::uint64_t own_share = rank * call.count;
  if (call.operation == Operation::all_reduce) return rank_parts + ranks * position_part(index);
  if (call.operation == Operation::reduce_scatter)
    return rank_parts + ranks * position_part(own_share + index);
  if (call.operation == Operation::send_recv)
    return rank_part((rank + ranks - 1) % ranks) + position_part(index);
  const std::uint64_t share = call.operation == Operation::all_to_all ? own_share : 0;
  return rank_part(index / call.count) + position_part(share + index % call.count);
}

}  // namespace

void prepare_buffers(Communicator& communicator, std::uint64_t elements) {
  communicator.reserve(elements);
  const std::uint64_t own_part = rank_part(static_cast<std::uint64_t>(communicator.rank()));
  std::vector<Element> piece;
  for (std::uint64_t offset = 0; offset < elements; offset += piece_elements) {
    piece.resize(std::min(piece_elements, elements - offset));
    for (std::uint64_t i = 0; i < piece.size(); ++i) {
      piece[i] = static_cast<Element>(own_part + position_part(offset + i));
    }
    communicator.write_input(offset, piece);
  }
}

std::uint64_t count_wrong(Communicator& communicator, const Call& call) {
  const auto rank = static_cast<std::uint64_t>(communicator.rank());
  std::uint64_t rank_parts = 0;
  for (int other = 0; other < call.ranks; ++other)
    rank_parts += rank_part(static_cast<std::uint64_t>(other));
  std::uint64_t wrong = 0;
  std::vector<Element> piece;
  for (std::uint64_t offset = 0; offset < call.output_elements(); offset += piece_elements) {
    piece.resize(std::min(piece_elements, call.output_elements() - offset));
    communicator.read_output(offset, piece);
    for (std::uint64_t i = 0; i < piece.size(); ++i) {
      if (piece[i] != static_cast<Element>(expected_output(call, rank, rank_parts, offset + i)))
        ++wrong;
    }
  }
  return communicator.sum_over_ranks(wrong);
}

}  // namespace shakedown::collective
