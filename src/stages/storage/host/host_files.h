#pragma once

#include <atomic>
#include <future>
#include <vector>

#include "stages/storage/host/protocol.h"
#include "stages/storage/host/rank_file.h"

namespace shakedown::storage {

// The files of a host's ranks, each served by a thread of its own.
class HostFiles {
 public:
  explicit HostFiles(StorageOrder order);
  HostFiles(const HostFiles&) = delete;
  HostFiles& operator=(const HostFiles&) = delete;
  ~HostFiles() { is_stopping_ = true; }

  StorageWork write();
  // Reads what write() left.
  StorageWork read();
  // Each rank writes one checkpoint after another, and meanwhile reads what write() left.
  void start_load();
  StorageLoadWork stop_load();

 private:
  std::unique_ptr<RankFile> create(const std::string& kind, std::size_t rank) const;
  std::uint64_t write_checkpoints(std::size_t rank) const;
  std::uint64_t read_dataset(std::size_t rank) const;

  StorageOrder order_;
  bool is_short_of_space_ = false;
  std::vector<std::unique_ptr<RankFile>> files_;
  std::vector<std::uint64_t> sizes_;
  std::atomic<bool> is_stopping_ = false;
  // These come last, so that they end before the rest goes.
  std::future<StorageWork> load_writes_;
  std::future<StorageWork> load_reads_;
};

}  // namespace shakedown::storage
