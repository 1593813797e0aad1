#include "supervise/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/host.h"
#include "core/json.h"
#include "core/text.h"

namespace shakedown::supervise {
namespace {

double read_slow_ratio(const OptionValue& value) {
  const double ratio = value.positive_number();
  if (ratio <= 1) throw value.wrong("is not a number above 1", "give one such as 1.5");
  return ratio;
}

bool read_when_slow(const OptionValue& value) {
  return value.choice({"restart", "warn"}) == "restart";
}

// A recipe may write a list as it is typed after the flag.
std::vector<OptionValue> list_items(const OptionValue& value) {
  if (value.is_flag() || !value.json().is_string()) return value.items();
  return OptionValue("", {value.text()}).items();
}

std::vector<NoSpare> read_no_spare(const OptionValue& value) {
  std::vector<NoSpare> ways;
  for (const OptionValue& item : list_items(value)) {
    const std::optional<NoSpare> way = named<NoSpare>(replace_all(to_lower(item.text()), "_", "-"));
    if (!way) throw item.wrong("is not a choice", "use " + join(names_of(NoSpare{}), ", "));
    ways.push_back(*way);
  }
  return ways;
}

std::vector<int> read_job_sizes(const OptionValue& value) {
  std::vector<int> sizes;
  for (const OptionValue& item : list_items(value)) sizes.push_back(item.count());
  return sizes;
}

void add_reservations(const OptionValue& value, std::map<std::string, std::string>& by_host) {
  const std::string text = value.is_flag() ? value.text() : join(value.texts(), " ");
  for (const std::string_view entry : split_words(text)) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos) {
      throw bad_input({}, in_quotes(entry) + " is not NAME=HOSTS",
                      "write it as in \"cr-1=gpu[01-18] cr-2=gpu[19-20]\"");
    }
    for (const std::string& host : expand_host_list(entry.substr(equals + 1))) {
      by_host[host] = entry.substr(0, equals);
    }
  }
}

SettingList supervisor_settings(Options& o) {
  return {
      {"silence_limit", as_time(o.silence_limit, Seconds{3}),
       "A host that is silent for this long is lost"},
      {"unattended_limit", as_time(o.unattended_limit, Seconds{3}),
       "How long the job goes on without a supervisor"},
      {"start_limit", as_positive_time(o.start_limit),
       "The longest wait for a start's first step, however alive the job seems"},
      {"hang_limit", as_positive_time(o.hang_limit),
       "The same for any later step (default for both: learned)"},
      {"slow_ratio", as_read("RATIO", o.slow_ratio, read_slow_ratio, fmt::to_string(o.slow_ratio)),
       "Steps that take this many times longer may be restarted with no rank named"},
      {"slow_for", as_positive_time(o.slow_for), "How long such a slowdown must last"},
      {"when_slow",
       as_read("WHAT", o.restart_when_slow, read_when_slow,
               o.restart_when_slow ? "restart" : "warn"),
       "restart, to test the hosts at a checkpoint; or warn"},
      {"retries", as_count(o.restarts_without_progress, 0),
       "Stop after this many restarts without progress"},
      {"max_restarts", as_count(o.max_restarts, 0),
       "Stop after this many in all (default: no limit)"},
      {"backoff", as_time(o.backoff), "Wait before the second restart without progress; doubles"},
      {"strikes", as_count(o.strikes),
       "Try a spare for a healthy host that fails first this often"},
      {"no_spare",
       as_read("WAYS", o.without_spare, read_no_spare,
               o.without_spare.empty() ? "" : name_of(o.without_spare.front())),
       "With no spare in the zone, try in order: other-zone, shrink, wait, stop"},
      {"wait_limit", as_positive_time(o.wait_limit),
       "The longest wait for a spare (default: no limit)"},
      {"sizes", as_read("N,N", o.sizes, read_job_sizes),
       "The numbers of hosts that the job can shrink to"},
      {"reservations",
       {"LIST", [&o](const OptionValue& value) { add_reservations(value, o.reservations); }},
       "As in 'cr-1=gpu[01-18] cr-2=gpu19'; spares of the same come first"},
      {"retest_every", as_time(o.retest_every, Seconds{1}), "How often the spares are tested"},
      {"prepare", as_text("COMMAND", o.prepare),
       "Run on a spare before it joins, such as an image pull"},
      {"prepare_limit", as_positive_time(o.prepare_limit), "For that command"},
      {"grace", as_time(o.grace), "From SIGTERM to SIGKILL when the job is stopped on purpose"},
      {"notify", as_text("COMMAND", o.notify),
       "Run for each failure, cordon and warning, and at the end"},
      {"prometheus", as_path("FILE", o.prometheus_file),
       "Keep metrics in this file, for node_exporter"}};
}

}  // namespace

SettingList all_settings(Options& options) {
  SettingList all = settings_of(options.provider);
  std::ranges::move(supervisor_settings(options), std::back_inserter(all));
  std::ranges::move(settings_of(options.checkpoints), std::back_inserter(all));
  return all;
}

Options read_supervise_table(const OptionValue& table) {
  Options options;
  read_table(supervisor_settings(options), table, {"checkpoints", "provider"});
  if (const auto inner = table.find("checkpoints"))
    options.checkpoints = checkpoints::read_checkpoints_table(*inner);
  if (const auto inner = table.find("provider")) options.provider = read_provider_table(*inner);
  return options;
}

}  // namespace shakedown::supervise
