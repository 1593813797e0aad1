#include "formats/nccl/nccl_tests_row.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace shakedown::formats {
namespace {

bool is_nccl_tests_type(std::string_view word) {
  static constexpr std::array<std::string_view, 10> starts = {
      "float", "half", "bfloat", "double", "int", "uint", "char", "f8", "fp8", "bf"};
  return std::ranges::any_of(starts,
                             [&](std::string_view start) { return word.starts_with(start); });
}

bool is_nccl_tests_cell(std::string_view word) {
  return word == "N/A" || word == "inf" || word.ends_with("nan") || parse_finite(word);
}

}  // namespace

std::optional<NcclTestsHeader> nccl_tests_header_in(const std::vector<std::string_view>& words) {
  const auto has = [&](std::string_view name) { return std::ranges::count(words, name) > 0; };
  const auto first = std::ranges::find(words, "busbw");
  if (first == words.end() || !has("algbw") || !has("type")) return std::nullopt;
  const auto second = std::find(first + 1, words.end(), "busbw");
  const std::size_t cells = second == words.end() ? 4 : static_cast<std::size_t>(second - first);
  // The first releases had the columns bytes, N and op, and timed in milliseconds.
  return NcclTestsHeader{has("redop") || has("op"), has("root"), has("#wrong"),
                         std::max<std::size_t>(cells, 3), has("bytes") ? 1000.0 : 1.0};
}

std::optional<NcclTestsRowText> NcclTestsRowText::start(
    const std::vector<std::string_view>& words) {
  for (std::size_t at = 2; at < words.size(); ++at) {
    if (!is_nccl_tests_type(words[at]) || !parse_integer(words[at - 1])) continue;
    // A launcher's label may touch the size where the spaces were lost.
    const std::string_view size_word = words[at - 2];
    const auto size = parse_integer(size_word.substr(size_word.find_last_of(":]>") + 1));
    if (!size || *size < 0) continue;
    NcclTestsRowText row;
    row.size_bytes_ = static_cast<std::uint64_t>(*size);
    std::size_t next = at + 1;
    row.has_redop_ = next < words.size() && !is_nccl_tests_cell(words[next]);
    if (row.has_redop_) row.reduces_ = words[next++] != "none";
    for (; next < words.size() && is_nccl_tests_cell(words[next]); ++next) {
      row.cells_.push_back(parse_finite(words[next]));
    }
    return row;
  }
  return std::nullopt;
}

void NcclTestsRowText::go_on(const std::vector<std::string_view>& words) {
  const auto first = std::ranges::find_if(words, is_nccl_tests_cell);
  const auto last = std::find_if_not(first, words.end(), is_nccl_tests_cell);
  if ((last - first) % 4 != 0) return;
  for (auto word = first; word != last; ++word) cells_.push_back(parse_finite(*word));
}

NcclTestsHeader NcclTestsRowText::guessed_header() const {
  const bool has_root = cells_.size() % 2 == 1;
  return {has_redop_, has_root, has_root && has_redop_, cells_.size() >= 16 ? 8U : 4U};
}

std::optional<NcclTestsRow> NcclTestsRowText::finish(const std::optional<NcclTestsHeader>& header,
                                                     NcclTestsColumns& columns) const {
  const NcclTestsHeader layout = header ? *header : guessed_header();
  const std::size_t first = layout.has_root ? 1 : 0;
  if (cells_.size() < first + 2 * layout.cells_a_side) return std::nullopt;
  const auto timing = [&](std::size_t at) -> std::optional<NcclTestsTiming> {
    const std::optional<double> time = cells_[at];
    const std::optional<double> algbw = cells_[at + 1];
    const std::optional<double> busbw = cells_[at + 2];
    if (!time || !algbw || !busbw) return std::nullopt;
    const std::optional<double> check = layout.cells_a_side > 3 ? cells_[at + 3] : std::nullopt;
    return NcclTestsTiming{*time * layout.time_unit_us, *algbw, *busbw, check.has_value(),
                           layout.counts_wrong ? nccl_tests_count(check) : std::nullopt};
  };
  NcclTestsRow row{size_bytes_, timing(first), timing(first + layout.cells_a_side)};
  if (!row.out_of_place && !row.in_place) return std::nullopt;
  // Without a header, a blank column cannot be told from a missing one.
  columns = {.has_redop = layout.has_redop || !header,
             .has_root = layout.has_root,
             .reduces = reduces_,
             .is_rooted = layout.has_root && cells_.front().value_or(-1) >= 0,
             .redop_is_blank = header && !has_redop_};
  return row;
}

}  // namespace shakedown::formats
