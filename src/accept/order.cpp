#include "accept/order.h"

#include <algorithm>

#include "core/text.h"
#include "job/options.h"
#include "pilot/job_launcher.h"
#include "pilot/placeholders.h"
#include "pilot/tariff.h"
#include "stages/preflight/options.h"

namespace shakedown::acceptance {
namespace {

constexpr Seconds default_soak{4 * 3600};

struct OrderOptions {
  Agreement agreement;
  std::vector<std::string> type_files;
  std::vector<std::string> topology_files;
  Tariff tariff = pilot::assumed_tariff();
  PreflightOptions preflight;
  std::optional<std::string> command;
  std::optional<job::Window> measure;
  int runs = 3;
  pilot::JobRecipe job;
};

job::Window read_measured_window(const OptionValue& value) {
  if (parse_integer(value.text())) return value.integer(1, 1'000'000'000);
  return value.positive_duration();
}

std::string read_job_line(const OptionValue& value) { return pilot::read_command(value); }

SettingList cluster_settings(OrderOptions& o) {
  Agreement& agreed = o.agreement;
  return {{"level", as_name(agreed.terms.level),
           "quick (about 5 minutes), standard (about 30), or soak (that, and then hours of load)"},
          {"instance_type", as_text("TYPE", agreed.instance_type),
           "What you are paying for, such as p5.48xlarge (default: what the hosts say)"},
          {"accelerators", as_count(o.preflight.accelerators, 0, 1024),
           "On each host; 0 for hosts that have none (default: by their type and peers)"},
          {"network", as_rate(agreed.terms.promised),
           "The rate that each host was promised, such as 3200Gbit"},
          {"duration", as_time(agreed.soak, Seconds{1}), "Of the soak (default: 4h)"},
          {"after", as_path("DIR", agreed.after),
           "An acceptance before repairs: measure only the hosts that are new or did not pass"},
          {"types", as_texts("FILE", o.type_files), "Your own figures for GPUs and instance types"},
          {"topology", as_texts("FILE", o.topology_files),
           "The hosts' switches, so that a slow one is named and the ranks are put in order"},
          {"tariff", as_parsed("NAME", o.tariff, pilot::read_tariff),
           "Prices traffic between zones: aws, google, azure or a file (default: aws)"}};
}

SettingList host_gate_settings(OrderOptions& o) {
  SettingList settings = preflight::settings_of(o.preflight);
  std::erase_if(settings, [](const Setting& setting) { return setting.key == "accelerators"; });
  for (Setting& setting : settings) setting.help = "Preflight: " + setting.help;
  return settings;
}

SettingList job_settings(OrderOptions& o) {
  SettingList settings = {
      {"command", as_read("LINE", o.command, read_job_line),
       "Your own job, which then runs on all the hosts as well"},
      {"measure", as_read("N|TIME", o.measure, read_measured_window),
       "Steps or time of each of its runs (default: 30s at --level quick, else 2min)"},
      {"runs", as_count(o.runs, 1, 100), "How often it runs"},
      {"overwrite", as_switch(o.job.overwrite), "Let it save into a folder that exists"}};
  std::ranges::move(job::settings_of(o.job.spec), std::back_inserter(settings));
  return settings;
}

// Also notes what was typed, which a resumed acceptance must repeat.
Json read_settings_as_typed(const SettingList& settings, const Arguments& arguments) {
  read_flags(settings, arguments);
  Json typed = Json::object();
  for (const Option& flag : flags_of(settings)) {
    if (!arguments.has(flag.name)) continue;
    typed[replace_all(flag.name.substr(2), "-", "_")] = join(arguments.all(flag.name), ",");
  }
  return typed;
}

void settle_job(const Arguments& arguments, OrderOptions& o) {
  job::JobSpec& spec = o.job.spec;
  for (const Option& flag : flags_of(job_settings(o))) {
    if (o.command || !arguments.has(flag.name)) continue;
    throw bad_input({flag.name}, "this is for a job, and none was given", "add --command LINE");
  }
  if (!o.command) return;
  if (trim(*o.command).empty()) {
    throw bad_input({"--command"}, "it is empty", "give the line that starts your job");
  }
  spec.work = *o.command;
  const auto launcher = pilot::launcher_in(*o.command);
  if (launcher && !arguments.has("--per")) spec.per = named<job::Per>(launcher->per).value();
  if (spec.directory.empty()) spec.directory = std::filesystem::current_path().string();
  spec.finds_warmup = true;
  spec.measure =
      o.measure.value_or(Seconds{o.agreement.terms.level == stage::Level::quick ? 30 : 120});
  o.job.where = {"--command"};
  o.agreement.has_job = true;
}

// Repairs do not change what was ordered, so a flag that is left out keeps its earlier value.
void keep_terms(const Agreement& earlier, OrderOptions& o) {
  Agreement& agreed = o.agreement;
  if (!agreed.terms.promised) agreed.terms.promised = earlier.terms.promised;
  if (agreed.instance_type) return;
  agreed.instance_type = earlier.instance_type;
  if (!o.preflight.accelerators && earlier.terms.accelerators == 0) o.preflight.accelerators = 0;
}

void settle_terms(const TypeTable& types, OrderOptions& o, std::vector<std::string>& warnings) {
  Agreement& agreed = o.agreement;
  if (agreed.terms.level == stage::Level::soak) {
    agreed.soak = agreed.soak.value_or(default_soak);
  } else if (agreed.soak) {
    throw bad_input({"--duration"}, "only a soak has a duration", "add --level soak");
  }
  if (agreed.terms.promised == Bandwidth{}) {
    throw bad_input({"--network"}, "a rate of 0 promises nothing", "leave it out");
  }
  if (agreed.instance_type) {
    const TypeEntry* type = types.find_type(*agreed.instance_type);
    if (type != nullptr && !o.preflight.accelerators) o.preflight.accelerators = type->accelerators;
    const auto meant = closest(*agreed.instance_type, types.type_names());
    if (type == nullptr && meant) {
      warnings.push_back("the table of types has no " + *agreed.instance_type + "; did you mean " +
                         *meant + "?");
    }
  }
  agreed.terms.accelerators = o.preflight.accelerators;
  types.complete(agreed, "", std::nullopt);
}

}  // namespace

std::vector<Option> order_flags() {
  OrderOptions defaults;
  std::vector<Option> flags;
  for (const auto settings : {cluster_settings, job_settings, host_gate_settings}) {
    std::ranges::move(flags_of(settings(defaults)), std::back_inserter(flags));
  }
  return flags;
}

Order read_order(const Arguments& arguments) {
  OrderOptions o;
  pilot::Recipe recipe;
  recipe.purpose = pilot::Purpose::acceptance;
  recipe.values = {{"accept", read_settings_as_typed(cluster_settings(o), arguments)},
                   {"preflight", read_settings_as_typed(host_gate_settings(o), arguments)},
                   {"job", read_settings_as_typed(job_settings(o), arguments)}};
  recipe.values["accept"]["level"] = name_of(o.agreement.terms.level);
  recipe.values["accept"]["with_job"] = o.command.has_value();
  const TypeTable types{o.type_files};
  std::vector<std::string> warnings;
  std::optional<JudgedCluster> earlier;
  if (o.agreement.after) keep_terms(earlier.emplace(read_earlier(*o.agreement.after)).agreement, o);
  settle_terms(types, o, warnings);
  settle_job(arguments, o);

  read_flags(fleet::settings_of(recipe.cluster), arguments);
  recipe.cluster.topology_files = o.topology_files;
  const Hosts hosts = fleet::hosts_from(arguments);
  recipe.candidate.name = candidate_name;
  recipe.candidate.keeps_order = o.topology_files.empty();
  for (const Host& host : hosts) recipe.candidate.hosts.push_back({host.name, {"--hosts"}});
  recipe.stages.turn_on(gate_stage_name, o.preflight);
  recipe.job = o.job;
  recipe.policy.repetitions = o.runs;
  recipe.cost.tariff = o.tariff;

  fleet::HostPool pool{hosts, "--hosts"};
  if (fleet::is_kubernetes(recipe.cluster))
    pool.sites = fleet::sites_of_nodes(fleet::launcher_of(recipe.cluster));
  Order order{pilot::set_up(recipe, pool), o.agreement, types};
  std::ranges::move(warnings, std::back_inserter(order.setup.plan.warnings));
  order.earlier = std::move(earlier);
  return order;
}

}  // namespace shakedown::acceptance
