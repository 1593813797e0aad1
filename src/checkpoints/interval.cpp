#include "checkpoints/interval.h"

#include <fmt/format.h>

#include "core/distribution.h"
#include "models/checkpoint.h"

namespace shakedown::checkpoints {
namespace {

constexpr std::size_t most_write_times = 20;
constexpr int fewest_failures_for_a_rate = 3;
// Llama 3's, on hosts of eight GPUs.
constexpr double assumed_failures_per_host_day = 3.8e-3;

}  // namespace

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
