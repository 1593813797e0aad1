#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/json.h"
#include "core/text.h"
#include "diagnose/finding.h"
#include "diagnose/readers.h"
#include "os/files.h"
#include "text/byte_source.h"
#include "text/text_source.h"

namespace shakedown::diagnose {
namespace {

constexpr std::size_t largest_dump_bytes = std::size_t{512} << 20;
constexpr std::size_t first_block_bytes = 16 << 10;
const std::string what_to_give =
    "give flight-recorder dumps, reports of ncclras, stacks from py-spy, or logs with the "
    "watchdog's timeouts";

// As "rank_3", "rank3.txt" or "rank3/stderr.log".
std::optional<int> rank_in_path(const os::Path& path) {
  static const RE2 named{R"((?i).*rank[_=-]?(\d{1,7})(?:\D|$))"};
  static const RE2 folder{R"((?i)^rank[_=-]?(\d{1,7})$)"};
  const std::optional<int> rank = rank_by(path.filename().string(), named);
  return rank ? rank : rank_by(path.parent_path().filename().string(), folder);
}

// PyTorch puts the rank after whatever prefix it was given.
std::optional<int> last_number_in_name(const os::Path& path) {
  static const RE2 last{R"((?:^|\D)(\d{1,7})(?:\.[a-zA-Z]+)*$)"};
  return rank_by(path.filename().string(), last);
}

Error too_large_a_dump() {
  return bad_input({}, "the file is larger than 512 MiB, which no dump is", what_to_give);
}

// Unlike a damaged file, this spoils a whole folder.
struct MixedDumps : Error {
  explicit MixedDumps(const Error& error) : Error(error) {}
};

class SavedFiles {
 public:
  // False if it holds nothing that tells of a hang.
  bool read(const std::string& path) {
    try {
      return located({path}, [&] { return read_by_kind(path); });
    } catch (const Json::exception& error) {
      throw bad_input({path}, fmt::format("the dump or report is damaged: {}", error.what()),
                      "save it again, or leave it out");
    }
  }

  Scene scene() {
    if (kept_) return *kept_;
    Scene scene = watchdog.scene();
    // A dump says more than a log does.
    if (!ranks_.empty() || !stacks_.empty()) scene.is_roll_call = false;
    for (RankView& logged : std::exchange(scene.ranks, {})) ranks_.emplace(*logged.rank, logged);
    number_stacks();
    for (RankView& view : stacks_) {
      if (view.rank) {
        ranks_.emplace(*view.rank, view).first->second.main = view.main;
      } else if (ranks_.empty()) {
        scene.ranks.push_back(view);
      }
    }
    for (auto& [number, rank] : ranks_) {
      rank.host = watchdog.host_of(number);
      scene.world = std::max({scene.world, rank.world, number + 1});
      scene.ranks.push_back(std::move(rank));
    }
    if (!reports_.empty()) scene.ras = reports_.back();
    if (scene.ras) scene.ras->is_confirmed = counts_advance() == false;
    return scene;
  }

  std::optional<bool> counts_advance() const {
    return reports_.size() < 2 ? std::nullopt : has_advanced(reports_.rbegin()[1], reports_.back());
  }
  bool has_timeouts() const { return has_timeouts_ || kept_; }

  WatchdogReader watchdog;

 private:
  bool read_by_kind(const std::string& path) {
    // Standard input can be read only once, and as text.
    if (path != "-") {
      ByteSource source{path};
      std::string bytes;
      source.append_to(bytes, first_block_bytes);
      if (is_pickle(bytes)) {
        while (source.append_to(bytes, bytes.size())) {
          if (bytes.size() > largest_dump_bytes) throw too_large_a_dump();
        }
        return read_document(read_pickle(bytes), path);
      }
    }
    static const RE2 json_start{R"(^\s*(\{\s*"|\[\s*\{))"};
    TextSource text{path};
    if (!RE2::PartialMatch(text.head(), json_start)) return read_lines(text, path);
    std::string whole;
    for (std::string_view block; !(block = text.next_block()).empty(); whole += block) {
      if (whole.size() > largest_dump_bytes) throw too_large_a_dump();
    }
    if (const Json json = try_json_text(whole); !json.is_discarded())
      return read_document(json, path);
    if (contains(whole, "\"pg_config\"") || contains(whole, "\"entries\"")) parse_json_text(whole);
    return read_ras_documents(whole);
  }

  // As `ncclras -f json >> file` leaves them.
  bool read_ras_documents(const std::string& text) {
    if (!contains(text, "\"communicators\"")) return false;
    for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end) {
      end = std::min(text.find("\n{", begin + 1), text.size());
      reports_.push_back(read_ras_json(parse_json_text(text.substr(begin, end - begin))));
    }
    return true;
  }

  bool read_document(const Json& json, const os::Path& path) {
    if (is_recorder_dump(json)) {
      add_dump(json, path);
    } else if (is_ras_json(json)) {
      reports_.push_back(read_ras_json(json));
    } else if (is_py_spy_dump(json)) {
      add_stack(process_in_py_spy_dump(json), path, rank_in_path(path));
    } else if (json.is_object() && json.contains("is_roll_call")) {
      kept_ = json.get<Scene>();
    } else {
      return false;
    }
    return true;
  }

