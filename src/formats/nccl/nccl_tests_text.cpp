#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/nccl/nccl_line.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/nccl/nccl_tests_reader.h"
#include "text/regex.h"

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

struct NcclTestsHeader {
  bool has_redop = false;
  bool has_root = false;
  // The check column counts wrong elements. The older one holds a rounding error.
  bool counts_wrong = false;
  // From the out-of-place time to the in-place one.
  std::size_t cells_a_side = 4;
  double time_unit_us = 1;
};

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

// A row as far as it has been printed. It comes in three writes, and other lines get between them.
class NcclTestsRowText {
 public:
  // Nothing unless the words hold a size, a count and a type.
  static std::optional<NcclTestsRowText> start(const std::vector<std::string_view>& words) {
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

  // Takes the cells with which a later line ends.
  void go_on(const std::vector<std::string_view>& words) {
    const auto first = std::ranges::find_if(words, is_nccl_tests_cell);
    const auto last = std::find_if_not(first, words.end(), is_nccl_tests_cell);
    if ((last - first) % 4 != 0) return;
    for (auto word = first; word != last; ++word) cells_.push_back(parse_finite(*word));
  }

  // Nothing while cells are missing. Notes in `columns` what the row shows.
  std::optional<NcclTestsRow> finish(const std::optional<NcclTestsHeader>& header,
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

 private:
  NcclTestsHeader guessed_header() const {
    const bool has_root = cells_.size() % 2 == 1;
    return {has_redop_, has_root, has_root && has_redop_, cells_.size() >= 16 ? 8U : 4U};
  }

  std::uint64_t size_bytes_ = 0;
  bool has_redop_ = false;
  bool reduces_ = false;
  // Nothing for N/A.
  std::vector<std::optional<double>> cells_;
};

class NcclTestsText {
 public:
  explicit NcclTestsText(TextSource& text) : text_(text), log_(text.where().file) {}

  NcclTests read() {
    std::string uncoloured;
    while (const auto coloured = text_.next_line()) {
      const std::string_view line = without_colour(*coloured, uncoloured);
      const std::size_t own_size = size_before_debug_text(line);
      log_.feed(own_size == line.size() ? line : line.substr(own_size));
      if (own_size > 0) read_own_text(std::string(line.substr(0, own_size)));
    }
    drop_unfinished_row();
    if (name_) start_run();
    NcclTests tests{.log = log_.log(), .warnings = warnings_};
    for (Reading& reading : runs_) {
      if (!reading.run.collective)
        reading.run.collective = collective_of_table(reading.run, reading.columns);
      tests.runs.push_back(std::move(reading.run));
    }
    return tests;
  }

 private:
  struct Reading {
    NcclTestsRun run;
    NcclTestsColumns columns;
    std::optional<NcclTestsHeader> header;
  };

  // NCCL logs its first connections in the middle of a row, with no space before the host.
  std::size_t size_before_debug_text(std::string_view line) const {
    const std::optional<NcclLine> message = find_nccl_line(line);
    if (!message) return line.size();
    if (message->process.empty()) return 0;
    const auto start = static_cast<std::size_t>(message->process.data() - line.data());
    const std::string_view word = message->host().substr(0, 300);
    for (std::size_t cut = 0; cut < word.size(); ++cut) {
      if (hosts_.contains(word.substr(cut))) return start + cut;
    }
    return word.starts_with("-1") ? start + 2 : start;
  }

  void read_own_text(std::string line) {
    static const Regex mpirun_tag(R"(\[[\w@,-]*\d+,\d+\]<std(?:out|err)>:)");
    static const Regex banner(R"(nThread \d+ nGpus \d+)");
    static const Regex name(R"(Collective test starting: (\S+))");
    static const Regex out_of_bounds(R"(Out of bounds values\s*:\s*(\d+))");
    static const Regex average(R"(Avg bus bandwidth\s*:)");
    RE2::GlobalReplace(&line, mpirun_tag, " ");
    if (read_failure(line)) return;
    // A launcher may put its label before each write, and a row is three writes.
    std::string_view rest = line;
    if (std::string_view host; take_host_label(rest, host, false)) {
      const std::string label(trim(std::string_view(line).substr(0, line.size() - rest.size())));
      line = replace_all(line, label + " ", " ");
    }
    std::uint64_t wrong = 0;
    if (const Groups program = name.search(line)) {
      name_ = collective_of_program(program[1]);
    } else if (banner.is_in(line)) {
      has_banner_ = true;
      start_run();
    } else if (RE2::PartialMatch(line, out_of_bounds, &wrong)) {
      drop_unfinished_row();
      std::optional<std::uint64_t>& sum = open_run().run.wrong;
      sum = sum.value_or(0) + wrong;
    } else if (average.is_in(line)) {
      open_run().run.complete = true;
    } else if (!read_device(line)) {
      read_table_line(split_words(line));
    }
  }

  // "gpu7: Test NCCL failure all_reduce.cu:44 'unhandled system error'", perhaps within a row.
  bool read_failure(const std::string& line) {
    static const Regex failure(
        R"(([\w.-]+)(?: pid \d+)?: Test (\w+ failure|failure|timeout)[^']*(?:'([^']*))?)");
    const Groups found = contains(line, ": Test ") ? failure.search(line) : Groups{};
    if (!found) return false;
    std::string host = found.text(1);
    std::string cause = found.text(3);
    if (host.starts_with("-1")) host.erase(0, 2);
    open_run();
    if (failed_hosts_.size() >= 10 || !failed_hosts_.insert(host).second) return true;
    std::string text =
        fmt::format("{}: the test FAILED on {}: {}", to_string(text_.where()), host, found[2]);
    if (cause.ends_with(" / ")) cause.resize(cause.size() - 3);
    if (!cause.empty()) text += " " + in_quotes(cause);
    if (contains(cause, "remote process")) text += "; the fault may lie with one of its peers";
    warnings_.push_back(text);
    return true;
  }

  bool read_device(const std::string& line) {
    static const Regex pattern(
        R"(#\s*Rank\s+(\d{1,9})\s+(?:Group\s+(\d{1,9})\s+)?(?:Pid\s+\d+\s+)?on\s+(\S+)\s+device\s+\d+)"
        R"(\s*(?:\[[^\]]*\])?([^"\\]*))");
    const Groups found = pattern.search(line);
    if (!found) return false;
    NcclTestsDevice device{static_cast<int>(found.integer(1)), found.text(3),
                           std::string(trim(found[4])), static_cast<int>(found.integer(2))};
    hosts_.insert(device.host);
    count_entry();
    Reading* owner = &open_run();
    // Programs built without MPI run side by side, and each is rank 0.
    if (device.rank == 0 && !owner->run.devices.empty()) {
      const auto earlier = std::make_reverse_iterator(owner);
      const auto first = earlier + std::min(owner - runs_.data(), side_by_side);
      const auto unused = std::find_if(earlier, first, [](const Reading& other) {
        return other.run.devices.empty() && other.run.rows.empty();
      });
      if (unused != first) owner = &*unused;
    }
    owner->run.devices.push_back(std::move(device));
    return true;
  }

