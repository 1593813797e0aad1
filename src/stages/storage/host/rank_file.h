#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "os/files.h"

namespace shakedown::storage {

// One rank's file: written, closed, and then read round and round. It goes with this object.
class RankFile {
 public:
  RankFile() = default;
  RankFile(const RankFile&) = delete;
  RankFile& operator=(const RankFile&) = delete;
  virtual ~RankFile() = default;

  // Both return how many bytes they moved: about a block, and not much more than `wanted`.
  virtual std::size_t write(std::uint64_t wanted) = 0;
  virtual std::size_t read(std::uint64_t wanted) = 0;
  // Returns once the storage has all that was written.
  virtual void finish_writing() = 0;
  virtual void pause_reading() {}

  virtual bool is_on_lab_server() const { return false; }
  virtual std::optional<std::string> caveat() const { return std::nullopt; }
};

// In a lab its storage server takes the file's place.
std::unique_ptr<RankFile> create_rank_file(const os::Path& path);

}  // namespace shakedown::storage
