#include "fleet/agent/scratch.h"

#include <unistd.h>

#include <mutex>
#include <set>

#include "core/json.h"
#include "os/files.h"

namespace shakedown::agent {
namespace {

std::mutex scratch_mutex;
std::set<os::Path> scratch_folders;

std::string temporary_folder(bool in_memory) {
  // A lab's own folder vanishes with the lab, even where a host was killed before it cleaned up.
  if (const auto lab_hosts = os::environment_value("SHAKEDOWN_LAB_HOSTS")) {
    return os::Path(*lab_hosts).parent_path();
  }
  if (in_memory && ::access("/dev/shm", W_OK) == 0) return "/dev/shm";
  return os::environment_value("TMPDIR").value_or("/tmp");
}

std::error_code remove_scratch_tree(const os::Path& path) {
  std::error_code error;
  // On a shared file system other hosts remove the same files, which makes a pass fail.
  for (int pass = 0; pass < 5; ++pass) {
    std::filesystem::remove_all(path, error);
    if (!error) break;
  }
  return error;
}

}  // namespace

Json make_scratch(const Json& arguments) {
  std::string parent = arguments.at("parent");
  if (parent.empty()) parent = temporary_folder(arguments.value("in_memory", false));
  const os::Path path = std::filesystem::absolute(parent) / arguments.at("name").get<std::string>();
  {
    const std::scoped_lock lock{scratch_mutex};
    scratch_folders.insert(path);
  }
  os::make_folders(path);
  const Json files = arguments.value("files", Json::object());
  for (const auto& file : files.items()) {
    os::write_file_atomically(path / file.key(), file.value().get<std::string>());
  }
  return path.string();
}

Json remove_scratch(const Json& arguments) {
  const os::Path path = arguments.at("path").get<std::string>();
  {
    const std::scoped_lock lock{scratch_mutex};
    if (scratch_folders.erase(path) == 0) return nullptr;
  }
  if (const std::error_code error = remove_scratch_tree(path)) {
    throw could_not_run("cannot remove " + path.string() + ": " + error.message(),
                        "remove it by hand");
  }
  return nullptr;
}

void remove_all_scratch() {
  const std::scoped_lock lock{scratch_mutex};
  for (const os::Path& path : scratch_folders) remove_scratch_tree(path);
}

}  // namespace shakedown::agent
