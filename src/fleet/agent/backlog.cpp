#include "fleet/agent/backlog.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/json.h"
#include "fleet/agent/protocol.h"

namespace shakedown::agent {
namespace {

constexpr std::size_t most_bytes_under_way = 128 << 10;
constexpr std::size_t most_confirmed_bytes = 1 << 20;

std::string line_message(std::uint64_t number, std::uint64_t process, double at_s, bool on_stderr,
                         std::string_view text) {
  return fmt::format(R"({{"event":"line","n":{},"id":{},"at_s":{:.6f},"stderr":{},"text":{}}})"
                     "\n",
                     number, process, at_s, on_stderr, to_text(text));
}

constexpr double steady_bytes_per_s = 100e3;
constexpr double burst_bytes = 1e6;
constexpr double flood_bytes = 16e6;
constexpr double longest_wait_s = 2;
// What a line costs beside its text.
constexpr double line_overhead_bytes = 80;
constexpr std::uint32_t most_alike_per_s = 200;
constexpr std::size_t shape_count = 4096;

// Lines that differ only in words that hold digits have one shape.
std::uint32_t shape_of_line(std::string_view line) {
  constexpr std::uint32_t fnv_prime = 16777619U;
  std::uint32_t shape = 2166136261U;
  std::uint32_t word = 0;
  bool has_digit = false;
  for (const char c : line.substr(0, 80)) {
    const bool is_digit = c >= '0' && c <= '9';
    has_digit = has_digit || is_digit;
    if (is_digit || ((c | 32) >= 'a' && (c | 32) <= 'z')) {
      word = (word ^ static_cast<unsigned char>(c)) * fnv_prime;
      continue;
    }
    shape = ((shape ^ (has_digit ? 1 : word)) * fnv_prime) ^ static_cast<unsigned char>(c);
    word = 0;
    has_digit = false;
  }
  shape = (shape ^ (has_digit ? 1 : word)) * fnv_prime;
  return shape ^ (shape >> 16);
}

}  // namespace

std::string left_out_note(std::uint64_t lines, std::string_view why) {
  return fmt::format("shakedown left out {} lines here, {}", lines, why);
}

void Backlog::add_line(std::uint64_t process, double at_s, bool on_stderr, std::string_view text) {
  last_at_s_ = std::max(at_s, last_at_s_ + least_line_gap_s);
  ++last_number_;
  add({last_number_, process, last_at_s_, 1,
       line_message(last_number_, process, last_at_s_, on_stderr, text)});
}

void Backlog::add_end(std::uint64_t process, double at_s, const Json& status) {
  last_at_s_ = std::max(at_s, last_at_s_);
  const Json message = {{"event", "end"},
                        {"n", ++last_number_},
                        {"id", process},
                        {"at_s", last_at_s_},
                        {"status", status}};
  add({last_number_, process, last_at_s_, 0, to_text(message) + "\n"});
}

void Backlog::add(Entry entry) {
  bytes_ += entry.message.size();
  waiting_.push_back(std::move(entry));
  if (bytes_ > most_bytes_) shed_oldest_lines();
}

// The process that holds the most loses its older half, so a flood costs the others nothing.
void Backlog::shed_oldest_lines() {
  const auto unsent = waiting_.begin() + static_cast<std::ptrdiff_t>(sent_);
  std::map<std::uint64_t, std::size_t> held;
  for (auto entry = unsent; entry != waiting_.end(); ++entry) {
    held[entry->process] += entry->message.size();
  }
  const auto [process, bytes] =
      *std::ranges::max_element(held, {}, [](const auto& pair) { return pair.second; });
  Entry* last = nullptr;
  std::uint64_t lines = 0;
  std::size_t freed = 0;
  for (auto entry = unsent; entry != waiting_.end() && 2 * freed < bytes; ++entry) {
    if (entry->process != process || entry->lines == 0) continue;
    lines += entry->lines;
    freed += std::exchange(entry->message, {}).size();
    last = &*entry;
  }
  if (last == nullptr) return;
  last->lines = lines;
  last->message = line_message(last->number, process, last->at_s, true,
                               left_out_note(lines, "as they could not be delivered in time"));
  bytes_ = bytes_ + last->message.size() - freed;
  std::erase_if(waiting_, [](const Entry& entry) { return entry.message.empty(); });
}

void Backlog::send_to(os::Outbox& outbox) {
  for (; sent_ < waiting_.size() && sent_bytes_ < most_bytes_under_way; ++sent_) {
    outbox.add(waiting_[sent_].message);
    sent_bytes_ += waiting_[sent_].message.size();
  }
}

bool Backlog::confirm(std::uint64_t number) {
  const std::size_t before = sent_;
  for (; sent_ > 0 && waiting_.front().number <= number; --sent_) {
    Entry& entry = waiting_.front();
    bytes_ -= entry.message.size();
    sent_bytes_ -= entry.message.size();
    if (entry.lines > 0) confirmed_bytes_ += entry.message.size();
    (entry.lines > 0 ? confirmed_lines_ : confirmed_ends_).push_back(std::move(entry));
    waiting_.pop_front();
  }
  for (; confirmed_bytes_ > most_confirmed_bytes; confirmed_lines_.pop_front()) {
    confirmed_bytes_ -= confirmed_lines_.front().message.size();
  }
  return sent_ < before;
}

void Backlog::resume_after(std::uint64_t number) {
  for (sent_ = sent_bytes_ = 0; sent_ < waiting_.size() && waiting_[sent_].number <= number;) {
    sent_bytes_ += waiting_[sent_++].message.size();
  }
}

void Backlog::take_back_confirmed() {
  for (std::deque<Entry>* confirmed : {&confirmed_lines_, &confirmed_ends_}) {
    for (Entry& entry : *confirmed) {
      bytes_ += entry.message.size();
      waiting_.push_back(std::move(entry));
    }
  }
  std::ranges::sort(waiting_, {}, &Entry::number);
  forget_confirmed();
  resume_after(0);
}

void Backlog::forget_confirmed() {
  confirmed_ends_.clear();
  confirmed_lines_.clear();
  confirmed_bytes_ = 0;
}

bool FloodGate::admits(std::string_view line, double at_s) {
  excess_ = std::max(excess_ - (at_s - std::exchange(last_at_s_, at_s)) * steady_bytes_per_s, 0.0);
  if (!is_hasty()) waiting_since_s_.reset();
  if (excess_ > flood_bytes) {
    if (counts_.empty() || at_s - counted_since_s_ > 1) {
      counts_.assign(shape_count, 0);
      counted_since_s_ = at_s;
    }
    if (++counts_[shape_of_line(line) % shape_count] > most_alike_per_s) {
      ++left_out_;
      return false;
    }
  }
  // Capped, so that the thinning stops soon after the flood.
  excess_ = std::min(excess_ + static_cast<double>(line.size()) + line_overhead_bytes,
                     flood_bytes + burst_bytes);
  return true;
}

bool FloodGate::is_hasty() const { return excess_ > burst_bytes; }

void FloodGate::note_wait(double at_s) {
  waiting_since_s_ = waiting_since_s_.value_or(at_s);
  if (at_s - *waiting_since_s_ > longest_wait_s) excess_ = flood_bytes + burst_bytes;
}

std::uint64_t FloodGate::take_left_out(double at_s, bool at_end) {
  if (left_out_ == 0 || (!at_end && at_s - told_at_s_ < 1)) return 0;
  told_at_s_ = at_s;
  return std::exchange(left_out_, 0);
}

}  // namespace shakedown::agent
