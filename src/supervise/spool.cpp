#include "supervise/spool.h"

#include <fcntl.h>
#include <unistd.h>

namespace shakedown::supervise {

Error Spool::failure() const {
  return os::system_error("write " + path_.string(),
                          "check that the folder is writable and that its disk has room");
}

std::optional<Error> Spool::flush(bool durably) {
  if (waiting_.empty()) return std::nullopt;
  if (!file_) {
    std::error_code ignored;
    std::filesystem::create_directories(path_.parent_path(), ignored);
    file_ = os::Descriptor{::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)};
    if (!file_) return failure();
  }
  while (!waiting_.empty()) {
    const ssize_t written = ::write(file_.get(), waiting_.data(), waiting_.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return failure();
    waiting_.erase(0, static_cast<std::size_t>(written));
  }
  if (durably && ::fdatasync(file_.get()) != 0) return failure();
  return std::nullopt;
}

void Spool::reserve(std::size_t bytes) const {
  ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, ::lseek(file_.get(), 0, SEEK_END),
              static_cast<off_t>(bytes));
}

}  // namespace shakedown::supervise
