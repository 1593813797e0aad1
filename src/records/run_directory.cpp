#include "records/run_directory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/json.h"
#include "core/text.h"
#include "os/clock.h"
#include "os/files.h"

namespace shakedown {
namespace {

constexpr const char* recipe_copy_file = "recipe.toml";
const std::string manifest_file = "run.json";
const std::string records_file = "records.jsonl";
const std::string lock_file = ".shakedown-lock";

Error damaged_run_file(const Location& where, const std::string& cause) {
  return bad_input(where, cause, "restore the file from a copy, or run the pilot again");
}

Json read_run_manifest(const os::Path& folder) {
  const Location where{(folder / manifest_file).string()};
  const std::optional<std::string> text = os::read_file(where.file);
  if (!text) {
    throw bad_input({folder.string()}, "not a run directory: it has no readable " + manifest_file,
                    "name the folder that was given to `shakedown pilot --out`");
  }
  Json manifest = try_json_text(*text);
  if (!manifest.contains("format") || !manifest["format"].is_number_integer()) {
    throw damaged_run_file(where, "this is damaged, or was not written by shakedown");
  }
  if (manifest["format"] > run_directory_format) {
    throw bad_input(where,
                    fmt::format("the run has format {}, and this release reads up to format {}",
                                to_text(manifest["format"]), run_directory_format),
                    "use a newer shakedown");
  }
  return manifest;
}

template <typename Part>
Part read_manifest_part(const os::Path& folder, const char* key) {
  try {
    return read_run_manifest(folder).at(key).get<Part>();
  } catch (const Json::exception& error) {
    throw damaged_run_file({(folder / manifest_file).string()}, error.what());
  }
}

// A record takes the place of an earlier one of its placement, or of an attempt that was cut short.
template <typename Record>
void replace_for_placement(std::vector<Record>& records, const Json& data) {
  auto record = data.get<Record>();
  std::erase_if(records, [&](const Record& old) {
    if constexpr (std::is_same_v<Record, MonitorLog>) {
      if (old.stage != record.stage || old.repetition != record.repetition) return false;
    }
    return old.placement == record.placement;
  });
  records.push_back(std::move(record));
}

void apply_run_record(const Json& record, const Location& where, Evidence& evidence) {
  const auto type = record.at("type").get<std::string>();
  const auto data = [&]() -> const Json& { return record.at("data"); };
  if (type == "net") {
    evidence.net = data().get<NetResult>();
  } else if (type == "preflight") {
    evidence.preflight = data().get<PreflightResult>();
  } else if (type == "sweep") {
    replace_for_placement(evidence.sweeps, data());
  } else if (type == "storage") {
    replace_for_placement(evidence.storage, data());
  } else if (type == "drill") {
    replace_for_placement(evidence.drills, data());
  } else if (type == "monitor") {
    replace_for_placement(evidence.monitors, data());
  } else if (type == "run") {
    evidence.runs.push_back(data().get<JobRun>());
  } else if (type == "zone-try") {
    replace_for_placement(evidence.zone_tries, data());
  } else if (type == "socket-control") {
    evidence.socket_control = data().get<JobRun>();
  } else if (type == "stopped-run") {
    evidence.stopped_run = data().get<JobRun>();
  } else if (type == "profile") {
    replace_for_placement(evidence.profiles, data());
  } else if (type == "stage-traffic") {
    evidence.stage_traffic.push_back(data().get<StageTraffic>());
  } else if (type == "host-products") {
    data().get_to(evidence.host_products);
  } else if (type == "skipped") {
    evidence.skipped.push_back(data().get<SkippedStage>());
  } else if (type == "gate") {
    evidence.gate = data().get<Gate>();
  } else if (type == "gate-lifted") {
    evidence.gate.reset();
    evidence.stopped_run.reset();
  } else if (type == "explanations") {
    data().get_to(evidence.plan.policy.explanations);
  } else if (record.contains("data")) {
    evidence.own_records.push_back({type, to_text(data()), where});
  }
}

// A writer that finds a torn last line ends it with this. Any other line that does not parse is
// damage, and passing over it could hide a failed run.
constexpr std::string_view torn_line_mark = " <torn>";

void read_run_records(const os::Path& file, Evidence& evidence) {
  const std::optional<std::string> text = os::read_file(file);
  if (!text && std::filesystem::exists(file)) {
    throw bad_input({file.string()}, "cannot be read", "check its permissions");
  }
  if (!text) return;
  const std::vector<std::string_view> lines = split(*text, '\n');
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = trim(lines[i]);
    if (line.empty() || line.ends_with(trim(torn_line_mark))) continue;
    const Location where{file.string(), i + 1};
    const Json record = try_json_text(line);
    if (record.is_discarded() && i + 1 == lines.size()) {
      evidence.plan.warnings.push_back(to_string(where) +
                                       ": the last record is cut off and left out");
      continue;
    }
    if (record.is_discarded()) throw damaged_run_file(where, "this record is not JSON");
    try {
      apply_run_record(record, where, evidence);
    } catch (const Json::exception& error) {
      throw damaged_run_file(where, error.what());
    }
  }
}

void end_last_record(const os::Path& file) {
  const std::string text = os::read_file(file).value_or("");
  if (text.empty() || text.back() == '\n') return;
  const bool whole = Json::accept(split(text, '\n').back());
  os::AppendFile(file).append(fmt::format("{}\n", whole ? "" : torn_line_mark));
}

// The kernel lets go of it when the writer ends, however it ends.
os::Descriptor lock_run_directory(const os::Path& folder) {
  os::Descriptor lock{::open((folder / lock_file).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)};
  if (!lock) throw os::system_error("write in " + folder.string(), "choose a writable --out");
  // Some cluster file systems have no locks at all; that must not bar a pilot.
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw bad_input({folder.string()},
                    "another pilot or acceptance is writing to this run directory",
                    "wait for it to end, or choose another --out");
  }
  return lock;
}