  void read_table_line(const std::vector<std::string_view>& words) {
    if (const auto header = nccl_tests_header_in(words)) {
      drop_unfinished_row();
      if (!has_banner_ && (runs_.empty() || runs_.back().header || !runs_.back().run.rows.empty()))
        start_run();
      open_run().header = header;
      return;
    }
    if (auto started = NcclTestsRowText::start(words)) {
      drop_unfinished_row();
      row_ = std::move(started);
      row_place_ = text_.where();
    } else if (row_) {
      row_->go_on(words);
    }
    if (!row_) return;
    Reading& reading = open_run();
    if (const auto row = row_->finish(reading.header, reading.columns)) {
      count_entry();
      reading.run.rows.push_back(*row);
      row_.reset();
    }
  }

  void drop_unfinished_row() {
    if (row_ && warnings_.size() < 10) {
      warnings_.push_back(to_string(row_place_) + ": the row is cut off and left out");
    }
    row_.reset();
  }

  void start_run() {
    drop_unfinished_row();
    count_entry();
    runs_.emplace_back().run.collective = std::exchange(name_, std::nullopt);
  }

  // The latest, or once that has ended, one that started beside it.
  Reading& open_run() {
    if (runs_.empty()) runs_.emplace_back().run.collective = std::exchange(name_, std::nullopt);
    if (!runs_.back().run.complete) return runs_.back();
    for (auto other = runs_.rbegin();
         other != runs_.rend() && other - runs_.rbegin() < side_by_side; ++other) {
      if (!other->run.complete && other->run.rows.empty()) return *other;
    }
    return runs_.back();
  }

  void count_entry() {
    if (++entries_ <= 1'000'000) return;
    throw bad_input(text_.where(), "the file has more than a million rows and devices",
                    "split it into several files");
  }

  static constexpr std::ptrdiff_t side_by_side = 4096;

  TextSource& text_;
  NcclLogReader log_;
  std::vector<Reading> runs_;
  std::set<std::string, std::less<>> hosts_;
  std::set<std::string> failed_hosts_;
  bool has_banner_ = false;
  // Of the run whose banner comes next.
  std::optional<std::string> name_;
  std::optional<NcclTestsRowText> row_;
  Location row_place_;
  std::size_t entries_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace

NcclTests read_nccl_tests_text(TextSource& text) { return NcclTestsText(text).read(); }

}  // namespace shakedown::formats
