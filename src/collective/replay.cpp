
#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "collective/check.h"
#include "collective/communicator.h"
#include "collective/worker.h"
#include "core/error.h"
#include "core/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/lab_storage.h"

namespace shakedown::collective {
namespace {

// Holds the number of ranks that wrote the checkpoint.
constexpr const char* replay_marker = "COMPLETE";
constexpr std::string_view replay_step_prefix = "step-";

struct CompleteCheckpoint {
  std::uint64_t step = 0;
  std::uint64_t ranks = 0;
};

CompleteCheckpoint newest_complete_in(const os::Path& folder) {
  CompleteCheckpoint newest;
  std::error_code none_yet;
  for (const auto& entry : std::filesystem::directory_iterator(folder, none_yet)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(replay_step_prefix)) continue;
    const auto step = parse_integer(name.substr(replay_step_prefix.size()));
    const auto ranks =
        parse_integer(trim(os::read_file(entry.path() / replay_marker).value_or("")));
    if (step && ranks && *ranks > 0 && std::cmp_greater(*step, newest.step)) {
      newest = {static_cast<std::uint64_t>(*step), static_cast<std::uint64_t>(*ranks)};
    }
  }
  return newest;
}

// The step replay's checkpoints: FOLDER/step-N/rank-R, and then FOLDER/step-N/COMPLETE. Every rank
// makes the same calls.
class ReplayCheckpoints {
 public:
  // Each rank writes `size_bytes`. Only the newest `kept` stay.
  ReplayCheckpoints(Communicator& communicator, os::Path folder, std::uint64_t size_bytes,
                    std::size_t kept)
      : communicator_(communicator),
        folder_(std::move(folder)),
        size_bytes_(size_bytes),
        kept_(kept),
        block_(std::min<std::uint64_t>(size_bytes, 4U << 20U), '\0') {
    // Like weights, this does not compress, so storage that compresses gains nothing.
    std::mt19937 random{std::random_device{}()};
    std::ranges::generate(block_, [&] { return static_cast<char>(random()); });
  }

  void write(std::uint64_t step) {
    const auto rank = static_cast<std::uint64_t>(communicator_.rank());
    std::error_code absent;
    // An earlier start may have died in the middle of this one.
    std::filesystem::remove(shard_of(step, rank), absent);
    os::AppendFile file{shard_of(step, rank)};
    for (std::uint64_t written = 0; written < size_bytes_; written += block_.size()) {
      file.append(std::string_view(block_).substr(0, size_bytes_ - written));
    }
    file.sync();
    os::copy_to_lab_storage(size_bytes_);
    communicator_.barrier();
    written_.push_back(step);
    const bool drops_oldest = written_.size() > kept_;
    if (rank == 0) {
      os::write_file_atomically(folder_of(step) / replay_marker,
                                fmt::format("{}\n", communicator_.ranks()));
      if (drops_oldest)
        std::filesystem::remove(folder_of(written_.front()) / replay_marker, absent);
    }
    communicator_.barrier();
    if (!drops_oldest) return;
    const auto ranks = static_cast<std::uint64_t>(communicator_.ranks());
    for (auto shard = rank; shard < std::max(ranks, earlier_writers_); shard += ranks)
      std::filesystem::remove(shard_of(written_.front(), shard), absent);
    // It goes with its last shard.
    std::filesystem::remove(folder_of(written_.front()), absent);
    written_.pop_front();
    // Otherwise the slowest rank's removal would count in the next step's time.
    communicator_.barrier();
  }

  // Reads the newest complete one, however many ranks wrote it, and returns its step, or 0.
  // It and the one `every` steps before it then give way to new ones, like this start's own.
  std::uint64_t load_newest(std::uint64_t every) {
    const auto rank = static_cast<std::uint64_t>(communicator_.rank());
    const CompleteCheckpoint seen = rank == 0 ? newest_complete_in(folder_) : CompleteCheckpoint{};
    const std::uint64_t step = communicator_.sum_over_ranks(seen.step);
    earlier_writers_ = communicator_.sum_over_ranks(seen.ranks);
    for (auto shard = rank; shard < earlier_writers_;
         shard += static_cast<std::uint64_t>(communicator_.ranks())) {
      read_shard(shard_of(step, shard));
    }
    if (step > every) written_.push_back(step - every);
    if (step > 0) written_.push_back(step);
    communicator_.barrier();
    return step;
  }

