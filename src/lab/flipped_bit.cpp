// A bad cell of memory. It is put among floats, where it changes results and crashes nothing.

#include <fcntl.h>
#include <re2/re2.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <thread>
#include <utility>

#include "core/text.h"
#include "lab/parts.h"
#include "os/clock.h"
#include "os/files.h"

namespace shakedown::lab {
namespace {

using FloatPage = std::array<float, 1024>;
constexpr auto float_page_bytes = static_cast<off_t>(sizeof(FloatPage));

class BadCell {
 public:
  explicit BadCell(pid_t id) : folder_("/proc/" + std::to_string(id)) {}

  void strike() {
    if (!page_ && next_search_.passed()) search();
    if (!page_) return;
    const std::optional<FloatPage> floats = floats_at(*page_);
    if (!floats) return page_.reset();
    const bool is_untouched = left_wrong_ == floats->front();
    if (is_untouched && !patience_.passed()) return;
    // The second byte of a float is in the middle of its mantissa.
    auto bytes = std::bit_cast<std::array<unsigned char, sizeof(float)>>(floats->front());
    bytes[1] ^= 0x10U;
    if (::pwrite(memory_.get(), &bytes[1], 1, *page_ + 1) == 1) {
      left_wrong_ = std::bit_cast<float>(bytes);
    }
    patience_ = os::Deadline{Seconds{0.15}};
    // Nothing writes there, so the bit has been put right, and the next array is tried.
    if (is_untouched) passed_over_ = std::exchange(page_, std::nullopt).value_or(0);
  }

 private:
  // Pointers, text, counts and random bytes do not pass.
  std::optional<FloatPage> floats_at(off_t address) const {
    FloatPage page{};
    const auto is_ordinary = [](float value) {
      return std::abs(value) > 1e-9F && std::abs(value) < 1e6F;
    };
    const auto is_negative = [](float value) { return value < 0; };
    if (::pread(memory_.get(), page.data(), sizeof page, address) != float_page_bytes ||
        !std::ranges::all_of(page, is_ordinary) || std::ranges::none_of(page, is_negative)) {
      return std::nullopt;
    }
    return page;
  }

  void search() {
    constexpr off_t most_bytes_of_a_mapping = off_t{32} << 20;
    static const RE2 own_memory(R"((\w+)-(\w+) rw-p \w+ \S+ 0 *(?:\[heap\])?)");
    const Seconds start = os::steady_now();
    // Anew each time, since the process may have become another program.
    memory_ = os::Descriptor{::open((folder_ / "mem").c_str(), O_RDWR | O_CLOEXEC)};
    const std::string maps = os::read_file(folder_ / "maps").value_or("");
    for (const std::string_view line : split(maps, '\n')) {
      off_t from = 0;
      off_t to = 0;
      if (!RE2::FullMatch(std::string(line), own_memory, RE2::Hex(&from), RE2::Hex(&to))) continue;
      to = std::min(to, from + most_bytes_of_a_mapping);
      for (off_t address = from; address < to && !page_; address += float_page_bytes) {
        if (address > passed_over_ && floats_at(address)) page_ = address;
      }
    }
    if (!page_) passed_over_ = 0;
    left_wrong_.reset();
    next_search_ = os::Deadline{std::max(Seconds{0.1}, 4 * (os::steady_now() - start))};
  }

  os::Path folder_;
  os::Descriptor memory_;
  std::optional<off_t> page_;
  off_t passed_over_ = 0;
  std::optional<float> left_wrong_;
  os::Deadline patience_{Seconds{0}};
  // Most processes are gone by then.
  os::Deadline next_search_{Seconds{0.05}};
};

}  // namespace

void flip_bits(const std::function<bool()>& goes_on) {
  ::prctl(PR_SET_NAME, "lab-flip-bit");
  constexpr Seconds tick{0.02};
  Demand demand;
  std::map<pid_t, BadCell> cells;
  while (goes_on()) {
    const std::map<pid_t, Seconds> busy = demand.since_last();
    std::erase_if(cells, [&](const auto& entry) { return !busy.contains(entry.first); });
    for (const auto& [id, time] : busy) {
      if (time > tick / 10) cells.try_emplace(id, id).first->second.strike();
    }
    std::this_thread::sleep_for(tick);
  }
}

}  // namespace shakedown::lab
