
#include <algorithm>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// The Trainer prints no step time, so the times come from its progress bar. That bar has no
// description, and by default no line gives its total.
class HuggingfaceSteps {
 public:
  bool operator()(const JobLine& line, Timeline& timeline) {
    const std::string_view text = line.text;
    if (contains(text, " = ")) read_start_up(line, timeline);
    if (contains(text, "Continuing training from") || contains(text, "Resuming training from")) {
      read_resume(line, timeline);
    }
    if (contains(text, "\"log_history\"")) timeline.recognise();
    const std::optional<BarDrawing> bar = bar_in(line);
    const bool is_step = bar && is_training_bar(*bar, line, timeline);
    if (is_step) read_bar(*bar, line, timeline);
    if (contains(text, "{'loss':") || contains(text, "'train_runtime':"))
      read_summary(line, timeline);
    // The Trainer follows its full bar with a summary. A job that we start may be a plain loop.
    timeline.set_misled(!is_confirmed_ && !is_timed_by_arrival_ && count_ == total_);
    return is_step;
  }

 private:
  void read_start_up(const JobLine& line, Timeline& timeline) {
    const std::string value =
        replace_all(trim(line.text.substr(line.text.rfind('=') + 1)), ",", "");
    if (contains(line.text, "Total train batch size")) {
      timeline.set_count(setting::global_batch, value);
    }
    if (contains(line.text, "Gradient Accumulation steps")) {
      timeline.set_count(setting::gradient_accumulation, value);
    }
    if (!contains(line.text, "Total optimization steps")) return;
    if (!is_confirmed_) change_bar(timeline);
    timeline.recognise();
    total_ = count_in(value);
    is_declared_ = is_confirmed_ = true;
    // Every node prints this line, but all at about the same time.
    const std::optional<double> now_s = line.clock_s ? line.clock_s : find_timestamp(line.text);
    const bool much_later = now_s && started_s_ && *now_s > *started_s_ + 30;
    if (running_ && (much_later || timeline.may_have_failed())) start_over(line, timeline);
    if (!running_) started_s_ = now_s;
  }

  void read_resume(const JobLine& line, Timeline& timeline) {
    const auto step = count_in(value_after(line.text, "global step"));
    if (!step) return;
    if (running_ && step != resumed_at_) start_over(line, timeline);
    if (!running_) resumed_at_ = step;
  }

  void read_summary(const JobLine& line, Timeline& timeline) {
    timeline.recognise();
    // The loss is printed under the open bar, which shows that the one before was not the
    // Trainer's.
    if (!is_confirmed_ && next_total_ && contains(line.text, "{'loss':")) {
      total_ = next_total_;
      change_bar(timeline);
    }
    is_confirmed_ = total_.has_value();
  }

  void start_bar() {
    clock_.start_next_bar();
    count_ = 0;
    elapsed_s_ = 0;
    resumed_at_.reset();
    next_total_.reset();
    running_ = false;
  }

  void start_over(const JobLine& line, Timeline& timeline) {
    timeline.start_over(line);
    start_bar();
  }

  void change_bar(Timeline& timeline) {
    timeline.forget_steps();
    steps_before_ = 0;
    start_bar();
  }

  bool is_training_bar(const BarDrawing& bar, const JobLine& line, Timeline& timeline) {
    static const Regex description(R"([A-Za-z)\d]:$)");
    const std::string_view before = trim(split_rank_label(bar.before).text);
    if (!bar.total || description.is_in(before)) return false;
    if (!total_) total_ = bar.total;
    if (bar.total == total_) return true;
    if (is_confirmed_ || count_ * 10 < *total_ * 9) return false;
    // Of two bars in a row, the shorter prepares the data or evaluates.
    next_total_ = bar.count < bar.total ? bar.total : std::nullopt;
    const double expected_s = bar.elapsed_s * static_cast<double>(*bar.total) /
                              static_cast<double>(std::max<std::int64_t>(1, bar.count));
    if (elapsed_s_ > 0 && (bar.count < 3 || expected_s <= elapsed_s_ + 1)) return false;
    if (steps_before_ > 0 || (line.clock_s && elapsed_s_ == 0 && !next_total_)) return false;
    total_ = bar.total;
    change_bar(timeline);
    return true;
  }

  // The same bar is drawn from 0 again, which another node may also do.
  void read_new_bar(const JobLine& line, Timeline& timeline) {
    if (count_ < total_) {
      const bool is_same_process = !is_declared_ && printer_of(line) == printer_ && elapsed_s_ > 1;
      if (is_same_process || timeline.may_have_failed()) start_over(line, timeline);
    } else if (!is_confirmed_ && printer_of(line) == printer_) {
      // A loop of the user's own, with a bar for each epoch.
      steps_before_ += count_;
      start_bar();
      running_ = true;
    }
  }

  void read_bar(const BarDrawing& bar, const JobLine& line, Timeline& timeline) {
    if (bar.count == 0 && running_ && count_ > 0) read_new_bar(line, timeline);
    if (!running_) printer_ = printer_of(line);
    if (bar.count < count_ || bar.elapsed_s < elapsed_s_) return;
    const double time_s = clock_.time_of(bar.elapsed_s, line);
    elapsed_s_ = bar.elapsed_s;
    is_timed_by_arrival_ = line.clock_s.has_value();
    timeline.log().total_steps = steps_before_ + total_.value_or(0);
    if (bar.count == 0) zero_s_ = time_s;
    if (bar.count == count_) return;
    // After a resume the bar jumps from 0 to the checkpoint's step.
    const bool starts_at_zero = is_declared_ ? !resumed_at_ : bar.count == 1;
    if (!running_ && starts_at_zero)
      add(0, zero_s_.value_or(time_s - bar.elapsed_s), line, timeline);
    add(bar.count, time_s, line, timeline);
    zero_s_.reset();
    count_ = bar.count;
    running_ = true;
  }

  void add(std::int64_t count, double time_s, const JobLine& line, Timeline& timeline) const {
    timeline.add({.step = steps_before_ + count, .timestamp_s = time_s}, line);
  }

  std::optional<std::int64_t> total_;
  // A line has given the total; or that, or the Trainer's loss, shows the bar to be the Trainer's.
  bool is_declared_ = false;
  bool is_confirmed_ = false;
  // Of an open bar that may yet turn out to be the Trainer's.
  std::optional<std::int64_t> next_total_;
  std::optional<std::int64_t> resumed_at_;
  std::optional<double> started_s_;
  std::optional<double> zero_s_;
  std::string printer_;
  bool is_timed_by_arrival_ = false;
  bool running_ = false;
  std::int64_t steps_before_ = 0;
  std::int64_t count_ = 0;
  double elapsed_s_ = 0;
  BarClock clock_;
};

}  // namespace

StepFormat huggingface_steps() {
  return {"huggingface", HuggingfaceSteps{},
          "add the callback in examples/huggingface to the Trainer, or keep its progress bar "
          "(--disable_tqdm false, from standard error) with TQDM_MININTERVAL=0"};
}

}  // namespace shakedown::formats
