#include "stages/storage/host/rank_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <random>
#include <vector>

#include "os/lab_storage.h"

namespace shakedown::storage {
namespace {

// O_DIRECT wants addresses, offsets and sizes in whole pages.
constexpr std::size_t storage_page_bytes = 4096;
// Bounds what waits in the page cache, so that a time limit holds on slow storage.
constexpr std::uint64_t most_unsynced_bytes = std::uint64_t{256} << 20;
constexpr long fuse_file_system = 0x65735546;

struct alignas(storage_page_bytes) DiskBlock {
  std::array<std::uint64_t, (std::size_t{4} << 20) / 8> words;
};

class DiskFile final : public RankFile {
 public:
  explicit DiskFile(os::Path path)
      : path_(std::move(path)),
        writer_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {
    struct statfs about {};
    if (!writer_ || ::fstatfs(writer_.get(), &about) != 0) throw failure("create");
    in_memory_ = about.f_type == TMPFS_MAGIC || about.f_type == RAMFS_MAGIC;
    std::ranges::generate(block_->words, std::ref(random_));
    // A file without a name goes even if the agent is killed. But a mounted bucket would never
    // upload such a file.
    if (about.f_type == fuse_file_system) return;
    open_reader();
    ::unlink(path_.c_str());
  }

  ~DiskFile() override { ::unlink(path_.c_str()); }

  std::size_t write(std::uint64_t wanted) override {
    // No two pages are alike, so storage that compresses or deduplicates gains nothing.
    for (std::size_t i = 0; i < block_->words.size(); i += storage_page_bytes / 8) {
      block_->words[i] = random_();
    }
    const std::size_t count = whole_pages(wanted);
    if (!os::write_all(writer_.get(), {reinterpret_cast<const char*>(block_.get()), count})) {
      throw failure("write");
    }
    size_ += count;
    if (size_ % most_unsynced_bytes == 0 && ::fdatasync(writer_.get()) != 0 && errno != EINVAL) {
      throw failure("sync");
    }
    return count;
  }

  void finish_writing() override {
    if (::fsync(writer_.get()) != 0) throw failure("sync");
    writer_.close();
  }

  std::size_t read(std::uint64_t wanted) override {
    if (!reader_) open_reader();
    if (offset_ >= size_) offset_ = 0;
    if (offset_ == 0) ::posix_fadvise(reader_.get(), 0, 0, POSIX_FADV_DONTNEED);
    const ssize_t count =
        ::pread(reader_.get(), block_.get(), whole_pages(wanted), static_cast<off_t>(offset_));
    if (count == 0) errno = ENODATA;
    if (count <= 0) throw failure("read");
    offset_ += static_cast<std::uint64_t>(count);
    return static_cast<std::size_t>(count);
  }

  std::optional<std::string> caveat() const override {
    if (in_memory_) return "the directory is in memory, so no disk or network was measured";
    if (!reader_ || is_direct_) return std::nullopt;
    return "the file system refuses direct reads, so a cache of its own may have served them";
  }

 private:
  static std::size_t whole_pages(std::uint64_t wanted) {
    const std::size_t count = std::min<std::uint64_t>(wanted, sizeof(DiskBlock));
    return (count + storage_page_bytes - 1) / storage_page_bytes * storage_page_bytes;
  }

  void open_reader() {
    reader_ = os::Descriptor{::open(path_.c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC)};
    is_direct_ = static_cast<bool>(reader_);
    if (!reader_) reader_ = os::Descriptor{::open(path_.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!reader_) throw failure("open");
  }

  Error failure(const std::string& doing) const {
    return os::system_error(doing + " " + path_.string(),
                            "check the directory's rights, free space and quota on that host");
  }

  os::Path path_;
  std::unique_ptr<DiskBlock> block_ = std::make_unique_for_overwrite<DiskBlock>();
  std::mt19937_64 random_{std::random_device{}()};
  os::Descriptor writer_;
  os::Descriptor reader_;
  std::uint64_t size_ = 0;
  std::uint64_t offset_ = 0;
  bool in_memory_ = false;
  bool is_direct_ = false;
};

class LabServerFile final : public RankFile {
 public:
  explicit LabServerFile(os::LabStorageClient server) : server_(std::move(server)) {}

  std::size_t write(std::uint64_t wanted) override {
    server().write(part(wanted));
    return part(wanted).size();
  }
  std::size_t read(std::uint64_t wanted) override { return server().read(part(wanted)); }
  void finish_writing() override { server().sync(); }
  // The server sends until the connection ends.
  void pause_reading() override { server_.reset(); }
  bool is_on_lab_server() const override { return true; }

 private:
  os::LabStorageClient& server() {
    if (!server_) server_ = os::LabStorageClient::connect();
    return server_.value();
  }
  std::span<char> part(std::uint64_t wanted) {
    return std::span(block_).first(std::min<std::uint64_t>(wanted, block_.size()));
  }

  std::optional<os::LabStorageClient> server_;
  std::vector<char> block_ = std::vector<char>(std::size_t{256} << 10);
};

}  // namespace

std::unique_ptr<RankFile> create_rank_file(const os::Path& path) {
  if (std::optional<os::LabStorageClient> server = os::LabStorageClient::connect()) {
    return std::make_unique<LabServerFile>(std::move(*server));
  }
  return std::make_unique<DiskFile>(path);
}

}  // namespace shakedown::storage
