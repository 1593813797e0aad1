#include "checkpoints/host/manifest.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cmath>

#include "checkpoints/host/changes.h"
#include "checkpoints/host/names.h"
#include "checkpoints/host/tools.h"
#include "core/text.h"
#include "records/read_record.h"

namespace shakedown::checkpoints {
namespace {

constexpr std::size_t checksum_threads = 8;

std::uint32_t crc_after(std::uint32_t crc, const char* bytes, std::size_t size) {
  return static_cast<std::uint32_t>(::crc32_z(crc, reinterpret_cast<const Bytef*>(bytes), size));
}

void checksum_file(const os::Path& folder, ListedFile& listed) {
  const os::Path path = folder / listed.path;
  const os::Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::vector<char> block(std::size_t{1} << 20);
  ssize_t got = -1;
  while (file && (got = ::read(file.get(), block.data(), block.size())) > 0) {
    listed.size_bytes += static_cast<std::size_t>(got);
    listed.crc32 = crc_after(listed.crc32, block.data(), static_cast<std::size_t>(got));
  }
  if (got < 0) throw os::system_error("read " + path.string(), "check its permissions and disk");
}

void list_files(const os::Path& folder, const std::string& name, Manifest& manifest) {
  std::error_code error;
  if (!std::filesystem::is_directory(folder / name, error)) {
    manifest.files.push_back({.path = name});
    return;
  }
  if (std::filesystem::is_empty(folder / name, error)) manifest.empty_folders.push_back(name);
  for (std::filesystem::directory_iterator each(folder / name, error), end; !error && each != end;
       each.increment(error)) {
    list_files(folder, name + "/" + each->path().filename().string(), manifest);
  }
  if (error) {
    throw could_not_run("cannot read " + (folder / name).string() + ": " + error.message(),
                        "check its permissions and disk");
  }
}

bool stays_inside(const std::string& path) {
  const std::vector<std::string_view> parts = split(path, '/');
  return std::ranges::none_of(
      parts, [](std::string_view part) { return part.empty() || part == "." || part == ".."; });
}

std::optional<std::string> damage_in(const os::Path& download, const Manifest& manifest) {
  std::error_code ignored;
  for (const ListedFile& file : manifest.files) {
    if (!std::filesystem::exists(download / file.path, ignored)) return file.path + " is missing";
  }
  const std::vector<ListedFile> found = make_manifest(download, manifest.checkpoint).files;
  const auto [wanted, got] = std::ranges::mismatch(manifest.files, found);
  if (wanted != manifest.files.end()) return wanted->path + " differs from what was copied";
  if (got != found.end()) return got->path + " was not part of it";
  return std::nullopt;
}

bool stays_in_the_folder(const Manifest& manifest) {
  const Checkpoint& checkpoint = manifest.checkpoint;
  std::vector<std::string> paths = manifest.empty_folders;
  paths.insert(paths.end(), {manifest.key, checkpoint.name, checkpoint.marker.value_or("none"),
                             checkpoint.pointer.value_or("none")});
  for (const ListedFile& file : manifest.files) paths.push_back(file.path);
  return std::ranges::all_of(paths, stays_inside);
}

// A store may keep other times, and times say which is newer and whether one was written over.
void date_download(const os::Path& download, const Manifest& manifest) {
  double seconds = 0;
  const double fraction = std::modf(manifest.checkpoint.changed_s, &seconds);
  const timespec time{static_cast<time_t>(seconds), static_cast<long>(fraction * 1e9)};
  const std::array<timespec, 2> times = {time, time};
  for (const ListedFile& file : manifest.files) {
    ::utimensat(AT_FDCWD, (download / file.path).c_str(), times.data(), 0);
  }
}

}  // namespace

void StoredCopy::drop_files() {
  files.clear();
  for (Manifest& part : parts) part.files.clear();
}

std::string key_for(const Checkpoint& checkpoint, const std::string& content) {
  return fmt::format("{}@{:08x}", last_part_of(checkpoint.name),
                     crc_after(0, content.data(), content.size()));
}

Manifest make_manifest(const os::Path& folder, const Checkpoint& checkpoint) {
  std::error_code ignored;
  Manifest manifest{.checkpoint = checkpoint,
                    .is_folder = std::filesystem::is_directory(folder / checkpoint.name, ignored)};
  for (const std::string& name : paths_of(checkpoint)) list_files(folder, name, manifest);
  std::ranges::sort(manifest.files, {}, &ListedFile::path);
  side_by_side(manifest.files.size(), checksum_threads,
               [&](std::size_t i) { checksum_file(folder, manifest.files[i]); });
  manifest.key = manifest.digest = key_for(checkpoint, to_text(manifest.files));
  return manifest;
}

std::optional<StoredCopy> read_manifest(const os::Path& path) {
  const std::optional<StoredCopy> copy = read_record<StoredCopy>(path);
  const auto is_sound = [](const Manifest& part) {
    return part.key.empty() || stays_in_the_folder(part);
  };
  if (!copy || copy->key != path.stem() || !stays_in_the_folder(*copy)) return std::nullopt;
  return std::ranges::all_of(copy->parts, is_sound) ? copy : std::nullopt;
}

std::optional<std::string> install_download(const os::Path& folder, const Manifest& manifest) {
  const os::Path download = folder / restoring_folder / manifest.key;
  for (const std::string& empty : manifest.empty_folders) os::make_folders(download / empty);
  std::optional<std::string> damage = damage_in(download, manifest);
  std::error_code ignored;
  if (!damage) {
    const Checkpoint& checkpoint = manifest.checkpoint;
    if (std::filesystem::exists(folder / checkpoint.name, ignored)) {
      set_aside(folder, {.name = checkpoint.name, .layout = checkpoint.layout}, std::nullopt);
    }
    date_download(download, manifest);
    const os::Descriptor disk{::open(folder.c_str(), O_RDONLY | O_CLOEXEC)};
    ::syncfs(disk.get());
    move_checkpoint(checkpoint, download, folder);
    point_at(folder, checkpoint);
  }
  std::filesystem::remove_all(folder / restoring_folder, ignored);
  return damage;
}

}  // namespace shakedown::checkpoints
