#pragma once

#include <cstddef>
#include <memory>
#include <string>

struct gzFile_s;

namespace shakedown {

// The bytes of a file, or of standard input for "-", unpacked if they are gzip.
class ByteSource {
 public:
  explicit ByteSource(const std::string& path);

  // Appends `count` bytes, or fewer at the end. False if none were left.
  bool append_to(std::string& bytes, std::size_t count);
  bool gzip_was_cut_off() const { return cut_off_; }
  // The file's name in messages.
  const std::string& name() const { return name_; }

 private:
  void check_unpacked_size() const;
  bool has_text_after_gzip() const;

  std::string name_;
  // Belongs to `file_`.
  int descriptor_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  bool cut_off_ = false;
};

}  // namespace shakedown