 private:
  os::Path folder_of(std::uint64_t step) const {
    return folder_ / fmt::format("{}{}", replay_step_prefix, step);
  }

  os::Path shard_of(std::uint64_t step, std::uint64_t rank) const {
    return folder_of(step) / fmt::format("rank-{}", rank);
  }

  void read_shard(const os::Path& path) const {
    std::ifstream file(path, std::ios::binary);
    std::string block(std::max<std::size_t>(block_.size(), 1), '\0');
    std::uint64_t read_bytes = 0;
    while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
      read_bytes += static_cast<std::uint64_t>(file.gcount());
    }
    if (file.is_open() && read_bytes == size_bytes_) return;
    throw could_not_run(fmt::format("cannot resume: {} is missing or cut short", path.string()),
                        "set job.scratch to a folder that all hosts share");
  }

  Communicator& communicator_;
  os::Path folder_;
  std::uint64_t size_bytes_;
  std::size_t kept_;
  std::string block_;
  std::deque<std::uint64_t> written_;
  std::uint64_t earlier_writers_ = 0;
};

using RepeatedCall = std::pair<Call, int>;

// Also opens the connections, so that the first step is like the rest.
std::vector<RepeatedCall> prepare_checked_calls(Communicator& communicator,
                                                const ReplaySpec& spec) {
  std::vector<RepeatedCall> calls;
  std::uint64_t elements = 0;
  for (const ReplayCall& asked : spec.calls) {
    // However small a size is, the step must still pay for the call's latency.
    const Call call =
        make_call_of_at_least(asked.collective, asked.size_bytes, communicator.ranks());
    calls.emplace_back(call, asked.count);
    elements = std::max(elements, call.elements());
  }
  prepare_buffers(communicator, elements);
  for (const auto& [call, count] : calls) {
    communicator.zero_output(call.output_elements());
    communicator.run(call);
    if (const std::uint64_t wrong = count_wrong(communicator, call); wrong != 0) {
      throw could_not_run(fmt::format("{} gave {} wrong elements", name_of(call), wrong),
                          "run `shakedown collectives` on these hosts");
    }
  }
  return calls;
}

}  // namespace

void serve_replay(Communicator& communicator, const ReplaySpec& spec, const os::Path& scratch) {
  os::write_all(STDERR_FILENO, fmt::format("shakedown-rank {} of {} on {}\n", communicator.rank(),
                                           communicator.ranks(), own_host()));
  // By default Linux may end a sleep 50 us late.
  ::prctl(PR_SET_TIMERSLACK, 1UL);
  const std::vector<RepeatedCall> calls = prepare_checked_calls(communicator, spec);
  // A job that resumes keeps one to fall back on.
  ReplayCheckpoints checkpoints{communicator, spec.resume_folder.value_or(scratch.string()),
                                spec.checkpoint_bytes, spec.resume_folder ? 2U : 1U};
  const auto every = static_cast<std::uint64_t>(spec.checkpoint_every);
  const std::uint64_t steps_done = spec.resume_folder ? checkpoints.load_newest(every) : 0;

  const bool prints = communicator.rank() == 0;
  const std::string tokens = spec.tokens_per_step ? fmt::format(",{}", *spec.tokens_per_step) : "";
  if (prints)
    print_line(fmt::format("step,step_time_s,timestamp{}", tokens.empty() ? "" : ",tokens"));
  communicator.barrier();

  // Timestamps follow the steady clock, so that a corrected wall clock is not taken for a stall.
  const double epoch_s = os::wall_clock_s() - os::steady_now().count();
  Seconds start = os::steady_now();
  for (std::uint64_t step = steps_done + 1;; ++step) {
    std::this_thread::sleep_for(start + Seconds{spec.compute_s} - os::steady_now());
    for (const auto& [call, count] : calls) {
      for (int i = 0; i < count; ++i) communicator.run(call);
    }
    const Seconds end = os::steady_now();
    if (prints) {
      print_line(fmt::format("{},{:.9f},{:.6f}{}", step, (end - start).count(),
                             epoch_s + end.count(), tokens));
    }
    start = end;
    if (spec.checkpoint_every > 0 && step % every == 0) {
      checkpoints.write(step);
      start = os::steady_now();
    }
  }
}

}  // namespace shakedown::collective