  void add_dump(const Json& dump, const os::Path& path) {
    std::optional<int> number = rank_in_path(path);
    if (!number) number = last_number_in_name(path);
    if (!number) {
      throw bad_input({}, "a dump does not say whose it is, and this one's name holds no rank",
                      "end its name with the rank, as PyTorch does");
    }
    RankView& rank = ranks_[*number];
    if (!rank.source.empty() && os::Path(rank.source).parent_path() != path.parent_path()) {
      throw MixedDumps{bad_input({},
                                 fmt::format("{} is a dump of rank {} too", rank.source, *number),
                                 "give the folder of one hang")};
    }
    RankView read{.rank = number, .source = path};
    add_recorder_dump(dump, read);
    // Gloo and NCCL have a recorder each, and a rank may have been dumped twice.
    for (const GroupPlace& earlier : rank.groups) {
      const auto same = std::ranges::find(read.groups, earlier.group, &GroupPlace::group);
      if (same == read.groups.end()) {
        read.groups.push_back(earlier);
      } else if (same->entered < earlier.entered) {
        *same = earlier;
      }
    }
    rank = std::move(read);
  }

  void add_stack(const ProcessView& process, const os::Path& path, std::optional<int> rank) {
    if (process.stack.empty() || is_no_rank(process.stack)) return;
    // It may have been saved both as text and as JSON.
    if (!stacked_.emplace(os::Path(path).replace_extension(), process.pid).second) return;
    stacks_.push_back({.rank = rank, .source = path, .main = process});
  }

  bool read_lines(TextSource& text, const os::Path& path) {
    const std::optional<int> rank = rank_in_path(path);
    StackReader stacks;
    RasTextReader ras;
    bool has_timeout = false;
    while (const std::optional<std::string_view> line = text.next_line()) {
      has_timeout = watchdog.read(*line, rank) || has_timeout;
      stacks.read(*line);
      ras.read(*line);
    }
    has_timeouts_ = has_timeouts_ || has_timeout;
    for (const ProcessView& process : stacks.processes) add_stack(process, path, rank);
    reports_.insert(reports_.end(), ras.reports.begin(), ras.reports.end());
    return has_timeout || !stacks.processes.empty() || !ras.reports.empty();
  }

  // A number in a name may be a process or a host, unless the numbers are just 0, 1, 2 and so on.
  void number_stacks() {
    std::map<int, RankView*> by_number;
    for (RankView& view : stacks_) {
      if (!view.rank) by_number[last_number_in_name(view.source).value_or(-1)] = &view;
    }
    if (by_number.size() != stacks_.size() || by_number.empty() || by_number.begin()->first != 0 ||
        by_number.rbegin()->first != std::ssize(stacks_) - 1) {
      return;
    }
    for (const auto& [number, view] : by_number) view->rank = number;
  }

  std::vector<RasReport> reports_;
  std::map<int, RankView> ranks_;
  std::vector<RankView> stacks_;
  std::set<std::pair<std::string, int>> stacked_;
  bool has_timeouts_ = false;
  // A supervisor's, of its latest hang.
  std::optional<Scene> kept_;
};

// In a folder, one damaged file does not hide what the others say.
bool read_folder(SavedFiles& files, const std::string& folder, std::vector<Error>& damaged) {
  bool has_any = false;
  const os::Path incidents = os::Path(folder) / "incidents";
  const bool is_supervisors = std::filesystem::exists(incidents);
  for (const std::string& file : os::files_under(is_supervisors ? incidents.string() : folder)) {
    try {
      has_any = files.read(file) || has_any;
    } catch (const MixedDumps&) {
      throw;
    } catch (const Error& error) {
      damaged.push_back(error);
    }
  }
  return has_any;
}

}  // namespace

Diagnosis diagnose_saved(const std::vector<std::string>& paths) {
  SavedFiles files;
  std::vector<Error> damaged;
  bool has_any = false;
  for (const std::string& path : paths) {
    std::error_code is_read_as_a_file;
    const bool is_folder = std::filesystem::is_directory(path, is_read_as_a_file);
    has_any = (is_folder ? read_folder(files, path, damaged) : files.read(path)) || has_any;
  }
  if (!has_any && !damaged.empty()) throw Error{damaged.front()};
  if (!has_any)
    throw bad_input({paths.front()}, "holds nothing that tells of a hang", what_to_give);

  const Scene scene = files.scene();
  Diagnosis diagnosis{JobState::unknown, find_odd_one(scene)};
  Finding& finding = diagnosis.finding;
  for (Culprit& culprit : finding.culprits) {
    if (!culprit.host && culprit.rank) culprit.host = files.watchdog.host_of(*culprit.rank);
  }
  if (files.counts_advance() == true && !files.has_timeouts()) {
    diagnosis = {JobState::running, Finding{.summary = "NCCL's counts of collectives advance"}};
  } else if (finding.shows_a_hang || files.has_timeouts()) {
    diagnosis.state = JobState::hung;
  } else if (scene.ras && !scene.ras->is_confirmed) {
    finding.unchecked.emplace_back(
        "Counts in one RAS report also differ in a healthy job. Save a second report some seconds "
        "later, and give both.");
  }
  for (const Error& error : damaged) {
    finding.unchecked.push_back(
        fmt::format("{} was not read: {}.", to_string(error.where), error.what()));
  }
  return diagnosis;
}

}  // namespace shakedown::diagnose
