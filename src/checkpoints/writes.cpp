#include "checkpoints/writes.h"

#include <fmt/format.h>

#include "checkpoints/host/names.h"
#include "checkpoints/host/order.h"
#include "core/distribution.h"
#include "models/checkpoint.h"

namespace shakedown::checkpoints {
namespace {

// Steps may have been on their way to us when the checkpoint began.
constexpr Seconds lateness_of_steps{0.3};
constexpr int steps_that_show_progress = 2;

constexpr std::size_t most_write_times = 20;
constexpr int fewest_failures_for_a_rate = 3;
// Llama 3's, on hosts of eight GPUs.
constexpr double assumed_failures_per_host_day = 3.8e-3;

}  // namespace

void WriteTracker::start_over(const CheckpointList& list, Seconds now) {
  known_.clear();
  for (const Checkpoint& each : list) known_[each.name] = each;
  flights_.clear();
  last_look_ = now;
  last_step_.reset();
}

WriteTracker::Flight WriteTracker::flight_of(const std::string& name, const CheckpointList& list,
                                             Seconds now) const {
  if (flights_.contains(name)) return flights_.at(name);
  // One that has vanished was renamed to this.
  for (const auto& [other, flight] : flights_) {
    if (std::ranges::count(list, other, &Checkpoint::name) == 0) return flight;
  }
  return {.earliest_start = last_look_, .first_seen = now, .last_seen = now};
}

Write WriteTracker::land(const Flight& flight, const Checkpoint& checkpoint, Seconds now) {
  // The files' times are finer than our looks, but may be those of an earlier writing.
  const Seconds took =
      std::clamp(Seconds{checkpoint.changed_s - checkpoint.began_s},
                 flight.last_seen - flight.first_seen, now - flight.earliest_start);
  longest_pause_ = std::max(longest_pause_.value_or(took), took);
  const bool went_on = flight.steps >= steps_that_show_progress;
  const Seconds pause = std::max(flight.longest_gap, now - last_step_.value_or(now) - step_time_);
  return {checkpoint, flight.first_seen, took, went_on ? std::min(pause, took) : took};
}

std::vector<Write> WriteTracker::see(const CheckpointList& list, Seconds now) {
  std::vector<Write> ended;
  std::map<std::string, Flight> flights;
  std::map<std::string, Checkpoint> known;
  for (const Checkpoint& each : list) {
    known[each.name] = each;
    const auto before = known_.find(each.name);
    const bool changed = before == known_.end() || !is_same(before->second, each);
    if (!changed && !flights_.contains(each.name)) continue;
    Flight flight = flight_of(each.name, list, now);
    if (changed) {
      flight.last_change = now;
      flight.steps_since_change = 0;
    }
    if (!each.finished()) {
      flight.last_seen = now;
      flight.known_unfinished = each.state == CheckpointState::unfinished;
      flights[each.name] = flight;
    } else if (before == known_.end() || !before->second.finished() ||
               before->second.began_s != each.began_s || !step_in_name(each.name)) {
      ended.push_back(land(flight, each, now));
    }
  }
  known_ = std::move(known);
  flights_ = std::move(flights);
  last_look_ = now;
  return ended;
}

void WriteTracker::see_step(Seconds now, Seconds step_time) {
  const Seconds gap = std::max(now - last_step_.value_or(now) - step_time, Seconds{0});
  last_step_ = now;
  step_time_ = step_time;
  for (auto& [name, flight] : flights_) {
    if (now - flight.first_seen < lateness_of_steps) continue;
    ++flight.steps;
    if (!seems_over(flight)) flight.longest_gap = std::max(flight.longest_gap, gap);
    if (now - flight.last_change >= lateness_of_steps) ++flight.steps_since_change;
    if (seems_over(flight)) {
      longest_pause_ = std::max(longest_pause_.value_or(Seconds{0}), flight.longest_gap);
    }
  }
}

// Of an unknown layout, only the job's going on tells.
bool WriteTracker::seems_over(const Flight& flight) {
  return !flight.known_unfinished && flight.steps_since_change >= steps_that_show_progress;
}

bool WriteTracker::has_stalled(const Flight& flight, Seconds now) const {
  const Seconds least{flight.known_unfinished ? 60 : 15};
  const Seconds learned = longest_pause_ ? std::max(3 * *longest_pause_, least) : Seconds{300};
  return now - flight.last_change > stall_limit_.value_or(learned);
}

CheckpointList WriteTracker::unfinished(bool outlived) const {
  CheckpointList list;
  for (const auto& [name, flight] : flights_) {
    if (!outlived || flight.steps_since_change >= steps_that_show_progress) {
      list.push_back(known_.at(name));
    }
  }
  return list;
}

bool WriteTracker::excuses_silence(Seconds now) const {
  return std::ranges::any_of(flights_, [&](const auto& each) {
    return each.second.steps_since_change < steps_that_show_progress &&
           !has_stalled(each.second, now);
  });
}

bool WriteTracker::in_flight(Seconds now) const {
  return std::ranges::any_of(flights_, [&](const auto& each) {
    return !seems_over(each.second) && !has_stalled(each.second, now);
  });
}

void WriteTimes::add(Seconds write, Seconds stall) {
  write_s.push_back(write.count());
  stall_s.push_back(stall.count());
  for (std::vector<double>* times : {&write_s, &stall_s}) {
    if (times->size() > most_write_times) times->erase(times->begin());
  }
}

std::optional<Seconds> WriteTimes::longest() const {
  if (write_s.empty()) return std::nullopt;
  return Seconds{std::ranges::max(write_s)};
}

std::optional<IntervalAdvice> advise_interval(const WriteTimes& times, const JobProgress& job,
                                              std::optional<Seconds> given_mtbf,
                                              std::size_t hosts) {
  const std::optional<Distribution> write = distribution_of(times.write_s);
  const std::optional<Distribution> stall = distribution_of(times.stall_s);
  if (!write || !stall) return std::nullopt;
  IntervalAdvice advice{.write = Seconds{write->median}, .stall = Seconds{stall->median}};
  if (job.failures >= fewest_failures_for_a_rate && job.run_time > Seconds{0}) {
    advice.mtbf = job.run_time / job.failures;
    advice.mtbf_source = MtbfSource::measured;
  } else {
    const double host_count = std::max(static_cast<double>(hosts), 1.0);
    const Seconds assumed{models::day_s / assumed_failures_per_host_day / host_count};
    advice.mtbf = given_mtbf.value_or(assumed);
    advice.mtbf_source = given_mtbf ? MtbfSource::given : MtbfSource::assumed;
  }
  // A stall too short to see still costs something.
  const models::Recovery recovery{
      .write = Seconds{write->median},
      .stall = Seconds{std::max({stall->median, write->median / 100, 0.01})},
      .mtbf = {advice.mtbf}};
  advice.young_interval = recovery.young_interval();
  advice.interval = recovery.interval();
  return advice;
}

std::string describe(const IntervalAdvice& advice) {
  return fmt::format(
      "a stall of {} (measured) and a failure every {} ({}) call for a checkpoint "
      "every {}",
      format_duration(advice.stall), format_duration(advice.mtbf), name_of(advice.mtbf_source),
      format_duration(advice.interval));
}

}  // namespace shakedown::checkpoints