// Copies of parts of the manifest, for people and other tools.
void write_plan_copies(const os::Path& folder, const PilotPlan& plan) {
  const auto write = [&](const os::Path& name, const std::string& text) {
    if (!std::filesystem::exists(folder / name)) os::write_file_atomically(folder / name, text);
  };
  const auto write_ranks = [&](const Placement& placement) {
    if (!placement.ranks_known) return;
    write("ranks/" + placement.name + ".json", to_text(rank_map_of(placement.hosts), 2) + "\n");
  };
  write(recipe_copy_file, plan.recipe);
  if (plan.baseline) write_ranks(*plan.baseline);
  write_ranks(plan.candidate);
}

}  // namespace

Evidence read_run_directory(const os::Path& path) {
  Evidence evidence{.plan = read_manifest_part<PilotPlan>(path, "plan")};
  read_run_records(path / records_file, evidence);
  return evidence;
}

void read_own_record(const OwnRecord& record, const std::function<void(const Json&)>& read) {
  try {
    read(parse_json_text(record.json));
  } catch (const Json::exception& error) {
    throw damaged_run_file(record.where, error.what());
  }
}

bool is_run_directory(const os::Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path / manifest_file, ignored);
}

FrozenInputs read_frozen_inputs(const os::Path& path) {
  return read_manifest_part<FrozenInputs>(path, "frozen");
}

void require_room_for_run(const os::Path& path) {
  std::error_code error;
  if (!std::filesystem::exists(path, error)) return;
  if (is_run_directory(path)) {
    throw bad_input({path.string()}, "this folder already holds a run",
                    "go on with the same command and --resume, or choose another --out");
  }
  // A pilot killed before its manifest was in place leaves only these.
  const auto is_ours = [](const std::filesystem::directory_entry& entry) {
    const std::string name = entry.path().filename().string();
    return name == lock_file || name.starts_with(manifest_file + ".tmp");
  };
  const std::filesystem::directory_iterator entries(path, error);
  if (error || !std::all_of(begin(entries), end(entries), is_ours)) {
    throw bad_input({path.string()}, "this exists and is not an empty folder",
                    "give --out a new or empty folder");
  }
}

RunDirectory RunDirectory::create(const os::Path& path, const PilotPlan& plan,
                                  const FrozenInputs& inputs) {
  require_room_for_run(path);
  os::make_private_folder(path);
  os::Descriptor lock = lock_run_directory(path);
  // Another pilot may have come and gone before the lock was ours.
  require_room_for_run(path);
  const Json manifest = {{"format", run_directory_format},
                         {"written_by", "shakedown " SHAKEDOWN_VERSION},
                         {"created_at_s", os::wall_clock_s()},
                         {"plan", plan},
                         {"frozen", inputs}};
  os::write_file_atomically(path / manifest_file, to_text(manifest, 2) + "\n");
  return {path, std::move(lock)};
}

RunDirectory RunDirectory::reopen(const os::Path& path) {
  read_run_manifest(path);
  os::make_private_folder(path);
  os::Descriptor lock = lock_run_directory(path);
  end_last_record(path / records_file);
  return {path, std::move(lock)};
}

void RunDirectory::replace_plan(const PilotPlan& plan, const FrozenInputs& inputs) {
  Json manifest = read_run_manifest(path_);
  manifest["plan"] = plan;
  manifest["frozen"] = inputs;
  // First, so that after a kill in between no copy outlives its manifest.
  std::filesystem::remove(path_ / recipe_copy_file);
  std::filesystem::remove_all(path_ / "ranks");
  os::write_file_atomically(path_ / manifest_file, to_text(manifest, 2) + "\n");
  evidence_ = read_run_directory(path_);
  write_plan_copies(path_, evidence_.plan);
}

RunDirectory::RunDirectory(os::Path path, os::Descriptor lock)
    : path_(std::move(path)),
      lock_(std::move(lock)),
      evidence_(read_run_directory(path_)),
      records_(path_ / records_file) {
  write_plan_copies(path_, evidence_.plan);
}

void RunDirectory::append_json(const std::string& type, const std::function<void(Json&)>& write) {
  Json data;
  write(data);
  const std::string line = to_text({{"type", type}, {"at_s", os::wall_clock_s()}, {"data", data}});
  // Parsed back first, so that nothing is stored that a later reader would refuse.
  apply_run_record(parse_json_text(line), {(path_ / records_file).string()}, evidence_);
  records_.append(line + "\n");
  records_.sync();
}

os::Path RunDirectory::new_output_file(const std::string& placement, int repetition) const {
  const os::Path folder = path_ / "output";
  os::make_folders(folder);
  os::Path file = folder / fmt::format("{}-{}.log", placement, repetition);
  for (int attempt = 2; std::filesystem::exists(file); ++attempt) {
    file = folder / fmt::format("{}-{}.attempt-{}.log", placement, repetition, attempt);
  }
  return file;
}

}  // namespace shakedown
