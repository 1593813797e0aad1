#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "os/descriptor.h"

struct z_stream_s;

namespace shakedown {

// The bytes of a file, or of standard input for "-", unpacked if they are gzip.
class ByteSource {
 public:
  // gzip reaches 1,030 times on one byte repeated, and 300 times on one line repeated.
  static constexpr std::uint64_t most_gzip_growth = 500;
  static constexpr std::uint64_t growth_is_free_up_to_bytes = std::uint64_t{128} << 20;
  static constexpr std::uint64_t most_unpacked_bytes = std::uint64_t{64} << 30;

  explicit ByteSource(const std::string& path);
  // Bytes that are in memory already.
  ByteSource(std::string name, std::string bytes);

  // Appends `count` bytes, or fewer at the end. False if none were left.
  bool append_to(std::string& bytes, std::size_t count);
  bool gzip_was_cut_off() const { return ended_ && inside_member_; }
  // The file's name in messages.
  const std::string& name() const { return name_; }

 private:
  struct EndInflate {
    void operator()(z_stream_s* stream) const;
  };

  void start_unpacking_if_gzip();
  void check_unpacked_size() const;
  std::size_t read_stored(char* into, std::size_t count);
  std::size_t unpack(char* into, std::size_t count);

  std::string name_;
  os::Descriptor file_;
  // Read from the file and not yet handed on.
  std::string stored_;
  std::unique_ptr<z_stream_s, EndInflate> gzip_;
  std::uint64_t stored_bytes_ = 0;
  std::uint64_t unpacked_bytes_ = 0;
  bool inside_member_ = false;
  bool ended_ = false;
};

}  // namespace shakedown
