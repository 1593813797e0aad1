#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "checkpoints/host/folder.h"
#include "checkpoints/host/names.h"
#include "checkpoints/host/order.h"
#include "core/json.h"
#include "core/text.h"
#include "os/clock.h"
#include "os/files.h"

namespace shakedown::checkpoints {
namespace {

constexpr std::size_t file_end_bytes = 1024;
// torch.save writes a zip archive, whose table of contents comes last.
constexpr std::string_view zip_beginning = "PK\x03\x04";
constexpr std::string_view zip_ending = "PK\x05\x06";

// Nothing if it cannot be read, which says nothing of the checkpoint.
std::optional<std::string> piece_of_file(const os::Path& path, std::uint64_t offset) {
  const os::Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  std::string piece(file_end_bytes, '\0');
  const ssize_t got = ::pread(file.get(), piece.data(), piece.size(), static_cast<off_t>(offset));
  if (got < 0) return std::nullopt;
  piece.resize(static_cast<std::size_t>(got));
  return piece;
}

bool lacks_zip_ending(const os::Path& path, std::uint64_t size_bytes) {
  const auto end = piece_of_file(path, size_bytes - std::min(size_bytes, file_end_bytes));
  return end && !contains(*end, zip_ending);
}

bool may_be_torch_file(const os::Path& path) {
  static const std::set<std::string> endings = {".pt", ".pth", ".ckpt", ".bin", ".pkl"};
  return endings.contains(path.extension());
}

// Lightning's pickle begins with the epoch, the step and its own version.
std::optional<std::int64_t> lightning_step_in(std::string_view beginning) {
  // The key, and the opcode that remembers it.
  constexpr std::string_view key = "global_stepq";
  const std::size_t at = beginning.find(key);
  if (at == std::string_view::npos || !contains(beginning, "pytorch-lightning_version") ||
      at + key.size() + 6 > beginning.size()) {
    return std::nullopt;
  }
  const std::string_view number = beginning.substr(at + key.size() + 1);
  // Pickle's whole numbers of one, two and four bytes.
  const std::size_t kind = std::string_view("KMJ").find(number[0]);
  if (kind == std::string_view::npos) return std::nullopt;
  std::int64_t step = 0;
  for (std::size_t i = std::size_t{1} << kind; i > 0; --i) {
    step = step * 256 + static_cast<unsigned char>(number[i]);
  }
  return step;
}

Contents contents_of_file(const os::Path& path, std::uint64_t size_bytes) {
  if (!may_be_torch_file(path)) return {};
  const std::string beginning = piece_of_file(path, 0).value_or("");
  Contents contents{.lightning_step = lightning_step_in(beginning)};
  if (size_bytes == 0 ||
      (beginning.starts_with(zip_beginning) && lacks_zip_ending(path, size_bytes))) {
    contents.cut_off = path.filename();
  }
  return contents;
}

// Python writes NaN and Infinity as they are.
bool is_python_json(const std::string& text) {
  return Json::accept(replace_all(replace_all(text, "NaN", "0"), "Infinity", "0"));
}

// Neither Hugging Face's Trainer nor Accelerate waits for all of its ranks.
Contents contents_of_ranks(const os::Path& path, const FolderEntry& entry) {
  std::vector<std::string> empty;
  std::set<std::string> filled_shapes;
  bool has_archives = false;
  for (const auto& [name, file] : entry.inside) {
    if (file.is_folder || !may_be_torch_file(name)) continue;
    if (file.size_bytes == 0) {
      empty.push_back(name);
      continue;
    }
    filled_shapes.insert(shape_of_name(name));
    if (!piece_of_file(path / name, 0).value_or("").starts_with(zip_beginning)) continue;
    has_archives = true;
    if (lacks_zip_ending(path / name, file.size_bytes)) return {.cut_off = name};
  }
  for (const std::string& name : empty) {
    if (has_archives || filled_shapes.contains(shape_of_name(name))) return {.cut_off = name};
  }
  return {};
}

// Reads the two ends of the files that can show by themselves whether they are whole.
Contents read_contents(const os::Path& path, const FolderEntry& entry) {
  if (!entry.is_folder) return contents_of_file(path, entry.found.size_bytes);
  if (entry.inside.contains(trainer_state_file)) {
    const std::optional<std::string> state = os::read_file(path / trainer_state_file);
    if (state && !is_python_json(*state)) return {.cut_off = trainer_state_file};
  } else if (std::ranges::none_of(entry.inside, [](const auto& file) {
               return rank_in_name(file.first).has_value();
             })) {
    return {};
  }
  return contents_of_ranks(path, entry);
}

// A parallel file system suffers if every file of every old checkpoint is asked about each time.
constexpr double settled_after_s = 600;

// By name, with the time of the file or folder itself.
using KnownEntries = std::map<std::string, std::pair<double, FolderEntry>>;

std::optional<FileFacts> facts_of_file(const os::Path& path, int flags = 0) {
  struct statx facts {};
  if (::statx(AT_FDCWD, path.c_str(), flags, STATX_BASIC_STATS | STATX_BTIME, &facts) != 0) {
    return std::nullopt;
  }
  const auto seconds = [](const statx_timestamp& time) {
    return static_cast<double>(time.tv_sec) + time.tv_nsec / 1e9;
  };
  const bool knows_birth = (facts.stx_mask & STATX_BTIME) != 0 && facts.stx_btime.tv_sec > 0;
  return FileFacts{S_ISDIR(facts.stx_mode), facts.stx_size,
                   knows_birth ? std::optional(seconds(facts.stx_btime)) : std::nullopt,
                   seconds(facts.stx_mtime)};
}

double first_time_of(const FileFacts& facts) {
  return std::min(facts.born_s.value_or(facts.changed_s), facts.changed_s);
}

// Files come and go during the walk, which is no error.
void walk_entry(const os::Path& root, const std::string& below, int depth, FolderEntry& entry) {
  constexpr int deepest = 16;
  std::error_code error;
  for (std::filesystem::directory_iterator each(root / below, error), end; !error && each != end;
       each.increment(error)) {
    const std::string name = below + each->path().filename().string();
    const std::optional<FileFacts> facts = facts_of_file(each->path());
    if (!facts) continue;
    if (depth <= 2) entry.inside[name] = *facts;
    Checkpoint& found = entry.found;
    found.began_s = std::min(found.began_s, first_time_of(*facts));
    if (!facts->is_folder) {
      // The files' times alone, which a copy keeps.
      found.changed_s = std::max(found.files == 0 ? 0 : found.changed_s, facts->changed_s);
      ++found.files;
      found.size_bytes += facts->size_bytes;
    } else if (depth < deepest) {
      walk_entry(root, name + "/", depth + 1, entry);
    }
  }
}

FolderEntry measure_entry(const os::Path& path, const FileFacts& facts) {
  FolderEntry entry{.found = {.name = path.filename(),
                              .files = facts.is_folder ? 0U : 1U,
                              .size_bytes = facts.is_folder ? 0 : facts.size_bytes,
                              .began_s = first_time_of(facts),
                              .changed_s = facts.changed_s},
                    .shape = shape_of_name(path.filename()),
                    .is_folder = facts.is_folder};
  if (facts.is_folder) walk_entry(path, "", 1, entry);
  return entry;
}

FolderEntry entry_at(const os::Path& path, const FileFacts& facts, const KnownEntries& known) {
  const auto before = known.find(path.filename());
  const FolderEntry* earlier = before == known.end() ? nullptr : &before->second.second;
  // A name without a step may be written again in place.
  if (earlier != nullptr && before->second.first == facts.changed_s && step_in_name(path) &&
      earlier->found.changed_s < os::wall_clock_s() - settled_after_s &&
      facts.changed_s < os::wall_clock_s() - settled_after_s) {
    return *earlier;
  }
  FolderEntry entry = measure_entry(path, facts);
  const bool is_unchanged = earlier != nullptr && is_same(earlier->found, entry.found);
  entry.contents = is_unchanged ? earlier->contents : read_contents(path, entry);
  return entry;
}

std::optional<Pointer> pointer_in(const os::Path& folder) {
  for (const char* name : {megatron_pointer.c_str(), "latest", "LATEST", "latest.txt"}) {
    const std::optional<FileFacts> facts = facts_of_file(folder / name, AT_SYMLINK_NOFOLLOW);
    if (facts && !facts->is_folder && facts->size_bytes < 4096) {
      return Pointer{name, read_pointer(folder / name), facts->changed_s};
    }
  }
  return std::nullopt;
}

bool holds_only_logs(const std::string& name) {
  static const std::set<std::string> names = {"logs", "log", "runs", "tensorboard", "tb", "wandb"};
  return name.starts_with(".shakedown") || names.contains(name);
}

// As a trainer makes below its output folder. A lone checkpoint may have such a name too.
bool holds_checkpoints(const os::Path& path) {
  const std::string name = path.filename();
  std::error_code error;
  if (name == "lightning_logs" || shape_of_name(name) == "version_#") {
    return name == "lightning_logs" || path.parent_path().filename() == "lightning_logs" ||
           std::filesystem::exists(path / "checkpoints", error);
  }
  if (name != "checkpoint" && name != "checkpoints") return false;
  bool has_one = false;
  for (std::filesystem::directory_iterator each(path, error), end; !error && each != end;
       each.increment(error)) {
    const std::string inner = each->path().filename();
    if (inner == ".metadata" || is_marker_name(inner, {})) return false;
    has_one = has_one || inner.ends_with(".ckpt") || step_in_name(inner);
  }
  return has_one;
}

}  // namespace

std::string read_pointer(const os::Path& path) {
  std::error_code not_a_link;
  const os::Path target = std::filesystem::read_symlink(path, not_a_link);
  if (!not_a_link) return link_prefix + target.string();
  return std::string(trim(os::read_file(path).value_or("")));
}

FolderSurvey survey_folder(const os::Path& root, bool afresh, const std::string& below) {
  constexpr std::ptrdiff_t deepest = 3;
  static std::recursive_mutex mutex;
  static std::map<os::Path, KnownEntries> known_in;
  static std::set<os::Path> shown_orbax;
  const std::scoped_lock lock{mutex};
  const os::Path folder = below.empty() ? root : root / below;
  KnownEntries known = std::exchange(known_in[folder], {});
  if (afresh) known.clear();
  // Read first: whatever it names was whole before the walk began.
  FolderSurvey survey{.path = below, .pointer = pointer_in(folder)};
  std::error_code error;
  for (std::filesystem::directory_iterator each(folder, error), end; !error && each != end;
       each.increment(error)) {
    const std::string name = each->path().filename();
    if (holds_only_logs(name) || (survey.pointer && name == survey.pointer->name)) continue;
    const std::optional<FileFacts> facts = facts_of_file(each->path());
    if (!facts) continue;
    if (facts->is_folder && std::ranges::count(below, '/') < deepest &&
        holds_checkpoints(each->path())) {
      survey.below.push_back(survey_folder(root, afresh, below + name + "/"));
      continue;
    }
    if (contains(name, orbax_suffix)) shown_orbax.insert(folder);
    survey.entries.push_back(entry_at(each->path(), *facts, known));
    known_in[folder][name] = {facts->changed_s, survey.entries.back()};
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw could_not_run("cannot read " + folder.string() + ": " + error.message(),
                        "give --checkpoints the folder that the job saves to");
  }
  survey.uses_orbax = shown_orbax.contains(folder);
  return survey;
}

Checkpoint measure_checkpoint(const os::Path& folder, const std::string& name) {
  const std::optional<FileFacts> facts = facts_of_file(folder / name);
  Checkpoint found = facts ? measure_entry(folder / name, *facts).found : Checkpoint{};
  found.name = name;
  return found;
}

}  // namespace shakedown::checkpoints
