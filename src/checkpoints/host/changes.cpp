#include "checkpoints/host/changes.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <cstring>

#include "checkpoints/host/names.h"
#include "checkpoints/host/order.h"
#include "core/text.h"
#include "records/read_record.h"

namespace shakedown::checkpoints {
namespace {

const std::string aside_record = "shakedown.json";

struct Aside {
  Checkpoint checkpoint;
  // What its pointer was made to hold instead.
  std::optional<std::string> points_at;
  // The one to use instead, a copy of which may be given its name.
  std::optional<Checkpoint> instead;
  // Not stored.
  os::Path place;
};
SHAKEDOWN_FIELDS(Aside, checkpoint, points_at, instead)

bool path_exists(const os::Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

void rename_or_throw(const os::Path& from, const os::Path& to) {
  if (::rename(from.c_str(), to.c_str()) == 0) return;
  throw os::system_error("move " + from.string() + " to " + to.string(),
                         "check that the folder is writable and that its disk has room");
}

void write_pointer(const os::Path& path, const std::string& text) {
  if (!text.starts_with(link_prefix)) return os::write_file_atomically(path, text);
  const os::Path draft = path.parent_path() / ".shakedown-link";
  ::unlink(draft.c_str());
  if (::symlink(text.substr(link_prefix.size()).c_str(), draft.c_str()) != 0) {
    throw os::system_error("write " + path.string(), "check that the folder is writable");
  }
  rename_or_throw(draft, path);
}

os::Path beside_folder(const os::Path& folder, const std::string& name) {
  return folder.parent_path() / (name + "-" + folder.filename().string());
}

// A folder of ours that the job does not come across: beside its own where files can be moved
// there, and otherwise inside.
os::Path hidden_folder(const os::Path& folder, const std::string& name) {
  // Between two mounts even a file that does not exist cannot be renamed for that reason.
  const std::string none = ".shakedown-none";
  const bool is_one_mount =
      ::rename((folder / none).c_str(), (folder.parent_path() / none).c_str()) == 0 ||
      errno == ENOENT;
  const bool goes_beside = is_one_mount && ::access(folder.parent_path().c_str(), W_OK) == 0;
  return goes_beside ? beside_folder(folder, name) : folder / name;
}

// Scripts look for Lightning's checkpoints by their ending, in hidden folders too.
Checkpoint as_named_aside(const Checkpoint& checkpoint) {
  if (checkpoint.layout != "lightning") return checkpoint;
  return {.name = checkpoint.name + ".aside"};
}

// By their numbers, the last first.
std::map<std::int64_t, Aside, std::greater<>> asides_in(const os::Path& folder) {
  std::map<std::int64_t, Aside, std::greater<>> asides;
  std::error_code ignored;
  for (const auto& home : {folder / set_aside_folder, beside_folder(folder, set_aside_folder)}) {
    for (const auto& each : std::filesystem::directory_iterator(home, ignored)) {
      const std::optional<std::int64_t> number = parse_integer(each.path().filename().string());
      const std::optional<Aside> aside = read_record<Aside>(each.path() / aside_record);
      if (!number || !aside) continue;
      asides[*number] = *aside;
      asides[*number].place = each.path();
    }
  }
  return asides;
}

void move_renamed(const Checkpoint& checkpoint, const os::Path& from, const Checkpoint& renamed,
                  const os::Path& to) {
  if (renamed.name == checkpoint.name) return move_checkpoint(checkpoint, from, to);
  if (!path_exists(from / checkpoint.name)) return;
  os::make_folders((to / renamed.name).parent_path());
  rename_or_throw(from / checkpoint.name, to / renamed.name);
}

void remove_stand_in(const os::Path& folder, const Aside& aside) {
  if (!aside.instead) return;
  Checkpoint found = measure_checkpoint(folder, aside.checkpoint.name);
  found.name = aside.instead->name;
  if (!is_same(found, *aside.instead) || !is_same(found, measure_checkpoint(folder, found.name))) {
    return;
  }
  std::error_code ignored;
  std::filesystem::remove_all(folder / aside.checkpoint.name, ignored);
}

os::Path bridge_pointer_of(const os::Path& folder, const Checkpoint& checkpoint) {
  return (folder / checkpoint.name).parent_path() / bridge_pointer;
}

int errno_of_trial_write(const os::Path& folder) {
  std::string path = folder / ".shakedown-trial-XXXXXX";
  const os::Descriptor file{::mkstemp(path.data())};
  if (!file) return errno;
  ::unlink(path.c_str());
  return os::write_all(file.get(), std::string(4096, 'x')) ? 0 : errno;
}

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

std::vector<std::string> paths_of(const Checkpoint& checkpoint) {
  if (!checkpoint.marker || checkpoint.marker->starts_with(checkpoint.name + "/")) {
    return {checkpoint.name};
  }
  return {checkpoint.name, *checkpoint.marker};
}

bool pointer_is_stale(const os::Path& folder, const Checkpoint& newest) {
  if (!newest.pointer) return false;
  const std::string text = read_pointer(folder / *newest.pointer);
  if (newest.layout != "megatron-bridge") return text.empty();
  const auto state = os::read_file(folder / newest.name / bridge_state_file);
  return text != newest.pointer_text ||
         (state && state != os::read_file(bridge_pointer_of(folder, newest)));
}

void point_at(const os::Path& folder, const Checkpoint& checkpoint) {
  if (!checkpoint.pointer || !checkpoint.pointer_text) return;
  const auto state = checkpoint.pointer->ends_with(megatron_pointer)
                         ? os::read_file(folder / checkpoint.name / bridge_state_file)
                         : std::nullopt;
  if (state) os::write_file_atomically(bridge_pointer_of(folder, checkpoint), *state);
  write_pointer(folder / *checkpoint.pointer, *checkpoint.pointer_text);
}

void move_checkpoint(const Checkpoint& checkpoint, const os::Path& from, const os::Path& to) {
  for (const std::string& name : paths_of(checkpoint)) {
    if (!path_exists(from / name)) continue;
    os::make_folders((to / name).parent_path());
    rename_or_throw(from / name, to / name);
  }
}

std::string set_aside(const os::Path& folder, const Checkpoint& checkpoint,
                      const std::optional<Checkpoint>& instead) {
  const auto earlier = asides_in(folder);
  std::int64_t number = earlier.empty() ? 1 : earlier.begin()->first + 1;
  // Accelerate reads a number from every name in its folder, and fails on one without.
  const bool is_of_accelerate =
      folder.filename() == "checkpoints" && shape_of_name(checkpoint.name) == "checkpoint_#";
  const os::Path home =
      is_of_accelerate ? hidden_folder(folder, set_aside_folder) : folder / set_aside_folder;
  while (path_exists(home / std::to_string(number))) ++number;
  const os::Path place = home / std::to_string(number);
  const Aside aside{checkpoint, instead ? instead->pointer_text : std::nullopt, instead};
  os::write_file_atomically(place / aside_record, to_text(aside, 1));
  if (instead) point_at(folder, *instead);
  move_renamed(checkpoint, folder, as_named_aside(checkpoint), place);
  return place / as_named_aside(checkpoint).name;
}

CheckpointList checkpoints_set_aside(const os::Path& folder) {
  CheckpointList list;
  for (const auto& [number, aside] : asides_in(folder)) list.insert(list.begin(), aside.checkpoint);
  return list;
}

std::vector<std::string> put_back(const os::Path& folder, std::size_t most) {
  std::vector<std::string> names;
  for (const auto& [number, aside] : asides_in(folder)) {
    if (most-- == 0) break;
    const os::Path& place = aside.place;
    const Checkpoint& checkpoint = aside.checkpoint;
    const Checkpoint hidden = as_named_aside(checkpoint);
    if (path_exists(place / hidden.name)) remove_stand_in(folder, aside);
    if (path_exists(place / hidden.name) && path_exists(folder / checkpoint.name)) continue;
    move_renamed(hidden, place, checkpoint, folder);
    if (checkpoint.pointer && path_exists(folder / checkpoint.name) &&
        read_pointer(folder / *checkpoint.pointer) == aside.points_at) {
      point_at(folder, checkpoint);
    }
    ::unlink((place / aside_record).c_str());
    for (os::Path emptied = (place / hidden.name).parent_path(); emptied != folder;
         emptied = emptied.parent_path()) {
      if (::rmdir(emptied.c_str()) != 0) break;
    }
    names.push_back(checkpoint.name);
  }
  return names;
}

os::Path nearest_existing(os::Path folder) {
  while (!path_exists(folder) && folder.has_relative_path()) folder = folder.parent_path();
  return folder;
}

void check_room(const os::Path& folder, bool try_writing, FolderView& view) {
  const os::Path nearest = nearest_existing(folder);
  int fault = ::access(nearest.c_str(), W_OK) == 0 ? 0 : errno;
  struct statvfs disk {};
  if (::statvfs(nearest.c_str(), &disk) == 0 && disk.f_blocks > 0) {
    view.free_bytes = (::geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
    if (fault == 0 && view.free_bytes == 0U) fault = ENOSPC;
  }
  if (fault == 0 && try_writing) fault = errno_of_trial_write(nearest);
  if (fault == ENOSPC) {
    view.fault = "its disk is full (No space left on device)";
  } else if (fault == EACCES) {
    view.fault = "it is read-only to this user (Permission denied)";
  } else if (fault != 0) {
    view.fault = std::strerror(fault);
  }
}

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
