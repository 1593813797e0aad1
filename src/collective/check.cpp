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

class ExpectedOutput {
 public:
  ExpectedOutput(const Call& call, int rank)
      : call_(call),
        ranks_(static_cast<std::uint64_t>(call.ranks)),
        previous_rank_((static_cast<std::uint64_t>(rank) + ranks_ - 1) % ranks_),
        own_share_(static_cast<std::uint64_t>(rank) * call.count) {
    for (std::uint64_t other = 0; other < ranks_; ++other) rank_parts_ += rank_part(other);
  }

  std::uint64_t at(std::uint64_t index) const {
    if (call_.operation == Operation::all_reduce) return sum_at(index);
    if (call_.operation == Operation::reduce_scatter) return sum_at(own_share_ + index);
    if (call_.operation == Operation::send_recv)
      return rank_part(previous_rank_) + position_part(index);
    const std::uint64_t share = call_.operation == Operation::all_to_all ? own_share_ : 0;
    return rank_part(index / call_.count) + position_part(share + index % call_.count);
  }

 private:
  std::uint64_t sum_at(std::uint64_t index) const {
    return rank_parts_ + ranks_ * position_part(index);
  }

  Call call_;
  std::uint64_t ranks_;
  std::uint64_t previous_rank_;
  std::uint64_t own_share_;
  std::uint64_t rank_parts_ = 0;
};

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
  const ExpectedOutput expected{call, communicator.rank()};
  std::uint64_t wrong = 0;
  std::vector<Element> piece;
  for (std::uint64_t offset = 0; offset < call.output_elements(); offset += piece_elements) {
    piece.resize(std::min(piece_elements, call.output_elements() - offset));
    communicator.read_output(offset, piece);
    for (std::uint64_t i = 0; i < piece.size(); ++i) {
      if (piece[i] != static_cast<Element>(expected.at(offset + i))) ++wrong;
    }
  }
  return communicator.sum_over_ranks(wrong);
}

}  // namespace shakedown::collective
