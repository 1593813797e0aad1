#include "stages/burn/host/load.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "core/distribution.h"
#include "os/clock.h"

namespace shakedown::burn {
namespace {

constexpr int sets_of_operands = 4;
// A device that never repeats itself would otherwise fill the answer.
constexpr std::size_t most_tallies = 32;

// Reads the sensors from another thread, so that they show the device at work.
class SensorWatch {
 public:
  SensorWatch(const Device& device, Watched& watched)
      : watched_(watched), thread_([this, &device] {
          for (int tick = 1; !is_over_; ++tick) {
            std::this_thread::sleep_for(std::chrono::milliseconds{25});
            if (tick % 8 == 1 && !is_over_) add(device.read_sensors());
          }
        }) {}

  ~SensorWatch() {
    is_over_ = true;
    thread_.join();
    watched_.clock_mhz = median_of(clocks_mhz_);
    watched_.power_w = median_of(powers_w_);
  }

 private:
  void add(const Sensors& sensors) {
    if (sensors.clock_mhz) clocks_mhz_.push_back(*sensors.clock_mhz);
    if (sensors.power_w) powers_w_.push_back(*sensors.power_w);
    watched_.hottest_c = std::max(watched_.hottest_c, sensors.temperature_c);
    watched_.link = std::max(watched_.link, sensors.link);
    watched_.full_link = std::max(watched_.full_link, sensors.full_link);
    if (!sensors.throttled_by) return;
    ++watched_.readings;
    if (!sensors.throttled_by->empty()) ++watched_.throttled_readings;
    for (const std::string& reason : *sensors.throttled_by) {
      if (std::ranges::count(watched_.throttled_by, reason) == 0) {
        watched_.throttled_by.push_back(reason);
      }
    }
  }

