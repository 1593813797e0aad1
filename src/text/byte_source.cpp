#include "text/byte_source.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <system_error>

#include "core/error.h"

namespace shakedown {
namespace {

// gzip reaches 1,030 times on one byte repeated, and 300 times on one line repeated.
constexpr std::int64_t most_gzip_growth = 500;
constexpr std::int64_t growth_is_free_up_to_bytes = std::int64_t{128} << 20;
constexpr std::int64_t most_unpacked_bytes = std::int64_t{64} << 30;

Error unreadable_file(const std::string& name, int reason) {
  if (reason == ENOENT) return bad_input({name}, "there is no such file", "check the path");
  if (reason == EISDIR) {
    return bad_input({name}, "this is a folder, not a file", "name a file inside it");
  }
  return bad_input({name}, "cannot read the file: " + std::generic_category().message(reason),
                   "check the path and its permissions");
}

}  // namespace

ByteSource::ByteSource(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      descriptor_(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)),
      file_(gzdopen(descriptor_, "rb"), gzclose) {
  if (!file_) throw unreadable_file(name_, errno);
  gzbuffer(file_.get(), 1U << 16U);
}

void ByteSource::check_unpacked_size() const {
  const std::string next_step = "if it really is a log, unpack it with gunzip first";
  const std::int64_t unpacked = gztell(file_.get());
  if (unpacked > most_unpacked_bytes) {
    throw bad_input({name_}, "the gzip data unpacks to more than 64 GiB", next_step);
  }
  // A pipe has no offset.
  const std::int64_t packed = gzoffset(file_.get());
  if (packed >= 0 && unpacked > std::max(growth_is_free_up_to_bytes, packed * most_gzip_growth)) {
    throw bad_input({name_}, "the gzip data unpacks to more than 500 times its size", next_step);
  }
}

// zlib passes over it in silence. A gzip file ends with the size of its last part, and four letters
// read as a size are over 160 MB.
bool ByteSource::has_text_after_gzip() const {
  struct stat about {};
  std::uint32_t size = 0;
  return ::fstat(descriptor_, &about) == 0 &&
         ::pread(descriptor_, &size, sizeof size, about.st_size - 4) == 4 &&
         le32toh(size) > gztell(file_.get());
}

bool ByteSource::append_to(std::string& bytes, std::size_t count) {
  const std::size_t before = bytes.size();
  bytes.resize(before + count);
  bytes.resize(before + gzfread(bytes.data() + before, 1, count, file_.get()));
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) throw unreadable_file(name_, errno);
  cut_off_ = cut_off_ || status == Z_BUF_ERROR;
  const bool is_gzip = gzdirect(file_.get()) == 0;
  const bool has_ended = is_gzip && !cut_off_ && gzeof(file_.get()) != 0;
  if ((status != Z_OK && status != Z_BUF_ERROR) || (has_ended && has_text_after_gzip())) {
    throw bad_input({name_}, "the gzip data is damaged",
                    "copy the file again, and check it with gzip -t");
  }
  if (is_gzip) check_unpacked_size();
  return bytes.size() > before;
}

}  // namespace shakedown
