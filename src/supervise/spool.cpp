#include "supervise/spool.h"

#include <fcntl.h>
#include <unistd.h>

namespace shakedown::supervise {

std::vector<os::Path> parts_of_spool(const os::Path& path) {
  return {path.string() + ".first", path.string() + ".previous", path};
}

Error Spool::failure() {
  Error error = os::system_error("write " + path_.string(),
                                 "check that the folder is writable and that its disk has room");
  // A network file system that comes back may no longer know the descriptor.
  file_.close();
  return error;
}

std::optional<Error> Spool::flush(bool durably) {
  if (waiting_.empty()) return std::nullopt;
  std::error_code ignored;
  const auto size = file_ && part_bytes_ ? ::lseek(file_.get(), 0, SEEK_END) : -1;
  if (size > 0 && static_cast<std::uintmax_t>(size) >= part_bytes_ && !is_mid_line_) {
    const std::vector<os::Path> parts = parts_of_spool(path_);
    std::filesystem::rename(path_, parts[exists(parts[0], ignored) ? 1 : 0], ignored);
    file_.close();
  }
  if (!file_) {
    std::filesystem::create_directories(path_.parent_path(), ignored);
    file_ = os::Descriptor{::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)};
    if (!file_) return failure();
  }
  while (!waiting_.empty()) {
    const ssize_t written = ::write(file_.get(), waiting_.data(), waiting_.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return failure();
    waiting_.erase(0, static_cast<std::size_t>(written));
    is_mid_line_ = !waiting_.empty();
  }
  if (durably && ::fdatasync(file_.get()) != 0) return failure();
  return std::nullopt;
}

void Spool::reserve(std::size_t bytes) const {
  ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, ::lseek(file_.get(), 0, SEEK_END),
              static_cast<off_t>(bytes));
}

}  // namespace shakedown::supervise
