// A processor's core as a device, for hosts without GPUs. Its speed must not depend on what else
// the machine does, since the lab's hosts share a few cores with each other and with anything else.

#include <re2/re2.h>
#include <sched.h>
#include <sys/resource.h>

#include <array>
#include <cstring>
#include <ctime>
#include <deque>
#include <span>
#include <utility>

#include "core/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "stages/burn/host/device.h"

namespace shakedown::burn {
namespace {

// A product stays in the first cache, and is over long before the scheduler's next turn.
constexpr std::size_t cpu_side = 48;
constexpr int cpu_products_in_a_batch = 12;
constexpr Seconds stay_on_a_core{0.05};

// Each addition waits for the one before it, even across rows. Such a chain takes the same number
// of cycles whatever runs on the core's other hardware thread.
[[gnu::noinline]] void multiply_on_cpu(const float* left, const float* right, float* product) {
  float sum = 0;
  for (std::size_t row = 0; row < cpu_side; ++row) {
    for (std::size_t column = 0; column < cpu_side; ++column) {
      sum *= 0.0F;
      for (std::size_t i = 0; i < cpu_side; ++i) {
        sum += left[row * cpu_side + i] * right[column * cpu_side + i];
      }
      product[row * cpu_side + column] = sum;
    }
  }
}

// Tells time in which this thread was halted from time in which it waited for a core.
struct ThreadTimes {
  Seconds at{0};
  // On a core, or waiting for one. Unknown where the kernel does not count it.
  std::optional<Seconds> runnable;
  long halts = 0;

  Seconds stalled_since(const ThreadTimes& before) const {
    // Without a halt, what is missing went to interrupts or to the hypervisor's other guests.
    if (halts == before.halts || !runnable || !before.runnable) return Seconds{0};
    return std::max(Seconds{0}, at - before.at - (*runnable - *before.runnable));
  }
};

ThreadTimes read_thread_times() {
  ThreadTimes times;
  // If it loses its core midway, the clocks do not belong together.
  for (int tries = 0; tries < 5 && os::steady_now() - times.at > Seconds{300e-6}; ++tries) {
    times.at = os::steady_now();
    timespec on_core{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &on_core);
    const std::string text = os::read_file("/proc/thread-self/schedstat").value_or("");
    if (const auto fields = split_words(text); fields.size() >= 3 && fields[2] != "0") {
      times.runnable =
          std::chrono::seconds{on_core.tv_sec} +
          std::chrono::nanoseconds{on_core.tv_nsec + parse_integer(fields[1]).value_or(0)};
    }
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    times.halts = usage.ru_nvcsw;
  }
  return times;
}

class CpuDevice final : public Device {
 public:
  CpuDevice() { ::sched_getaffinity(0, sizeof allowed_, &allowed_); }

  // A sample of the host's memory, all of which is not ours to take.
  std::uint64_t free_words() override { return 2 * block_words(); }
  std::uint64_t block_words() const override { return std::uint64_t{1} << 17; }
  Region allocate(std::uint64_t words) override {
    return {reinterpret_cast<std::uint64_t>(memory_.emplace_back(words).data()), words};
  }
  Region allocate_on_host(std::uint64_t words) override { return allocate(words); }
  void reach(Device& /*other*/) override {}

  void fill(Region region, const Pattern& pattern) override {
    std::uint64_t place = 0;
    for (Word& word : words_of(region)) word = pattern.at(place++);
  }

  Inspection inspect(Region region, const Pattern& pattern) override {
    Inspection inspection;
    std::uint64_t place = 0;
    for (const Word word : words_of(region)) inspection.add(word, place++, pattern);
    return inspection;
  }

  Seconds copy(Region to, Region from) override {
    const Seconds start = os::steady_now();
    std::ranges::copy(words_of(from), words_of(to).begin());
    return os::steady_now() - start;
  }

  Batch multiply(const Pattern& left, const Pattern& right) override {
    if (move_on_.passed()) move_to_next_core();
    load(matrices_->left, left);
    load(matrices_->right, right);
    Batch batch{.flop = 2.0 * cpu_side * cpu_side * cpu_side * cpu_products_in_a_batch};
    Seconds shortest = Seconds::max();
    for (int i = 0; i < cpu_products_in_a_batch; ++i) {
      const Seconds start = os::steady_now();
      multiply_on_cpu(matrices_->left.data(), matrices_->right.data(), matrices_->product.data());
      shortest = std::min(shortest, os::steady_now() - start);
      batch.digest += scramble(digest_of(matrices_->product), 0);
    }
    // The others were interrupted.
    batch.time = shortest * cpu_products_in_a_batch;
    const ThreadTimes before = std::exchange(times_, read_thread_times());
    batch.stalled = times_.stalled_since(before);
    return batch;
  }

 private:
  using Matrix = std::array<float, cpu_side * cpu_side>;
  // At the same place in a page in every process, since that changes the speed.
  struct alignas(4096) Matrices {
    Matrix left;
    Matrix right;
    Matrix product;
  };

  static std::span<Word> words_of(Region region) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return {reinterpret_cast<Word*>(region.address), region.words};
  }

  static void load(Matrix& matrix, const Pattern& pattern) {
    for (std::size_t place = 0; place < matrix.size() / 2; ++place) {
      const Word word = pattern.at(place);
      std::memcpy(&matrix[2 * place], &word, sizeof word);
    }
  }

  static Word digest_of(const Matrix& matrix) {
    Word digest = 0;
    for (std::size_t place = 0; place < matrix.size() / 2; ++place) {
      Word word = 0;
      std::memcpy(&word, &matrix[2 * place], sizeof word);
      digest += scramble(word, place);
    }
    return digest;
  }

  // Every host then has the same mix of quick and slow cores.
  void move_to_next_core() {
    move_on_ = os::Deadline{stay_on_a_core};
    for (std::size_t tried = 0; tried < CPU_SETSIZE; ++tried) {
      core_ = (core_ + 1) % CPU_SETSIZE;
      if (!CPU_ISSET(core_, &allowed_)) continue;
      cpu_set_t one{};
      CPU_SET(core_, &one);
      const bool moves = std::cmp_not_equal(::sched_getcpu(), core_);
      ::sched_setaffinity(0, sizeof one, &one);
      // The move is a halt too.
      if (moves) ++times_.halts;
      return;
    }
  }

  std::unique_ptr<Matrices> matrices_ = std::make_unique<Matrices>();
  std::deque<std::vector<Word>> memory_;
  cpu_set_t allowed_{};
  std::size_t core_ = static_cast<std::size_t>(std::max(::sched_getcpu(), 0));
  os::Deadline move_on_{stay_on_a_core};
  ThreadTimes times_ = read_thread_times();
};

}  // namespace

Survey survey_cpu() {
  std::string model = "a processor";
  RE2::PartialMatch(os::read_file("/proc/cpuinfo").value_or(""),
                    RE2(R"((?:model name|CPU part)\s*: ([^\n]+))"), &model);
  // Another compiler may round otherwise.
  return {.devices = {{.name = "CPU", .model = model, .kind = model + ", " + __VERSION__}}};
}

std::unique_ptr<Device> open_cpu() { return std::make_unique<CpuDevice>(); }

}  // namespace shakedown::burn
