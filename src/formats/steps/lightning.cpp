
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.h"
#include "formats/steps/step_format.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// Lightning draws a bar for each epoch, which counts batches.
class LightningSteps {
 public:
  bool operator()(const JobLine& line, Timeline& timeline) {
    static const Regex description(R"(\bEpoch (\d{1,6})(?:/\d+)?:[ :]*$)");
    const std::optional<BarDrawing> bar = bar_in(line);
    std::int64_t epoch = 0;
    const bool is_step = bar && RE2::PartialMatch(bar->before, description, &epoch);
    if (is_step) read_bar(*bar, epoch, line, timeline);
    if (contains(line.text, "`Trainer.fit` stopped: `")) {
      timeline.recognise();
      has_stopped_ = true;
    }
    // Only the epoch's end is known, and the trainer may stop before it or go on after it.
    if (has_stopped_) timeline.log().total_steps.reset();
    return is_step;
  }

 private:
  void start_epoch(const BarDrawing& bar, std::int64_t epoch, const JobLine& line,
                   Timeline& timeline) {
    const bool goes_on = epoch_ && epoch > *epoch_ && !timeline.has_just_failed();
    if (epoch_ && !goes_on) timeline.start_over(line);
    const std::int64_t batches = std::min<std::int64_t>(bar.total.value_or(0), 1'000'000'000);
    steps_before_ = goes_on ? steps_before_ + count_ : epoch * batches;
    running_ = running_ && goes_on;
    epoch_ = epoch;
    count_ = 0;
    clock_.start_next_bar();
  }

  // The rate is the mean of the epoch, so it gives the elapsed time finer than the clock does.
  // Returns that time, and the least time over which a step can be told from it.
  static std::pair<double, double> elapsed_by(const BarDrawing& bar) {
    if (bar.rate > 0) {
      const double elapsed_s = static_cast<double>(bar.count) / *bar.rate;
      const double resolution_s = elapsed_s * 0.01 / *bar.rate;
      if (resolution_s < 0.25 && std::abs(elapsed_s - bar.elapsed_s - 0.5) <= 0.5 + resolution_s) {
        return {elapsed_s, std::min(20 * resolution_s, 1.0)};
      }
    }
    return {bar.elapsed_s, 0};
  }

  void read_bar(const BarDrawing& bar, std::int64_t epoch, const JobLine& line,
                Timeline& timeline) {
    timeline.recognise();
    if (printer_ != printer_of(line) && epoch_ && !timeline.may_have_failed()) return;
    printer_ = printer_of(line);
    // A loop of the user's own may give its validation the same description.
    if (epoch == epoch_ && count_ > 0 && !is_emptied_ && bar.total != batches_) return;
    batches_ = bar.total;
    // Older releases rename the full bar before they empty it.
    if (epoch != epoch_ && count_ > 0 && bar.count == count_ && bar.count == bar.total) return;
    // Newer ones empty it first, and only its next drawing shows whether the job has restarted.
    if (epoch == epoch_ && count_ > 0 && bar.count == 0) {
      is_emptied_ = true;
      return;
    }
    if (std::exchange(is_emptied_, false) || epoch != epoch_ || bar.count < count_)
      start_epoch(bar, epoch, line, timeline);
    const auto [elapsed_s, least_s] =
        line.clock_s ? std::pair(bar.elapsed_s, 0.0) : elapsed_by(bar);
    const double time_s = clock_.time_of(elapsed_s, line);
    timeline.log().total_steps.reset();
    if (bar.count < bar.total) timeline.log().total_steps = steps_before_ + *bar.total;
    if (bar.count == 0 && !running_) last_s_ = time_s;
    if (bar.count > count_) {
      // After a resume the bar jumps from 0 to the checkpoint's batch.
      if (!running_ && bar.count == 1)
        add(0, std::max(last_s_, time_s - elapsed_s - 1), line, timeline);
      if (!running_ || time_s - last_s_ >= least_s) add(bar.count, time_s, line, timeline);
      count_ = bar.count;
    }
    read_losses(bar.postfix, line, timeline);
  }

  void add(std::int64_t count, double time_s, const JobLine& line, Timeline& timeline) {
    timeline.add({.step = steps_before_ + count, .timestamp_s = time_s}, line);
    last_s_ = time_s;
    running_ = true;
  }

  void read_losses(std::string_view postfix, const JobLine& line, Timeline& timeline) {
    for (const std::string_view field : split(postfix, ',')) {
      const std::string_view name = trim(field.substr(0, field.find('=')));
      if (!contains(name, "loss") || contains(name, "val") || contains(name, "scale")) continue;
      const std::string_view value = field.substr(field.find('=') + 1);
      if (!is_not_finite(value.substr(0, value.find('.')))) {
        has_had_loss_ = true;
      } else if (has_had_loss_ || name != "loss") {
        // Release 1 shows "loss=nan" until the first optimizer step.
        timeline.fail_newest_step(line);
      }
    }
  }

  std::optional<std::int64_t> epoch_;
  std::optional<std::int64_t> batches_;
  std::string printer_;
  std::int64_t steps_before_ = 0;
  std::int64_t count_ = 0;
  double last_s_ = 0;
  bool is_emptied_ = false;
  bool running_ = false;
  bool has_had_loss_ = false;
  bool has_stopped_ = false;
  BarClock clock_;
};

}  // namespace

StepFormat lightning_steps() {
  return {"lightning", LightningSteps{},
          "give the Trainer callbacks=[TQDMProgressBar()], since the Rich bar writes nothing to a "
          "file, or print the step CSV"};
}

}  // namespace shakedown::formats
