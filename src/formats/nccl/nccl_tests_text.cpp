#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/text.h"
#include "formats/line_prefixes.h"
#include "formats/log_line.h"
#include "formats/nccl/nccl_line.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/nccl/nccl_tests_row.h"

namespace shakedown::formats {
namespace {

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
    static const RE2 mpirun_tag(R"(\[[\w@,-]*\d+,\d+\]<std(?:out|err)>:)", RE2::Latin1);
    static const RE2 banner(R"(nThread \d+ nGpus \d+)", RE2::Latin1);
    static const RE2 name(R"(Collective test starting: (\S+))", RE2::Latin1);
    static const RE2 out_of_bounds(R"(Out of bounds values\s*:\s*(\d+))", RE2::Latin1);
    static const RE2 average(R"(Avg bus bandwidth\s*:)", RE2::Latin1);
    RE2::GlobalReplace(&line, mpirun_tag, " ");
    if (read_failure(line)) return;
    // A launcher may put its label before each write, and a row is three writes.
    re2::StringPiece rest(line);
    if (std::string_view host; drop_host_label(rest, host, false)) {
      const std::string label(trim(std::string_view(line).substr(0, line.size() - rest.size())));
      line = replace_all(line, label + " ", " ");
    }
    std::string program;
    std::uint64_t wrong = 0;
    if (RE2::PartialMatch(line, name, &program)) {
      name_ = collective_of_program(program);
    } else if (RE2::PartialMatch(line, banner)) {
      has_banner_ = true;
      start_run();
    } else if (RE2::PartialMatch(line, out_of_bounds, &wrong)) {
      drop_unfinished_row();
      std::optional<std::uint64_t>& sum = open_run().run.wrong;
      sum = sum.value_or(0) + wrong;
    } else if (RE2::PartialMatch(line, average)) {
      open_run().run.complete = true;
    } else if (!read_device(line)) {
      read_table_line(split_words(line));
    }
  }

  // "gpu7: Test NCCL failure all_reduce.cu:44 'unhandled system error'", perhaps within a row.
  bool read_failure(const std::string& line) {
    static const RE2 failure(
        R"(([\w.-]+)(?: pid \d+)?: Test (\w+ failure|failure|timeout)[^']*(?:'([^']*))?)",
        RE2::Latin1);
    std::string host;
    std::string what;
    std::string cause;
    if (!contains(line, ": Test ") || !RE2::PartialMatch(line, failure, &host, &what, &cause))
      return false;
    if (host.starts_with("-1")) host.erase(0, 2);
    open_run();
    if (failed_hosts_.size() >= 10 || !failed_hosts_.insert(host).second) return true;
    std::string text =
        fmt::format("{}: the test FAILED on {}: {}", to_string(text_.where()), host, what);
    if (cause.ends_with(" / ")) cause.resize(cause.size() - 3);
    if (!cause.empty()) text += " " + in_quotes(cause);
    if (contains(cause, "remote process")) text += "; the fault may lie with one of its peers";
    warnings_.push_back(text);
    return true;
  }

  bool read_device(const std::string& line) {
    static const RE2 pattern(
        R"(#\s*Rank\s+(\d{1,9})\s+(?:Group\s+(\d{1,9})\s+)?(?:Pid\s+\d+\s+)?on\s+(\S+)\s+device\s+\d+)"
        R"(\s*(?:\[[^\]]*\])?([^"\\]*))",
        RE2::Latin1);
    NcclTestsDevice device;
    std::string group;
    if (!RE2::PartialMatch(line, pattern, &device.rank, &group, &device.host, &device.model))
      return false;
    device.group = static_cast<int>(parse_integer(group).value_or(0));
    device.model = std::string(trim(device.model));
    hosts_.insert(device.host);
    count_entry();
    Reading* owner = &open_run();
    // Programs built without MPI run side by side, and each is rank 0.
    if (device.rank == 0 && !owner->run.devices.empty()) {
      for (Reading* other = owner; other != runs_.data() && owner - other < side_by_side;) {
        if (--other; other->run.devices.empty() && other->run.rows.empty()) {
          owner = other;
          break;
        }
      }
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
    if (++entries_ <= most_nccl_tests_entries) return;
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
