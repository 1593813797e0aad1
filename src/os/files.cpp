#include "os/files.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "core/text.h"
#include "os/random_token.h"

namespace shakedown::os {
namespace {

Error cannot_write(const Path& path) {
  return system_error("write " + path.string(),
                      "check that the folder is writable and that its disk has room");
}

}  // namespace

std::optional<std::string> read_file(const Path& path) {
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file) return std::nullopt;
  std::string bytes;
  do {
    errno = 0;
  } while (read_some(file.get(), bytes));
  return errno == 0 ? std::optional(std::move(bytes)) : std::nullopt;
}

void make_folders(const Path& path) {
  std::error_code error;
  if (!path.empty()) std::filesystem::create_directories(path, error);
  errno = error.value();
  if (error) throw cannot_write(path);
}

void write_file_atomically(const Path& path, std::string_view content) {
  make_folders(path.parent_path());
  // A rename would replace a device or a pipe, such as /dev/stdout, instead of writing to it.
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored)) return AppendFile(path).append(content);
  // Not the process id, which hosts on one file system may well have in common.
  const std::string draft = path.string() + ".tmp-" + random_token(12);
  const Descriptor file{::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
  if (!file || !write_all(file.get(), content) || ::fsync(file.get()) != 0 ||
      ::rename(draft.c_str(), path.c_str()) != 0) {
    const int reason = errno;
    ::unlink(draft.c_str());
    errno = reason;
    throw cannot_write(path);
  }
}

AppendFile::AppendFile(Path path) : path_(std::move(path)) {
  make_folders(path_.parent_path());
  file_ = Descriptor{::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)};
  if (!file_) throw cannot_write(path_);
}

void AppendFile::append(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) throw cannot_write(path_);
}

void AppendFile::sync() {
  if (::fdatasync(file_.get()) != 0) throw cannot_write(path_);
}

Path own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::optional<Path> find_program(std::string_view name) {
  const std::string folders = environment_value("PATH").value_or("/usr/bin:/bin");
  for (const std::string_view folder : split(folders, ':')) {
    const Path path = Path(folder) / name;
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return std::nullopt;
}

std::optional<std::string> environment_value(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

void make_private_folder(const Path& path, std::initializer_list<std::string_view> own_names) {
  make_folders(path);
  const auto is_own = [&](const std::filesystem::directory_entry& entry) {
    const std::string name = entry.path().filename().string();
    return std::ranges::any_of(own_names, [&](auto own) { return name.starts_with(own); });
  };
  // Some file systems have no modes; that must not bar a run.
  std::error_code ignored;
  const std::filesystem::directory_iterator entries(path, ignored);
  if (!std::all_of(begin(entries), end(entries), is_own)) return;
  using std::filesystem::perms;
  std::filesystem::permissions(path, perms::group_all | perms::others_all,
                               std::filesystem::perm_options::remove, ignored);
}

std::vector<std::string> files_under(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  std::filesystem::recursive_directory_iterator entry(folder, error);
  for (; !error && entry != std::filesystem::end(entry); entry.increment(error)) {
    std::error_code dangling;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(dangling)) {
      files.push_back(entry->path().string());
    }
  }
  if (error) {
    throw bad_input({folder}, "cannot read all of the folder: " + error.message(),
                    "check its permissions");
  }
  std::ranges::sort(files, natural_less);
  return files;
}

std::vector<std::string> paths_matching(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (::glob(pattern.c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  ::globfree(&found);
  return paths;
}

}  // namespace shakedown::os
