#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "os/socket.h"

// A lab's hosts share a disk, which no traffic crosses a link to reach. So a TCP server stands for
// network storage there: it drops what it is sent, and makes up what it is asked for.
namespace shakedown::os {

// Inside a lab, names a file that holds "HOST:PORT".
inline const std::string lab_storage_variable = "SHAKEDOWN_LAB_STORAGE";
inline const std::string lab_storage_greeting = "shakedown storage\n";

// After the greeting come requests of 8 bytes each: one of these, or the size of a block to follow.
namespace lab_storage_request {
// Answered with one byte.
constexpr std::uint64_t sync = 0;
// Answered with bytes until the connection ends.
constexpr std::uint64_t read = UINT64_MAX;
}  // namespace lab_storage_request

class LabStorageClient {
 public:
  // Nothing outside a lab.
  static std::optional<LabStorageClient> connect();

  void write(std::span<const char> block) const { request(block.size(), block); }
  // Returns once the server has all that was written.
  void sync() const;
  // Returns how much came. No write may follow.
  std::size_t read(std::span<char> room);

 private:
  explicit LabStorageClient(Connection connection) : connection_(std::move(connection)) {}
  void request(std::uint64_t what, std::span<const char> block = {}) const;

  Connection connection_;
  bool is_reading_ = false;
};

// Inside a lab, sends a file of this size to its storage. Elsewhere does nothing.
void copy_to_lab_storage(std::uint64_t size_bytes);

}  // namespace shakedown::os