  Watched& watched_;
  std::vector<double> clocks_mhz_;
  std::vector<double> powers_w_;
  std::atomic<bool> is_over_ = false;
  std::thread thread_;
};

// A device whose checks saw nothing would pass whatever it computed.
void require_working_checks(Device& device) {
  const Region region = device.allocate(1000);
  const Pattern written = Pattern::of_numbers(1);
  const Pattern other{.seed = 2};
  device.fill(region, written);
  for (const Pattern& pattern : {written, other}) {
    Inspection right;
    for (std::uint64_t i = 0; i < region.words; ++i) right.add(written.at(i), i, pattern);
    if (device.inspect(region, pattern) != right) {
      throw DeviceError("it gives the wrong checksum for a known pattern");
    }
  }
}

void add_to_tally(std::vector<Tally>& tallies, int operands, Word digest) {
  const std::string text = fmt::format("{:016x}", digest);
  const auto same = std::ranges::find_if(tallies, [&](const Tally& tally) {
    return tally.operands == operands && tally.digest == text;
  });
  if (same != tallies.end()) {
    ++same->batches;
  } else if (tallies.size() < most_tallies) {
    tallies.push_back({operands, text, 1});
  }
}

void multiply_under_watch(Device& device, const Order& order, Burnt& burnt) {
  int batches = 0;
  const auto next_batch = [&] {
    const int operands = batches++ % sets_of_operands;
    const Word seed = scramble(order.seed, static_cast<Word>(operands));
    const Batch batch = device.multiply(Pattern::of_numbers(seed), Pattern::of_numbers(~seed));
    add_to_tally(burnt.results, operands, batch.digest);
    if (order.busy_share < 1) std::this_thread::sleep_for(batch.time * (1 / order.busy_share - 1));
    return batch;
  };
  // The first also loads the library's kernels.
  while (batches < sets_of_operands) next_batch();
  const SensorWatch watch{device, burnt.watched};
  const Seconds window = order.products_time / (samples_in_a_round + 1);
  // The first window only warms the device up.
  for (std::size_t sample = 0; sample <= samples_in_a_round; ++sample) {
    const Seconds start = os::steady_now();
    Batch sum;
    do {
      const Batch batch = next_batch();
      sum.flop += batch.flop;
      sum.time += batch.time;
      if (order.busy_share >= 1) sum.stalled += batch.stalled;
    } while (os::steady_now() - start < window);
    const double working_share = 1 - sum.stalled / (os::steady_now() - start);
    if (sample > 0) burnt.tflops.push_back(sum.flop / sum.time.count() * working_share / 1e12);
  }
}

double gb_per_s_of(Region region, Seconds time) {
  return static_cast<double>(region.bytes()) / time.count() / 1e9;
}

void test_device_memory(Device& device, const Order& order, Burnt& burnt) {
  const auto room =
      static_cast<std::uint64_t>(static_cast<double>(device.free_words()) * order.memory_share);
  std::vector<Region> blocks(std::max<std::uint64_t>(2, room / device.block_words()));
  for (Region& block : blocks) block = device.allocate(device.block_words());
  for (std::size_t sample = 0; sample < samples_in_a_round; ++sample) {
    // Each byte is read and written.
    burnt.memory_gb_per_s.push_back(2 * gb_per_s_of(blocks[0], device.copy(blocks[1], blocks[0])));
  }
  const os::Deadline deadline{order.memory_time};
  Word seed = order.seed;
  do {
    // Every bit holds both values. All is written before any is read, so no cache answers.
    for (const Word flip : {Word{0}, ~Word{0}}) {
      const auto pattern = [&](std::size_t i) {
        return Pattern{.seed = scramble(seed, i), .flip = flip};
      };
      for (std::size_t i = 0; i < blocks.size(); ++i) device.fill(blocks[i], pattern(i));
      for (std::size_t i = 0; i < blocks.size(); ++i) {
        burnt.wrong_words += device.inspect(blocks[i], pattern(i)).wrong_words;
      }
    }
    burnt.memory_tested = Bytes{blocks.size() * blocks[0].bytes()};
    ++seed;
  } while (!deadline.passed());
}

}  // namespace

void burn_device(Device& device, const Order& order, Burnt& burnt) {
  burnt.watched.before = device.count_errors();
  try {
    require_working_checks(device);
    multiply_under_watch(device, order, burnt);
    // While it is hot, when weak cells fail.
    test_device_memory(device, order, burnt);
  } catch (const Error&) {
    burnt.watched.after = device.count_errors();
    throw;
  }
  burnt.watched.after = device.count_errors();
}

void time_copies(const std::map<int, std::unique_ptr<Device>>& devices, std::vector<Copy>& copies) {
  std::map<int, Region> blocks;
  Word seed = 0;
  std::uint64_t words = UINT64_MAX;
  for (const auto& [index, device] : devices) words = std::min(words, device->block_words());
  for (const auto& [index, device] : devices) {
    const Region block = blocks[index] = device->allocate(words);
    const Region on_host = device->allocate_on_host(words);
    const Pattern pattern{.seed = ++seed};
    Copy copy{.from = index, .to = index};
    device->fill(block, pattern);
    for (std::size_t sample = 0; sample < samples_in_a_round; ++sample) {
      const Seconds outward = device->copy(on_host, block);
      device->fill(block, {});
      copy.gb_per_s.push_back(gb_per_s_of(block, std::max(outward, device->copy(block, on_host))));
      copy.link = std::max(copy.link, device->read_sensors().link);
    }
    copy.wrong_words = device->inspect(block, pattern).wrong_words;
    copies.push_back(copy);
  }
  for (const auto& [from, source] : devices) {
    for (const auto& [to, target] : devices) {
      if (from != to) source->reach(*target);
    }
  }
  for (const auto& [from, source] : devices) {
    const Pattern pattern{.seed = ++seed};
    source->fill(blocks[from], pattern);
    for (const auto& [to, target] : devices) {
      if (from == to) continue;
      Copy copy{.from = from, .to = to};
      for (std::size_t sample = 0; sample < samples_in_a_round; ++sample) {
        copy.gb_per_s.push_back(gb_per_s_of(blocks[to], source->copy(blocks[to], blocks[from])));
      }
      copy.wrong_words = target->inspect(blocks[to], pattern).wrong_words;
      copies.push_back(copy);
    }
  }
}

}  // namespace shakedown::burn
