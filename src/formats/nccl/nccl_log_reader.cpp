#include "formats/nccl/nccl_log_reader.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "core/secrets.h"
#include "core/text.h"
#include "formats/hosts/host_tools.h"
#include "formats/log_line.h"
#include "formats/nccl/nccl_process.h"
#include "formats/steps/step_log_reader.h"

namespace shakedown::formats {
namespace {

constexpr std::size_t most_nccl_processes = 200'000;
constexpr std::size_t most_nccl_call_sizes = 20'000;
constexpr std::size_t most_nccl_warnings = 5;
constexpr std::size_t longest_nccl_host = 253;

// Looking for steps is slow, so it ends after this many lines that are neither NCCL's nor steps.
constexpr std::size_t most_lines_before_a_step = 50'000;

NcclLog require_nccl_lines(NcclLog log) {
  if (!log.processes.empty() || log.warn_lines > 0) return log;
  throw bad_input({log.source}, "no line was written by NCCL",
                  "run the job with NCCL_DEBUG=INFO, and give the files that NCCL_DEBUG_FILE "
                  "names if it is set");
}

}  // namespace

struct NcclKeyHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view key) const { return std::hash<std::string_view>{}(key); }
};

struct NcclLogReader::State {
  NcclProcessNotes& process_of(const NcclLine& line, std::string_view host) {
    std::string_view key = line.process;
    if (!host.empty()) key = renamed.assign(host).append(key.substr(key.rfind(':')));
    if (const auto known = processes.find(key); known != processes.end()) return known->second;
    if (processes.size() == most_nccl_processes) {
      throw bad_input({log.source}, "the log has more than 200,000 processes",
                      "give the log of one job at a time");
    }
    const std::size_t colon = key.rfind(':');
    NcclProcessNotes& notes = processes[std::string(key)];
    notes.host = key.substr(0, std::min(colon, longest_nccl_host));
    notes.pid = parse_integer(key.substr(colon + 1)).value_or(0);
    return notes;
  }

  void read_version(std::string_view text) {
    const std::size_t at = find_by_rare(text, "CCL version ", 2);
    if (at == std::string_view::npos || at == 0 || (text[at - 1] != 'N' && text[at - 1] != 'R'))
      return;
    std::string_view rest = text.substr(at + 12, 20);
    // RCCL's banner has a colon.
    if (rest.starts_with(": ")) rest.remove_prefix(2);
    const std::string_view number = rest.substr(0, rest.find_first_not_of("0123456789."));
    if (contains(number, ".")) log.version = number;
  }

  void read_warning(const NcclLine& line, std::string_view host) {
    ++log.warn_lines;
    if (log.nccl_warnings.size() == most_nccl_warnings) return;
    const std::string text = own_secrets::clean(trim(line.text)).substr(0, 300);
    if (std::ranges::find(log.nccl_warnings, text, &NcclWarning::text) == log.nccl_warnings.end()) {
      log.nccl_warnings.push_back({std::string(host.empty() ? line.host() : host), text});
    }
  }

  void count_call(const NcclCall& call, std::optional<int> ranks) {
    const CallKey key{call.size_bytes, ranks, call.collective};
    if (const auto known = calls.find(key); known != calls.end()) {
      ++known->second;
    } else if (calls.size() < most_nccl_call_sizes) {
      calls[key] = 1;
    } else {
      has_uncounted_calls = true;
    }
  }

  void read_message(const NcclLine& line, std::string_view host, bool runs_on) {
    if (line.is_warning) read_warning(line, host);
    const std::size_t via = find_by_rare(line.text, "via NET/", 4);
    if (via != std::string_view::npos) ++log.net_channels;
    const std::optional<NcclGroup> group = nccl_group_in(line.text);
    if (group && group->ranks > log.ranks) log.ranks = group->ranks;
    if (group && group->nodes > log.nodes) log.nodes = group->nodes;
    if (line.process.empty()) return;
    NcclProcessNotes& notes = process_of(line, host);
    ++notes.lines;
    if (!runs_on || !host.empty()) notes.host_stood_alone = true;
    if (group) notes.read_group(*group, line.text);
    if (via != std::string_view::npos) {
      notes.read_channel(line.text.substr(via + 8));
      return;
    }
    const std::optional<int> ranks = group ? std::optional(group->ranks) : std::nullopt;
    if (const auto call = nccl_call_in(line.text, ranks)) {
      count_call(*call, ranks);
    } else {
      notes.read(line);
    }
  }

  using CallKey = std::tuple<std::uint64_t, std::optional<int>, std::string_view>;

