#include "stages/storage/host/host_files.h"

#include <fmt/format.h>

#include <functional>
#include <limits>
#include <thread>

#include "os/clock.h"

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

// Holds one rank to its share of the host's load.
class LoadPace {
 public:
  LoadPace(const StorageOrder& order, const std::atomic<bool>& is_stopping)
      : bytes_per_s_(order.load_bytes_per_s.value_or(0) / order.ranks), is_stopping_(is_stopping) {}

  // False once the load is to stop.
  bool may_go_past(std::uint64_t bytes) const {
    const Seconds due{bytes_per_s_ > 0 ? static_cast<double>(bytes) / bytes_per_s_ : 0};
    while (!is_stopping_ && os::steady_now() < start_ + due) {
      std::this_thread::sleep_for(std::min(start_ + due - os::steady_now(), Seconds{0.05}));
    }
    return !is_stopping_;
  }

 private:
  double bytes_per_s_;
  const std::atomic<bool>& is_stopping_;
  Seconds start_ = os::steady_now();
};

}  // namespace

HostFiles::HostFiles(StorageOrder order) : order_(std::move(order)) {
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

std::unique_ptr<RankFile> HostFiles::create(const std::string& kind, std::size_t rank) const {
  return create_rank_file(os::Path(order_.folder) /
                          fmt::format("{}.host-{}.rank-{}", kind, order_.host_number, rank));
}

StorageWork HostFiles::write() {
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

StorageWork HostFiles::read() {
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

std::uint64_t HostFiles::write_checkpoints(std::size_t rank) const {
  const LoadPace pace(order_, is_stopping_);
  std::uint64_t bytes = 0;
  for (int number = 1; !is_stopping_; ++number) {
    const std::unique_ptr<RankFile> file = create(fmt::format("checkpoint-{}", number), rank);
    const std::uint64_t end = bytes + order_.size_bytes;
    while (bytes < end && pace.may_go_past(bytes)) bytes += file->write(end - bytes);
    file->finish_writing();
  }
  return bytes;
}

std::uint64_t HostFiles::read_dataset(std::size_t rank) const {
  const LoadPace pace(order_, is_stopping_);
  std::uint64_t bytes = 0;
  while (pace.may_go_past(bytes)) bytes += files_[rank]->read(sizes_[rank]);
  files_[rank]->pause_reading();
  return bytes;
}

void HostFiles::start_load() {
  is_stopping_ = false;
  load_writes_ = std::async(std::launch::async, on_each_rank, files_.size(),
                            std::bind_front(&HostFiles::write_checkpoints, this));
  load_reads_ = std::async(std::launch::async, on_each_rank, files_.size(),
                           std::bind_front(&HostFiles::read_dataset, this));
}

StorageLoadWork HostFiles::stop_load() {
  is_stopping_ = true;
  return {load_writes_.get(), load_reads_.get()};
}

}  // namespace shakedown::storage
