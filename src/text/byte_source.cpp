#include "text/byte_source.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <system_error>
#include <utility>

namespace shakedown {
namespace {

Error unreadable_file(const std::string& name, int reason) {
  if (reason == ENOENT) return bad_input({name}, "there is no such file", "check the path");
  if (reason == EISDIR) {
    return bad_input({name}, "this is a folder, not a file", "name a file inside it");
  }
  return bad_input({name}, "cannot read the file: " + std::generic_category().message(reason),
                   "check the path and its permissions");
}

}  // namespace

void ByteSource::EndInflate::operator()(z_stream_s* stream) const {
  inflateEnd(stream);
  std::default_delete<z_stream_s>()(stream);
}

ByteSource::ByteSource(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                        : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!file_) throw unreadable_file(name_, errno);
  stored_.resize(2);
  stored_.resize(read_stored(stored_.data(), stored_.size()));
  start_unpacking_if_gzip();
}

ByteSource::ByteSource(std::string name, std::string bytes)
    : name_(std::move(name)),
      stored_(std::move(bytes)),
      stored_bytes_(stored_.size()),
      ended_(true) {
  start_unpacking_if_gzip();
}

void ByteSource::check_unpacked_size() const {
  const std::string next_step = "if it really is a log, unpack it with gunzip first";
  if (unpacked_bytes_ > most_unpacked_bytes) {
    throw bad_input({name_}, "the gzip data unpacks to more than 64 GiB", next_step);
  }
  if (unpacked_bytes_ > std::max(growth_is_free_up_to_bytes, stored_bytes_ * most_gzip_growth)) {
    throw bad_input({name_}, "the gzip data unpacks to more than 500 times its size", next_step);
  }
}

void ByteSource::start_unpacking_if_gzip() {
  if (!stored_.starts_with("\x1f\x8b")) return;
  gzip_.reset(std::make_unique<z_stream>().release());
  constexpr int gzip_wrapper = 16;
  if (inflateInit2(gzip_.get(), gzip_wrapper + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  // A short string lies inside this object, and would leave next_in behind when that is moved.
  stored_.reserve(std::string().capacity() + 1);
  gzip_->next_in = reinterpret_cast<Bytef*>(stored_.data());
  gzip_->avail_in = static_cast<uInt>(stored_.size());
}

bool ByteSource::append_to(std::string& bytes, std::size_t count) {
  const std::size_t before = bytes.size();
  if (!gzip_) bytes += std::exchange(stored_, {});
  const std::size_t start = bytes.size();
  bytes.resize(start + count);
  char* into = bytes.data() + start;
  bytes.resize(start + (gzip_ ? unpack(into, count) : read_stored(into, count)));
  return bytes.size() > before;
}

std::size_t ByteSource::read_stored(char* into, std::size_t count) {
  std::size_t done = 0;
  while (done < count && !ended_) {
    const ssize_t got = ::read(file_.get(), into + done, count - done);
    if (got < 0 && errno != EINTR) throw unreadable_file(name_, errno);
    if (got > 0) done += static_cast<std::size_t>(got);
    ended_ = got == 0;
  }
  stored_bytes_ += done;
  return done;
}

std::size_t ByteSource::unpack(char* into, std::size_t count) {
  z_stream& stream = *gzip_;
  stream.next_out = reinterpret_cast<Bytef*>(into);
  stream.avail_out = static_cast<uInt>(count);
  while (stream.avail_out > 0) {
    if (stream.avail_in == 0) {
      stored_.resize(std::size_t{1} << 17);
      stream.next_in = reinterpret_cast<Bytef*>(stored_.data());
      stream.avail_in = static_cast<uInt>(read_stored(stored_.data(), stored_.size()));
    }
    if (!inside_member_) {
      if (stream.avail_in == 0) break;
      // Tapes and block devices pad the last member with zeros.
      if (*stream.next_in == 0) {
        ++stream.next_in;
        --stream.avail_in;
        continue;
      }
    }
    const int status = inflate(&stream, Z_NO_FLUSH);
    inside_member_ = status != Z_STREAM_END;
    if (status == Z_BUF_ERROR) break;
    if (status == Z_STREAM_END) {
      inflateReset(&stream);
    } else if (status != Z_OK) {
      throw bad_input({name_}, "the gzip data is damaged",
                      "copy the file again, and check it with gzip -t");
    }
  }
  unpacked_bytes_ += count - stream.avail_out;
  check_unpacked_size();
  return count - stream.avail_out;
}

}  // namespace shakedown
