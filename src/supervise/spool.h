#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "os/files.h"

namespace shakedown::supervise {

// A file that only grows. What cannot be written now waits in memory, so that a full disk stops
// no job.
class Spool {
 public:
  // With `part_bytes`, the file is moved aside at that size, and only parts_of_spool() are kept.
  explicit Spool(os::Path path, std::optional<std::uintmax_t> part_bytes = std::nullopt)
      : path_(std::move(path)), part_bytes_(part_bytes) {}

  void add(std::string_view bytes) { waiting_ += bytes; }
  // Nothing if all is written; with `durably`, also on the disk.
  std::optional<Error> flush(bool durably = false);
  // Claims room on the disk for what is still to come, where the file system can.
  void reserve(std::size_t bytes) const;

  std::size_t waiting_bytes() const { return waiting_.size(); }
  std::string take_waiting() { return std::exchange(waiting_, {}); }

 private:
  Error failure();

  os::Path path_;
  std::optional<std::uintmax_t> part_bytes_;
  os::Descriptor file_;
  std::string waiting_;
  bool is_mid_line_ = false;
};

// The first part, the one before the present, and the file itself.
std::vector<os::Path> parts_of_spool(const os::Path& path);

}  // namespace shakedown::supervise
