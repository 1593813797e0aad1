#include "formats/steps/repeats.h"

#include <algorithm>

namespace shakedown::formats {
namespace {

// Ranks print one step within this time of each other, clock skew included.
constexpr double rank_spread_s = 2;
// No skew between hosts explains a gap like this.
constexpr double restart_gap_s = 30;

std::optional<double> time_of_mention(const Repeats::Mention& mention) {
  return mention.written_s ? mention.written_s : mention.seen_s;
}

}  // namespace

bool Repeats::is_later_than_newest(const Mention& mention, double by_s) const {
  return mention.written_s && newest_ && newest_->written_s &&
         *mention.written_s > *newest_->written_s + by_s;
}

bool Repeats::falls_back(Printer& printer, const Mention& mention) const {
  std::vector<Printed>& steps = printer.steps;
  if (steps.empty() || mention.step > steps.back().step) return false;
  const bool has_clock = mention.written_s && newest_ && newest_->written_s;
  const bool up_to_date = printer.restarts == restarts_;
  const auto same = std::ranges::lower_bound(steps, mention.step, {}, &Printed::step);
  const bool printed = same->step == mention.step;
  if (printed) ++same->times;
  if (has_clock && up_to_date && !is_later_than_newest(mention, 0)) return false;
  if (!printed || mention.after_failure) return true;
  // Progress bars repeat their last step, also long after.
  if (mention.step == steps.back().step) return false;
  if (is_later_than_newest(mention, restart_gap_s)) return true;
  // A rank that lags has also printed the step before.
  if (same != steps.begin()) return same->times > std::prev(same)->times;
  const std::optional<double> now_s = time_of_mention(mention);
  const bool soon = now_s && printer.first_s && *now_s - *printer.first_s < rank_spread_s;
  return steps.size() > 2 && !soon;
}

Repeats::Meaning Repeats::classify(const Mention& mention) {
  const auto [entry, is_new] = printers_.try_emplace(mention.printer);
  Printer& printer = entry->second;
  const bool behind = newest_ && mention.step <= newest_->step;
  if (is_new) {
    // A job may come back on other hosts.
    const bool moved =
        behind && (mention.after_failure || is_later_than_newest(mention, restart_gap_s));
    printer.restarts = restarts_ + (moved ? 1 : 0);
  } else if (falls_back(printer, mention)) {
    printer.restarts = std::max(printer.restarts + 1, restarts_);
    printer.steps.clear();
  }
  if (printer.steps.empty()) printer.first_s = time_of_mention(mention);
  if (printer.steps.empty() || mention.step > printer.steps.back().step) {
    printer.steps.push_back({mention.step});
  }
  if (printer.restarts < restarts_ || (printer.restarts == restarts_ && behind)) {
    return Meaning::echo;
  }
  newest_ = mention;
  if (printer.restarts == restarts_) return Meaning::new_step;
  restarts_ = printer.restarts;
  return Meaning::restart;
}

}  // namespace shakedown::formats
