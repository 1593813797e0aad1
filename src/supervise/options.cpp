#include "supervise/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "supervise/providers/provider.h"

namespace shakedown::supervise {
namespace {

std::optional<ProviderKind> read_provider_kind(const OptionValue& value) {
  return named<ProviderKind>(value.choice(names_of(ProviderKind{})));
}

std::vector<std::string> read_provider_command(const OptionValue& value) {
  std::vector<std::string> words =
      value.json().is_array() ? value.texts() : value.parsed(shell_words);
  if (words.empty()) throw value.wrong("is empty", "give a program and its arguments");
  for (const std::string& word : words) {
    if (word != "&&" && word != "||" && word != "|" && word != ";" && word != ">") continue;
    throw value.wrong("has " + word + " in it, but no shell runs it",
                      R"(write ["sh", "-c", "..."], with "$SHAKEDOWN_HOST" for the host)");
  }
  check_provider_command(words);
  return words;
}

SettingList provider_settings(ProviderOptions& o) {
  const auto key = [](const char* name, Binding binding, const char* help) {
    return Setting{name, std::move(binding), help, Scope::recipe_only};
  };
  return {{"kind", as_read("KIND", o.kind, read_provider_kind),
           "Who cordons and replaces hosts: slurm, ec2, kubernetes, lab or none", Scope::both,
           "--provider"},
          {"cordon_nodes", as_switch(o.cordon_nodes),
           "Kubernetes: cordon a bad node for everybody, instead of only avoiding it"},
          key("terminate", as_read("COMMAND", o.terminate, read_provider_command),
              "Your own command to end a host"),
          key("cordon", as_read("COMMAND", o.cordon, read_provider_command),
              "Your own command to keep work off a host"),
          key("replace", as_read("COMMAND", o.replace, read_provider_command),
              "Your own command to get a new host"),
          key("region", as_text("NAME", o.region), "EC2: the region, if not that of aws"),
          key("profile", as_text("NAME", o.profile), "EC2: the profile, if not that of aws"),
          key("launch_template", as_text("NAME", o.launch_template),
              "EC2: the name or id from which replacements are launched"),
          key("terminate_replaced", as_switch(o.terminate_replaced),
              "Terminate a cordoned host before its replacement is ordered"),
          key("limit", as_positive_time(o.limit), "For one action")};
}

ProviderOptions read_provider_table(const OptionValue& table) {
  ProviderOptions options;
  read_table(provider_settings(options), table);
  for (const char* key : {"region", "profile", "launch_template"}) {
    const std::optional<OptionValue> value = table.find(key);
    if (value && options.kind != ProviderKind::ec2)
      throw value->wrong("is only for EC2", R"(add kind = "ec2")");
  }
  return options;
}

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
  SettingList all = provider_settings(options.provider);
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
