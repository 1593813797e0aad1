#include "stages/storage/host/tasks.h"

#include <fmt/format.h>

#include <atomic>
#include <functional>
#include <future>
#include <limits>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "core/json.h"
#include "os/clock.h"
#include "stages/storage/host/rank_file.h"

namespace shakedown::storage {
namespace {

constexpr std::uint64_t smallest_rank_file_bytes = 4096;

// `work` returns the bytes that its rank moved.
StorageWork on_each_rank(std::size_t ranks, const std::function<std::uint64_t(std::size_t)>& work) {
  const Seconds start = os::steady_now();
  std::vector<std::future<std::pair<std::uint64_t, Seconds>>> threads(ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    threads[rank] = std::async(std::launch::async, [&work, rank, start] {
      const std::uint64_t bytes = work(rank);
      return std::pair{bytes, os::steady_now() - start};
    });
  }
  StorageWork total{.slowest_rank_bytes_per_s = std::numeric_limits<double>::max()};
  for (auto& thread : threads) {
    const auto [bytes, time] = thread.get();
    total.bytes += bytes;
    total.duration_s = std::max(total.duration_s, time.count());
    total.slowest_rank_bytes_per_s =
        std::min(total.slowest_rank_bytes_per_s, static_cast<double>(bytes) / time.count());
  }
  return total;
}

// The files of a host's ranks, each served by a thread of its own.
class HostFiles {
 public:
  explicit HostFiles(StorageOrder order) : order_(std::move(order)) {
    const auto ranks = static_cast<std::size_t>(order_.ranks);
    for (std::size_t rank = 0; rank < ranks; ++rank) files_.push_back(create("dataset", rank));
    sizes_.resize(ranks);
    // Under load a rank has two files, and all ranks may share the space. They take half at most.
    std::error_code unknown;
    const std::uint64_t room = std::filesystem::space(order_.folder, unknown).available / 4 /
                               static_cast<std::uint64_t>(order_.all_ranks);
    is_short_of_space_ = room < order_.size_bytes && !files_.at(0)->is_on_lab_server();
    if (is_short_of_space_) order_.size_bytes = std::max(room, smallest_rank_file_bytes);
  }

  ~HostFiles() { is_stopping_ = true; }

  StorageWork write() {
    const os::Deadline deadline{Seconds{order_.duration_s}};
    StorageWork work = on_each_rank(files_.size(), [&](std::size_t rank) {
      std::uint64_t& size = sizes_[rank];
      do {
        size += files_[rank]->write(order_.size_bytes - size);
      } while (size < order_.size_bytes && !deadline.passed());
      files_[rank]->finish_writing();
      return size;
    });
    work.on_lab_server = files_.at(0)->is_on_lab_server();
    if (is_short_of_space_) work.caveat = "little space is free, so the files were made smaller";
    return work;
  }

  // Reads what write() left.
  StorageWork read() {
    const os::Deadline deadline{Seconds{order_.duration_s}};
    StorageWork work = on_each_rank(files_.size(), [&](std::size_t rank) {
      std::uint64_t bytes = 0;
      do {
        bytes += files_[rank]->read(sizes_[rank] - bytes);
      } while (bytes < sizes_[rank] && !deadline.passed());
      files_[rank]->pause_reading();
      return bytes;
    });
    work.caveat = files_.at(0)->caveat();
    return work;
  }

  // Each rank writes one checkpoint after another, and meanwhile reads what write() left.
  void start_load() {
    is_stopping_ = false;
    load_writes_ = std::async(std::launch::async, on_each_rank, files_.size(),
                              std::bind_front(&HostFiles::write_checkpoints, this));
    load_reads_ = std::async(std::launch::async, on_each_rank, files_.size(),
                             std::bind_front(&HostFiles::read_dataset, this));
  }

  StorageLoadWork stop_load() {
    is_stopping_ = true;
    return {load_writes_.get(), load_reads_.get()};
  }

 private:
  std::unique_ptr<RankFile> create(const std::string& kind, std::size_t rank) const {
    return create_rank_file(os::Path(order_.folder) /
                            fmt::format("{}.host-{}.rank-{}", kind, order_.host_number, rank));
  }

  // Holds a rank to its share of the host's load. False once the load is to stop.
  bool may_go_past(std::uint64_t bytes, Seconds start) const {
    const double bytes_per_s = order_.load_bytes_per_s.value_or(0) / order_.ranks;
    const Seconds due =
        start + Seconds{bytes_per_s > 0 ? static_cast<double>(bytes) / bytes_per_s : 0};
    while (!is_stopping_ && os::steady_now() < due) {
      std::this_thread::sleep_for(std::min(due - os::steady_now(), Seconds{0.05}));
    }
    return !is_stopping_;
  }

  std::uint64_t write_checkpoints(std::size_t rank) const {
    const Seconds start = os::steady_now();
    std::uint64_t bytes = 0;
    for (int number = 1; !is_stopping_; ++number) {
      const std::unique_ptr<RankFile> file = create(fmt::format("checkpoint-{}", number), rank);
      const std::uint64_t end = bytes + order_.size_bytes;
      while (bytes < end && may_go_past(bytes, start)) bytes += file->write(end - bytes);
      file->finish_writing();
    }
    return bytes;
  }

  std::uint64_t read_dataset(std::size_t rank) const {
    const Seconds start = os::steady_now();
    std::uint64_t bytes = 0;
    while (may_go_past(bytes, start)) bytes += files_[rank]->read(sizes_[rank]);
    files_[rank]->pause_reading();
    return bytes;
  }

  StorageOrder order_;
  bool is_short_of_space_ = false;
  std::vector<std::unique_ptr<RankFile>> files_;
  std::vector<std::uint64_t> sizes_;
  std::atomic<bool> is_stopping_ = false;
  // These come last, so that they end before the rest goes.
  std::future<StorageWork> load_writes_;
  std::future<StorageWork> load_reads_;
};

// {folder}. A mount that is missing on one host must not pass for storage.
Json storage_require_folder(const Json& arguments) {
  const std::string folder = arguments.at("folder");
  std::error_code unreadable;
  if (std::filesystem::is_directory(folder, unreadable)) return nullptr;
  throw could_not_run("there is no directory " + folder, "make it, or mount it on every host");
}

Json storage_step(const Json& arguments) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<HostFiles>> by_folder;
  const auto order = arguments.get<StorageOrder>();
  // Files are made, and closed, outside the lock: slow storage may take long over either.
  auto files = order.step == StorageStep::write ? std::make_shared<HostFiles>(order) : nullptr;
  {
    const std::scoped_lock lock{mutex};
    if (files) by_folder[order.folder] = files;
    if (by_folder.contains(order.folder)) files = by_folder.at(order.folder);
    if (order.step == StorageStep::close) return by_folder.erase(order.folder);
  }
  if (!files) throw could_not_run("its files were not set up", "run the measurement again");
  if (order.step == StorageStep::write) return files->write();
  if (order.step == StorageStep::read) return files->read();
  if (order.step == StorageStep::stop_load) return files->stop_load();
  files->start_load();
  return nullptr;
}

}  // namespace

agent::Tasks storage_tasks() {
  return {{"storage_require_folder", storage_require_folder}, {"storage_step", storage_step}};
}

}  // namespace shakedown::storage
