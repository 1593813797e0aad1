#include "checkpoints/guard.h"

#include <fmt/format.h>

#include "core/calendar.h"

namespace shakedown::checkpoints {
namespace {

// To end the job and write the account.
constexpr Seconds time_to_leave{2};
constexpr Seconds margin_slack{15};
constexpr Seconds blind_margin{1800};

// As far as it is measured.
Seconds time_to_save(const GuardFacts& facts) {
  return facts.step + facts.write.value_or(Seconds{0}) + facts.copy.value_or(Seconds{0});
}

}  // namespace

void DeadlineGuard::expect(const Reclaiming& reclaiming, double now_s) {
  if (reclaiming_ && reclaiming_->at_s == reclaiming.at_s) return;
  reclaiming_ = reclaiming;
  first_left_ = Seconds{std::max(reclaiming.at_s - now_s, 0.0)};
  warned_of_time_ = warned_of_obstacle_ = false;
  notes_.tell(EventKind::deadline,
              fmt::format("{} at {}, in {}", reclaiming.what, format_utc(reclaiming.at_s),
                          format_duration(first_left_)),
              reclaiming);
}

// Twice, since an earlier checkpoint may still be being written or copied.
Seconds DeadlineGuard::margin_for(const GuardFacts& facts) const {
  const Seconds measured = 2 * time_to_save(facts) + std::min(margin_slack, first_left_ / 4);
  const Seconds blind = std::min(first_left_ / 2, blind_margin);
  return margin_.value_or(facts.write && facts.copy ? measured : std::max(measured, blind));
}

void DeadlineGuard::warn_if_at_risk(const GuardFacts& facts, Seconds left) {
  const auto warn = [&](const std::string& why) {
    notes_.warn("the last checkpoint may not be safe in time: " + why, EventKind::deadline_at_risk);
  };
  if (!facts.can_be_asked) {
    warn(
        "the job cannot be asked for one; give --request-file, --request-signal, "
        "--request-command or --exit-signal");
  }
  if (facts.obstacle && !warned_of_obstacle_) warn(*facts.obstacle);
  warned_of_obstacle_ = facts.obstacle.has_value();
  // A copy may first be timed after the request.
  if (asked_ && !warned_of_time_ && !facts.last_is_safe && facts.copy && *facts.copy > left) {
    warned_of_time_ = true;
    warn(fmt::format("a copy has taken {}, and {} are left", format_duration(*facts.copy),
                     format_duration(left)));
  }
  const Seconds allowed = std::min(left, margin_.value_or(left));
  if (!asked_ && !warned_of_time_ && time_to_save(facts) > allowed - time_to_leave) {
    warned_of_time_ = true;
    warn(fmt::format("a step, a write and a copy have taken {}, and there will be {}",
                     format_duration(time_to_save(facts)), format_duration(allowed)));
  }
}

bool DeadlineGuard::update(const GuardFacts& facts) {
  if (!reclaiming_ || stop_) return false;
  const Seconds left{std::max(reclaiming_->at_s - facts.now_s, 0.0)};
  warn_if_at_risk(facts, left);
  closing_ = closing_ || reclaiming_->is_notice || left <= margin_for(facts);
  stop_ = left <= time_to_leave || (asked_ && facts.last_is_safe);
  if (!closing_ || asked_ || stop_ || !facts.listens) return false;
  asked_ = true;
  return true;
}

}  // namespace shakedown::checkpoints
