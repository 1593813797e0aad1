#include "checkpoints/host/hold.h"

#include "checkpoints/host/changes.h"
#include "checkpoints/host/order.h"
#include "os/files.h"

namespace shakedown::checkpoints {
namespace {

const std::string holding_folder = ".shakedown-copying";

// Throws the library's errors.
void mirror_files(const os::Path& from, const os::Path& to, bool by_copying) {
  namespace fs = std::filesystem;
  if (fs::is_directory(from)) {
    fs::create_directories(to);
    for (const auto& each : fs::directory_iterator(from)) {
      mirror_files(each.path(), to / each.path().filename(), by_copying);
    }
    return;
  }
  fs::create_directories(to.parent_path());
  if (!by_copying) return fs::create_hard_link(fs::canonical(from), to);
  fs::copy_file(from, to);
  // Taken afterwards, so that a write in between shows.
  fs::last_write_time(to, fs::last_write_time(from));
}

}  // namespace

std::string hold_checkpoint(const os::Path& folder, const Checkpoint& checkpoint, bool by_copying) {
  const os::Path place = hidden_folder(folder, holding_folder);
  release_checkpoint(folder);
  try {
    // The job must still have room for its next one.
    if (std::filesystem::space(folder).available < 2 * checkpoint.size_bytes) return folder;
    for (const std::string& name : paths_of(checkpoint)) {
      mirror_files(folder / name, place / name, by_copying);
    }
    if (is_same(measure_checkpoint(place, checkpoint.name), checkpoint)) return place;
  } catch (const std::filesystem::filesystem_error&) {
    release_checkpoint(folder);
  }
  return folder;
}

void release_checkpoint(const os::Path& folder) {
  std::error_code ignored;
  std::filesystem::remove_all(hidden_folder(folder, holding_folder), ignored);
}

void duplicate_checkpoint(const os::Path& folder, const Checkpoint& checkpoint,
                          const std::string& name) {
  const os::Path draft = folder / restoring_folder;
  try {
    std::filesystem::remove_all(draft);
    mirror_files(folder / checkpoint.name, draft / name, true);
    move_checkpoint({.name = name}, draft, folder);
    std::filesystem::remove_all(draft);
  } catch (const std::filesystem::filesystem_error& error) {
    throw could_not_run(
        "cannot copy " + checkpoint.name + " to " + name + ": " + error.code().message(),
        "check that " + folder.string() + " is writable and has room");
  }
}

}  // namespace shakedown::checkpoints
