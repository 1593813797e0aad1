#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

// The syntax of NCCL's debug lines. Logs run to gigabytes, so nothing here allocates for a line.
namespace shakedown::formats {

// "host:pid:tid [device] NCCL INFO text", after any prefix.
struct NcclLine {
  // "host:pid". Empty where the start of the line was lost.
  std::string_view process;
  bool is_warning = false;
  // To the end of the line, which may hold further messages.
  std::string_view text;

  std::string_view host() const { return process.substr(0, process.rfind(':')); }
};

std::optional<NcclLine> find_nccl_line(std::string_view line);

// Unlike starts_with, this compiles to a few instructions for a literal.
[[gnu::always_inline]] inline bool has_word_at(std::string_view text, std::size_t at,
                                               std::string_view word) {
  return at + word.size() <= text.size() &&
         std::memcmp(text.data() + at, word.data(), word.size()) == 0;
}

// The place of `word`, found by its character at `rare`, which should seldom occur.
[[gnu::always_inline]] inline std::size_t find_by_rare(std::string_view text, std::string_view word,
                                                       std::size_t rare) {
  for (std::size_t at = text.find(word[rare], rare); at != std::string_view::npos;
       at = text.find(word[rare], at + 1)) {
    if (has_word_at(text, at - rare, word)) return at - rare;
  }
  return std::string_view::npos;
}

// "rank 3 nranks 16", "nRanks 16" or "[nranks=16]".
struct NcclGroup {
  int ranks = 0;
  std::optional<int> rank;
  std::optional<int> nodes;
  std::optional<int> local_ranks;
};

std::optional<NcclGroup> nccl_group_in(std::string_view text);

// "AllReduce: opCount 4 ... count 1024 datatype 7 ...".
struct NcclCall {
  std::string_view collective;
  std::uint64_t size_bytes = 0;
};

std::optional<NcclCall> nccl_call_in(std::string_view text, std::optional<int> ranks);

// The network's name with which `text` starts, without what a log collector put after it.
std::string_view nccl_network_name(std::string_view text);
// One of `transport`.
std::string transport_named(std::string_view network, std::string_view provider);

// The number of adapters in "NET/IB : Using [0]mlx5_0:1/IB ...; OOB", unless the list is torn.
std::optional<int> adapters_listed_in(std::string_view text);
// The warning says that the fabric gave up on a transfer.
bool is_completion_error(const NcclLine& line);
// The message says why a faster network was passed over.
bool is_fallback_clue(const NcclLine& line);

}  // namespace shakedown::formats
