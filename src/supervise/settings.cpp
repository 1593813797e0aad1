#include "supervise/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/host.h"
#include "core/text.h"

namespace shakedown::supervise {
namespace {

using SettingText = const std::string&;

Seconds time_setting(SettingText text, Seconds least = Seconds{0.001}) {
  const Seconds time = parse_duration(text);
  if (time >= least) return time;
  throw bad_input({}, in_quotes(text) + " is too short", "give at least " + format_duration(least));
}

int count_setting(std::string_view text, int least) {
  const std::optional<std::int64_t> count = parse_integer(trim(text));
  if (count && *count >= least && *count <= 1'000'000) return static_cast<int>(*count);
  throw bad_input({}, in_quotes(text) + " is not a count",
                  fmt::format("give a whole number from {}", least));
}

std::string choice_setting(std::string_view text, const std::vector<std::string>& choices) {
  std::string choice = replace_all(to_lower(trim(text)), "_", "-");
  if (std::ranges::count(choices, choice) > 0) return choice;
  throw bad_input({}, in_quotes(text) + " is not a choice", "use " + join(choices, ", "));
}

void set_slow_ratio(Options& options, SettingText text) {
  options.slow_ratio = parse_finite(trim(text)).value_or(0);
  if (options.slow_ratio > 1) return;
  throw bad_input({}, in_quotes(text) + " is not a number above 1", "give one such as 1.5");
}

void set_without_spare(Options& options, SettingText text) {
  options.without_spare.clear();
  for (const std::string_view way : split(text, ',')) {
    options.without_spare.push_back(choice_setting(way, no_spare::all));
  }
}

void set_sizes(Options& options, SettingText text) {
  options.sizes.clear();
  for (const auto size : split(text, ',')) options.sizes.push_back(count_setting(size, 1));
}

void set_reservations(Options& options, SettingText text) {
  for (const std::string_view entry : split_words(text)) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos) {
      throw bad_input({}, in_quotes(entry) + " is not NAME=HOSTS",
                      "write it as in \"cr-1=gpu[01-18] cr-2=gpu[19-20]\"");
    }
    for (const std::string& host : expand_host_list(entry.substr(equals + 1))) {
      options.reservations[host] = entry.substr(0, equals);
    }
  }
}

std::vector<Setting> detection_settings() {
  return {
      {"silence_limit", "TIME", "A host that is silent for this long is lost (default: 8s)",
       [](Options& o, SettingText text) { o.silence_limit = time_setting(text, Seconds{3}); }},
      {"unattended_limit", "TIME", "How long the job goes on without a supervisor (default: 12h)",
       [](Options& o, SettingText text) { o.unattended_limit = time_setting(text, Seconds{3}); }},
      {"start_limit", "TIME",
       "The longest wait for a start's first step, however alive the job seems",
       [](Options& o, SettingText text) { o.start_limit = time_setting(text); }},
      {"hang_limit", "TIME", "The same for any later step (default for both: learned)",
       [](Options& o, SettingText text) { o.hang_limit = time_setting(text); }},
      {"slow_ratio", "RATIO", "Steps that take this many times longer are slow (default: 1.5)",
       set_slow_ratio},
      {"slow_for", "TIME", "How long a slowdown must last (default: 5min)",
       [](Options& o, SettingText text) { o.slow_for = time_setting(text); }},
      {"when_slow", "WHAT", "restart (default), to test the hosts at a checkpoint; or warn",
       [](Options& o, SettingText text) {
         o.restart_when_slow = choice_setting(text, {"restart", "warn"}) == "restart";
       }}};
}

std::vector<Setting> recovery_settings() {
  return {
      {"retries", "N", "Stop after this many restarts without progress (default: 3)",
       [](Options& o, SettingText text) { o.restarts_without_progress = count_setting(text, 0); }},
      {"max_restarts", "N", "Stop after this many in all (default: no limit)",
       [](Options& o, SettingText text) { o.max_restarts = count_setting(text, 0); }},
      {"backoff", "TIME", "Wait before the second restart without progress; doubles (default: 1s)",
       [](Options& o, SettingText text) { o.backoff = parse_duration(text); }},
      {"strikes", "N", "Try a spare for a healthy host that fails first this often (default: 2)",
       [](Options& o, SettingText text) { o.strikes = count_setting(text, 1); }},
      {"no_spare", "WAYS",
       "With no spare in the zone, try in order: other-zone (default), shrink, wait, stop",
       set_without_spare},
      {"wait_limit", "TIME", "The longest wait for a spare (default: no limit)",
       [](Options& o, SettingText text) { o.wait_limit = time_setting(text); }},
      {"sizes", "N,N", "The numbers of hosts that the job can shrink to", set_sizes},
      {"reservations", "LIST", "As in 'cr-1=gpu[01-18] cr-2=gpu19'; spares of the same come first",
       set_reservations},
      {"retest_every", "TIME", "How often the spares are tested (default: 10min)",
       [](Options& o, SettingText text) { o.retest_every = time_setting(text, Seconds{1}); }},
      {"prepare", "COMMAND", "Run on a spare before it joins, such as an image pull",
       [](Options& o, SettingText text) { o.prepare = text; }},
      {"prepare_limit", "TIME", "For that command (default: 30min)",
       [](Options& o, SettingText text) { o.prepare_limit = time_setting(text); }},
      {"grace", "TIME", "From SIGTERM to SIGKILL when the job is stopped on purpose (default: 5s)",
       [](Options& o, SettingText text) { o.grace = parse_duration(text); }},
      {"notify", "COMMAND", "Run for each failure, cordon and warning, and at the end",
       [](Options& o, SettingText text) { o.notify = text; }},
      {"prometheus", "FILE", "Keep metrics in this file, for node_exporter",
       [](Options& o, SettingText text) { o.prometheus_file = text; }}};
}

}  // namespace

const std::vector<Setting>& all_settings() {
  static const std::vector<Setting> settings = [] {
    std::vector<Setting> all = detection_settings();
    for (Setting& setting : recovery_settings()) all.push_back(std::move(setting));
    return all;
  }();
  return settings;
}

}  // namespace shakedown::supervise