  // Without its processes and collectives.
  NcclLog log;
  std::unordered_map<std::string, NcclProcessNotes, NcclKeyHash, std::equal_to<>> processes;
  std::map<CallKey, std::uint64_t> calls;
  bool has_uncounted_calls = false;
  std::string uncoloured;
  std::string renamed;
};

NcclLogReader::NcclLogReader(std::string source) : state_(std::make_unique<State>()) {
  state_->log.source = std::move(source);
}
NcclLogReader::NcclLogReader(NcclLogReader&&) noexcept = default;
NcclLogReader::~NcclLogReader() = default;

bool NcclLogReader::feed(std::string_view line, std::string_view host) {
  line = without_colour(line, state_->uncoloured);
  if (!state_->log.version) state_->read_version(line);
  std::optional<NcclLine> message = find_nccl_line(line);
  const bool is_nccl = message.has_value();
  // Processes that share a pipe can cut into each other's lines.
  for (bool runs_on = false; message; runs_on = true) {
    const std::optional<NcclLine> next = find_nccl_line(message->text);
    if (next) {
      const std::string_view start = next->process.empty() ? next->text : next->process;
      // The last word and the next host's name cannot be told apart, so both messages get them.
      const auto size = static_cast<std::size_t>(start.data() - message->text.data());
      message->text = message->text.substr(0, size + next->host().size());
    }
    state_->read_message(*message, host, runs_on);
    message = next;
  }
  return is_nccl;
}

void NcclLogReader::feed(TextSource& text) {
  while (const auto line = text.next_line()) feed(*line);
  note_end_of(text);
}

void NcclLogReader::note_end_of(const TextSource& text) {
  if (text.gzip_was_cut_off()) state_->log.complete = false;
  text.warn_of_cut_gzip(state_->log.warnings);
}

NcclLog NcclLogReader::log() const {
  NcclLog log = state_->log;
  std::vector<NcclProcessNotes> processes;
  processes.reserve(state_->processes.size());
  for (const auto& [key, notes] : state_->processes) processes.push_back(notes);
  std::set<int> ranks;
  for (const NcclProcessNotes& notes : in_order_without_strays(std::move(processes))) {
    log.processes.push_back(notes.as_process(log.ranks));
    if (notes.group_size == log.ranks) ranks.insert(notes.ranks.begin(), notes.ranks.end());
    if (notes.unfinished_starts > 0) log.complete = false;
  }
  restore_fabric_names(log.processes);
  log.ranks_seen = static_cast<int>(ranks.size());
  for (const auto& [key, calls] : state_->calls) {
    const auto& [size_bytes, group_size, name] = key;
    log.collectives.push_back({std::string(name), size_bytes, group_size, calls});
  }
  std::ranges::stable_sort(log.collectives, std::greater{}, [](const NcclCollective& collective) {
    return static_cast<double>(collective.size_bytes) * static_cast<double>(collective.calls);
  });
  if (state_->has_uncounted_calls) {
    log.warnings.emplace_back("only the first 20,000 sizes of collectives were counted");
  }
  return log;
}

bool claims_nccl_log(std::string_view head) {
  // The plugin's libfabric can fill the whole head before NCCL says a word.
  const bool has_plugin_lines = is_libfabric_debug_line(head) && !claims_libfabric(head);
  if (!has_plugin_lines && !contains(head, "NCCL INFO") && !contains(head, "NCCL WARN"))
    return false;
  StepLogReader steps("", std::nullopt);
  std::string uncoloured;
  bool has_nccl_line = has_plugin_lines;
  try {
    for (const std::string_view line : split(head, '\n')) {
      const std::optional<NcclLine> message = find_nccl_line(without_colour(line, uncoloured));
      if (message && !message->process.empty()) has_nccl_line = true;
      if (!message) steps.read_line(line, 0);
    }
  } catch (const Error&) {
    // A broken step line is the step reader's to report.
    return false;
  }
  return has_nccl_line && steps.finish().records.empty();
}

NcclLog read_nccl_log(TextSource& text) {
  NcclLogReader reader(text.where().file);
  reader.feed(text);
  return require_nccl_lines(reader.log());
}

std::variant<NcclLog, StepLog> read_nccl_or_step_log(TextSource& text) {
  NcclLogReader nccl(text.where().file);
  StepLogReader steps(text.where().file, std::nullopt);
  std::size_t other_lines = 0;
  while (const auto line = text.next_line()) {
    if (nccl.feed(*line) || line->empty() || is_libfabric_debug_line(*line)) continue;
    if (++other_lines > most_lines_before_a_step && steps.log().records.empty()) continue;
    steps.read_line_of(text, *line);
  }
  if (StepLog log = steps.finish(); has_timed_step(log)) return log;
  nccl.note_end_of(text);
  return require_nccl_lines(nccl.log());
}

}  // namespace shakedown::formats
