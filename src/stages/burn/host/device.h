#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "stages/burn/protocol.h"

// All that the burn needs of a GPU or a CPU.
namespace shakedown::burn {

using Word = std::uint64_t;

struct Region {
  std::uint64_t address = 0;
  std::uint64_t words = 0;

  std::uint64_t bytes() const { return words * sizeof(Word); }
};

// kernels.ptx computes the same as this function, Pattern::at and Inspection::add.
constexpr Word scramble(Word word, std::uint64_t place) {
  word += place * 0x9E3779B97F4A7C15;
  word = (word ^ (word >> 32)) * 0xBF58476D1CE4E5B9;
  word = (word ^ (word >> 29)) * 0x94D049BB133111EB;
  return word ^ (word >> 32);
}

// Random words that depend on their place, so that a wrong address shows too.
struct Pattern {
  Word seed = 0;
  Word keep = ~Word{0};
  Word flip = 0;

  constexpr Word at(std::uint64_t place) const { return (scramble(seed, place) & keep) ^ flip; }
  // Of either sign and a size from 1/8 to 2, whether they are read as BF16, FP16 or FP32.
  static constexpr Pattern of_numbers(Word seed) {
    return {seed, 0x81FF81FF81FF81FF, 0x3E003E003E003E00};
  }
};

struct Inspection {
  Word digest = 0;
  std::uint64_t wrong_words = 0;

  constexpr void add(Word word, std::uint64_t place, const Pattern& pattern) {
    digest += scramble(word, place);
    wrong_words += word == pattern.at(place) ? 0 : 1;
  }
  bool operator==(const Inspection&) const = default;
};

// A fixed number of products of the same operands.
struct Batch {
  // Of every bit of every product.
  Word digest = 0;
  double flop = 0;
  Seconds time{0};
  // Since the batch before, the device stood still for this long.
  Seconds stalled{0};
};

struct Sensors {
  std::optional<double> clock_mhz;
  std::optional<double> power_w;
  std::optional<double> temperature_c;
  // Leaves out the power cap, which holds every GPU down under such a load.
  std::optional<std::vector<std::string>> throttled_by;
  std::optional<PcieLink> link;
  std::optional<PcieLink> full_link;
};

// An error that the hardware may have caused.
struct DeviceError : Error {
  explicit DeviceError(const std::string& cause) : Error(could_not_run(cause, "")) {}
};

// Each call returns once the device has done it. Memory is held until the process ends.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::uint64_t free_words() = 0;
  // The size of a region for copies and patterns. Like devices have the same.
  virtual std::uint64_t block_words() const = 0;
  virtual Region allocate(std::uint64_t words) = 0;
  virtual Region allocate_on_host(std::uint64_t words) = 0;
  // Opens the direct way to another device of this class, where there is one.
  virtual void reach(Device& other) = 0;

  virtual void fill(Region region, const Pattern& pattern) = 0;
  virtual Inspection inspect(Region region, const Pattern& pattern) = 0;
  // How long one copy takes.
  virtual Seconds copy(Region to, Region from) = 0;
  // Multiplies two square matrices of these numbers.
  virtual Batch multiply(const Pattern& left, const Pattern& right) = 0;

  // Another thread may call these two at any time.
  virtual Sensors read_sensors() const { return {}; }
  virtual ErrorCounts count_errors() const { return {}; }
};

// Neither survey puts any load on a device.
Survey survey_cpu();
Survey survey_gpus();
std::unique_ptr<Device> open_cpu();
std::unique_ptr<Device> open_gpu(int index, const std::string& library);

}  // namespace shakedown::burn
