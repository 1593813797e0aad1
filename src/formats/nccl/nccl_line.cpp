#include "formats/nccl/nccl_line.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/text.h"
#include "records/nccl_log.h"

namespace shakedown::formats {
namespace {

constexpr bool is_nccl_digit(char c) { return c >= '0' && c <= '9'; }

constexpr std::array<bool, 256> nccl_host_characters = [] {
  std::array<bool, 256> allowed{};
  for (const char c : std::string_view("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                       "0123456789-_.")) {
    allowed[static_cast<unsigned char>(c)] = true;
  }
  return allowed;
}();

std::string_view without_last_digits(std::string_view text) {
  while (!text.empty() && is_nccl_digit(text.back())) text.remove_suffix(1);
  return text;
}

template <typename Number>
std::optional<Number> nccl_number_at(std::string_view text) {
  Number number = 0;
  if (text.empty() || !is_nccl_digit(text.front())) return std::nullopt;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
  return result.ec == std::errc{} ? std::optional(number) : std::nullopt;
}

// The number with which `text` ends, if `name` stands before it.
template <typename Number>
std::optional<Number> nccl_number_ending(std::string_view text, std::string_view name) {
  const std::string_view before = without_last_digits(text);
  if (!before.ends_with(name)) return std::nullopt;
  return nccl_number_at<Number>(text.substr(before.size()));
}

// `head` ends in "host:pid:tid [device] ", or in a warning's "file.cc:12 " after that.
std::string_view nccl_process_in(std::string_view head) {
  const std::size_t bracket = head.rfind('[');
  if (bracket == std::string_view::npos || bracket == 0 || head[bracket - 1] != ' ') return {};
  std::string_view process = without_last_digits(head.substr(0, bracket - 1));
  if (!process.ends_with(':')) return {};
  process.remove_suffix(1);
  const std::string_view host = without_last_digits(process);
  if (!host.ends_with(':') || host.size() == process.size()) return {};
  std::size_t start = host.size() - 1;
  while (start > 0 && nccl_host_characters[static_cast<unsigned char>(host[start - 1])]) --start;
  return start + 1 == host.size() ? std::string_view{} : process.substr(start);
}

// What is left of a known name in a torn line must not pass for a new fabric.
bool is_torn_network_name(std::string_view name) {
  return std::ranges::any_of(
      split("sockets,fastsocket,aws libfabric,libfabric,ofi,gpudirecttcpx,fastrak,ib,gib,efa,tcp",
            ','),
      [&](std::string_view known) { return known.starts_with(name); });
}

}  // namespace

// These three run for every line, and GCC would not inline even substr into them.
[[gnu::flatten]] std::optional<NcclLine> find_nccl_line(std::string_view line) {
  constexpr std::size_t mark_size = std::string_view("NCCL INFO").size();
  for (std::size_t at = line.find('N'); at != std::string_view::npos; at = line.find('N', at + 1)) {
    const std::string_view rest = line.substr(at);
    const bool is_info = has_word_at(line, at, "NCCL INFO");
    if (!is_info && !has_word_at(line, at, "NCCL WARN")) continue;
    return NcclLine{nccl_process_in(line.substr(0, at)), !is_info,
                    rest.substr(std::min(mark_size + 1, rest.size()))};
  }
  return std::nullopt;
}

[[gnu::flatten]] std::optional<NcclGroup> nccl_group_in(std::string_view text) {
  for (std::size_t at = text.find('k', 4); at != std::string_view::npos;
       at = text.find('k', at + 1)) {
    const std::string_view rest = text.substr(at - 4);
    if (rest.size() < 8 || !(has_word_at(rest, 0, "nranks") || has_word_at(rest, 0, "nRanks")))
      continue;
    const std::optional<int> ranks = nccl_number_at<int>(rest.substr(7));
    if (!ranks) continue;
    NcclGroup group{*ranks};
    if (at > 4) group.rank = nccl_number_ending<int>(text.substr(0, at - 5), " rank ");
    if (const std::size_t nodes = group.rank ? find_by_rare(rest, "nNodes ", 1) : rest.npos;
        nodes != std::string_view::npos) {
      group.nodes = nccl_number_at<int>(rest.substr(nodes + 7));
      if (const std::size_t local = rest.find("localRanks ", nodes); local != rest.npos) {
        group.local_ranks = nccl_number_at<int>(rest.substr(local + 11));
      }
    }
    return group;
  }
  return std::nullopt;
}

[[gnu::flatten]] std::optional<NcclCall> nccl_call_in(std::string_view text,
                                                      std::optional<int> ranks) {
  struct Kind {
    std::string_view logged;
    std::string_view name;
    // The logged count is one rank's part of the array.
    bool counts_a_part;
  };
  static constexpr std::array<Kind, 11> kinds = {{{"AllReduce", "all_reduce", false},
                                                  {"AllGather", "all_gather", true},
                                                  {"ReduceScatter", "reduce_scatter", true},
                                                  {"Send", "send", false},
                                                  {"Recv", "receive", false},
                                                  {"Broadcast", "broadcast", false},
                                                  {"Reduce", "reduce", false},
                                                  {"AlltoAll", "all_to_all", true},
                                                  {"AllToAll", "all_to_all", true},
                                                  {"Gather", "gather", true},
                                                  {"Scatter", "scatter", true}}};
  // By ncclDataType_t.
  static constexpr std::array<std::uint64_t, 12> type_bytes = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
  if (has_word_at(text, 0, "Channel ")) return std::nullopt;
  const std::size_t colon = text.substr(0, 16).find(':');
  if (colon == std::string_view::npos || !has_word_at(text, colon, ": opCount ")) return {};
  const auto* kind = std::ranges::find(kinds, text.substr(0, colon), &Kind::logged);
  const std::size_t at = find_by_rare(text, " datatype ", 6);
  if (kind == kinds.end() || at == std::string_view::npos) return std::nullopt;
  const auto count = nccl_number_ending<std::uint64_t>(text.substr(0, at), " count ");
  const auto type = nccl_number_at<std::size_t>(text.substr(at + 10));
  if (!count || !type || *type >= type_bytes.size() || (kind->counts_a_part && !ranks)) return {};
  const auto parts = static_cast<std::uint64_t>(kind->counts_a_part ? ranks.value_or(1) : 1);
  return NcclCall{kind->name, *count * type_bytes[*type] * parts};
}

std::string_view nccl_network_name(std::string_view text) {
  text = text.substr(0, 40);
  const auto* end = std::ranges::find_if_not(
      text, [](char c) { return c == ' ' || nccl_host_characters[static_cast<unsigned char>(c)]; });
  return trim(text.substr(0, static_cast<std::size_t>(end - text.begin())));
}

std::string transport_named(std::string_view network, std::string_view provider) {
  const std::string name = to_lower(network);
  if (name.starts_with("socket") || name.starts_with("fastsocket")) return transport::socket;
  if (name.starts_with("gpudirecttcpx") || name.starts_with("fastrak")) return transport::tcpx;
  if (contains(name, "libfabric") || name.starts_with("ofi")) {
    if (provider.starts_with("efa")) return transport::efa;
    const bool is_tcp = provider.starts_with("tcp") || provider.starts_with("sockets");
    if (is_tcp || provider == "net" || provider.starts_with("udp")) return transport::ofi_tcp;
    if (provider.starts_with("verbs")) return transport::infiniband;
    if (is_torn_network_name(provider)) return transport::unknown;
    return "ofi-" + std::string(nccl_network_name(provider));
  }
  const bool is_verbs = name.starts_with("ib") || name.starts_with("gib") ||
                        name.ends_with("-ib") || contains(name, "roce") ||
                        name.starts_with("nccl rdma plugin") || name.starts_with("spcx");
  if (is_verbs) return transport::infiniband;
  if (contains(name, "socket") || contains(name, "tcp")) return transport::socket;
  return is_torn_network_name(name) ? transport::unknown : name;
}

std::optional<int> adapters_listed_in(std::string_view text) {
  const std::size_t end = std::min(text.find(';'), text.find("[RO]"));
  if (end == std::string_view::npos) return std::nullopt;
  const auto count = std::ranges::count(text.substr(0, end), '[');
  return count > 0 ? std::optional(static_cast<int>(count)) : std::nullopt;
}

bool is_completion_error(const NcclLine& line) {
  return line.is_warning &&
         (contains(line.text, "Got completion") || contains(line.text, "Got CQE with error") ||
          contains(line.text, "completed with error") || contains(line.text, "async fatal event") ||
          contains(line.text, "communicator encountered a fatal error"));
}

bool is_fallback_clue(const NcclLine& line) {
  const std::string_view text = line.text;
  if (text.starts_with("NET/")) {
    return line.is_warning || contains(text, "No device found") ||
           contains(text, "No plugin found") || contains(text, "Could not find") ||
           contains(text, "No eligible providers");
  }
  return text.starts_with("NCCL_NET set by environment to Socket") ||
         text.starts_with("NCCL_IB_DISABLE set by environment to 1") ||
         text.starts_with("Failed to open libibverbs");
}

}  // namespace shakedown::formats
