#include "checkpoints/host/tasks.h"

#include <re2/re2.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "checkpoints/host/changes.h"
#include "checkpoints/host/manifest.h"
#include "checkpoints/host/order.h"
#include "checkpoints/host/tools.h"
#include "core/json.h"
#include "core/text.h"
#include "os/descendants.h"
#include "os/files.h"

namespace shakedown::checkpoints {
namespace {

const std::string request_text = "shakedown asks for a checkpoint\n";

os::Path folder_in(const Json& arguments) { return arguments.at("folder").get<std::string>(); }

// For work that may take an hour: gives null until it is done, and is asked again meanwhile.
template <Json (*work)(const Json&)>
Json in_instalments(const Json& arguments) {
  static std::mutex mutex;
  static std::map<std::string, std::future<Json>> under_way;
  const std::scoped_lock lock{mutex};
  const auto [entry, is_new] = under_way.try_emplace(to_text(arguments));
  if (is_new) entry->second = std::async(std::launch::async, work, arguments);
  if (entry->second.wait_for(std::chrono::milliseconds{200}) != std::future_status::ready) {
    return nullptr;
  }
  return under_way.extract(entry).mapped().get();
}

Json list_checkpoints(const Json& arguments) {
  const os::Path folder = folder_in(arguments);
  const FolderSurvey survey = survey_folder(folder, arguments.value("afresh", true));
  std::error_code ignored;
  FolderView view{.exists = std::filesystem::exists(folder, ignored),
                  .checkpoints = recognise_checkpoints(survey, arguments.get<LayoutRules>()),
                  .set_aside = checkpoints_set_aside(folder)};
  const std::optional<Checkpoint> newest = newest_finished(view.checkpoints);
  view.pointer_is_stale = newest && pointer_is_stale(folder, *newest);
  check_room(folder, arguments.value("try_writing", false), view);
  return view;
}

Json point_at_checkpoint(const Json& arguments) {
  point_at(folder_in(arguments), arguments.at("checkpoint"));
  return nullptr;
}

Json set_checkpoint_aside(const Json& arguments) {
  return set_aside(folder_in(arguments), arguments.at("checkpoint"),
                   arguments.at("instead").get<std::optional<Checkpoint>>());
}

Json put_checkpoints_back(const Json& arguments) {
  return put_back(folder_in(arguments), arguments.at("most"));
}

// A file of that name that somebody else wrote is left as it is.
Json set_checkpoint_request(const Json& arguments) {
  const os::Path path = arguments.at("path").get<std::string>();
  const std::optional<std::string> text = os::read_file(path);
  if (text && text != request_text) return nullptr;
  if (arguments.at("wanted").get<bool>()) {
    os::write_file_atomically(path, request_text);
  } else if (text) {
    ::unlink(path.c_str());
  }
  return nullptr;
}

// Shows whether two machines see the same folder: one leaves a file, and the other looks for it.
Json probe_checkpoint_folder(const Json& arguments) {
  const os::Path folder = folder_in(arguments);
  const os::Path path = nearest_existing(folder) / arguments.at("name").get<std::string>();
  std::error_code ignored;
  if (arguments.at("do") == "leave") os::write_file_atomically(path, "");
  if (arguments.at("do") == "remove") ::unlink(path.c_str());
  return {{"seen", std::filesystem::exists(path, ignored)},
          {"has_parent", std::filesystem::exists(folder.parent_path(), ignored)}};
}

Json measure_one_checkpoint(const Json& arguments) {
  return measure_checkpoint(folder_in(arguments), arguments.at("name"));
}

Json hold_one_checkpoint(const Json& arguments) {
  return hold_checkpoint(folder_in(arguments), arguments.at("checkpoint"),
                         arguments.at("by_copying"));
}

Json release_one_checkpoint(const Json& arguments) {
  release_checkpoint(folder_in(arguments));
  return nullptr;
}

Json duplicate_one_checkpoint(const Json& arguments) {
  duplicate_checkpoint(folder_in(arguments), arguments.at("checkpoint"), arguments.at("name"));
  return true;
}

Json describe_checkpoint(const Json& arguments) {
  return make_manifest(folder_in(arguments), arguments.at("checkpoint"));
}

Json write_manifest(const Json& arguments) {
  os::write_file_atomically(arguments.at("path").get<std::string>(), to_text(arguments.at("copy")));
  return nullptr;
}

Json read_manifests(const Json& arguments) {
  std::vector<StoredCopy> copies;
  std::error_code ignored;
  for (const auto& each : std::filesystem::directory_iterator(folder_in(arguments), ignored)) {
    if (std::optional<StoredCopy> copy = read_manifest(each.path())) {
      if (arguments.at("key") != copy->key) copy->drop_files();
      copies.push_back(*copy);
    }
  }
  return copies;
}

Json install_checkpoint(const Json& arguments) {
  return {{"damage", install_download(folder_in(arguments), arguments.at("manifest"))}};
}

struct Relative {
  pid_t id = 0;
  bool handles_signal = false;
  // The program, and the script or module that it runs, a line each.
  std::string command;
};
using Family = std::multimap<pid_t, Relative>;

Family family_by_parent(int signal) {
  static const RE2 fields{R"((?s)\nPPid:\s*(\d+).*\nSigCgt:\s*([0-9a-f]+))"};
  Family family;
  for (const pid_t id : os::descendants()) {
    const os::Path folder = "/proc/" + std::to_string(id);
    pid_t parent = 0;
    std::uint64_t handled = 0;
    const std::string status = os::read_file(folder / "status").value_or("");
    if (!RE2::PartialMatch(status, fields, &parent, RE2::Hex(&handled))) continue;
    Relative relative{id, ((handled >> (signal - 1)) & 1U) != 0, ""};
    const std::string line = os::read_file(folder / "cmdline").value_or("");
    int words = 0;
    for (const std::string_view word : split(line, '\0')) {
      if (word.starts_with('-') || ++words > 2) continue;
      relative.command += os::Path(word).filename().string() + "\n";
    }
    family.emplace(parent, relative);
  }
  return family;
}

std::vector<pid_t> trainers_below(pid_t parent, const Family& family, int signal) {
  static const RE2 forwarder{R"(^(mpirun|mpiexec|orterun|prterun|srun)[.\n])"};
  static const RE2 launcher{R"((?m)^(torchrun|ft_launcher|deepspeed|accelerate|shakedown|)"
                            R"(torch\.distributed\.(run|launch)|deepspeed\.launcher\.\w+)$)"};
  static const RE2 wrapper{R"(^((ba|da|z|k)?sh|timeout|uv|conda|tini|apptainer|singularity)\n)"};
  std::vector<pid_t> found;
  const auto [first, last] = family.equal_range(parent);
  for (auto child = first; child != last; ++child) {
    const Relative& each = child->second;
    const bool forwards = RE2::PartialMatch(each.command, forwarder);
    // These two they pass on to the ranks of every host. Any other ends the job.
    const bool takes =
        each.handles_signal && (forwards ? signal == SIGUSR1 || signal == SIGUSR2
                                         : !RE2::PartialMatch(each.command, launcher));
    std::vector<pid_t> below;
    if (!takes || RE2::PartialMatch(each.command, wrapper)) {
      below = trainers_below(each.id, family, signal);
    }
    if (takes && below.empty()) below = {each.id};
    found.insert(found.end(), below.begin(), below.end());
  }
  return found;
}

// Takes {signal}, and gives how many processes got it: those of this agent's that handle it, and
// not their launchers or helpers. torchrun would pass it on, and kill its workers 30 s later; a
// process without a handler would die of it.
Json signal_trainers(const Json& arguments) {
  const int signal = arguments.at("signal");
  const std::vector<pid_t> trainers = trainers_below(::getpid(), family_by_parent(signal), signal);
  for (const pid_t id : trainers) ::kill(id, signal);
  return trainers.size();
}

}  // namespace

agent::Tasks checkpoint_tasks() {
  return {{"describe_checkpoint", in_instalments<describe_checkpoint>},
          {"duplicate_checkpoint", in_instalments<duplicate_one_checkpoint>},
          {"hold_checkpoint", in_instalments<hold_one_checkpoint>},
          {"install_checkpoint", in_instalments<install_checkpoint>},
          {"list_checkpoints", list_checkpoints},
          {"measure_checkpoint", measure_one_checkpoint},
          {"point_at_checkpoint", point_at_checkpoint},
          {"probe_checkpoint_folder", probe_checkpoint_folder},
          {"put_checkpoints_back", put_checkpoints_back},
          {"read_manifests", read_manifests},
          {"release_checkpoint", release_one_checkpoint},
          {"set_checkpoint_aside", set_checkpoint_aside},
          {"set_checkpoint_request", set_checkpoint_request},
          {"signal_trainers", signal_trainers},
          {"write_manifest", write_manifest}};
}

}  // namespace shakedown::checkpoints
