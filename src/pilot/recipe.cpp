#include "pilot/recipe.h"

#include "formats/capacity.h"
#include "formats/nccl/transport.h"
#include "options/setting.h"
#include "pilot/placeholders.h"
#include "pilot/tariff.h"
#include "records/recipe_secrets.h"
#include "stages/all/table.h"
#include "text/text_source.h"
#include "verdict/policy.h"

namespace shakedown::pilot {
namespace {

std::string read_peer_address(const OptionValue& value) {
  if (value.text().find_first_not_of("0123456789abcdef.:*") == std::string::npos)
    return value.text();
  throw value.wrong("is no IP address", "write it like 10.0.3.7, or 10.0.3.* for several");
}

traffic::PeerRule read_peer_rule(const OptionValue& item) {
  traffic::PeerRule rule;
  read_table({{"address", as_read("IP", rule.address, read_peer_address),
               "Of a peer outside the job; * stands for several"},
              {"port", as_count(rule.port, 1, 32767), "Or its port"},
              {"zone", as_text("NAME", rule.zone), "Its zone"},
              {"purpose", as_text("NAME", rule.purpose), "What the bill calls this traffic"}},
             item);
  if (!rule.address && !rule.port) throw item.wrong("names no peer", "give address or port");
  return rule;
}

void read_cost_table(const OptionValue& table, CostRecipe& cost) {
  const auto read_named_tariff = [](const OptionValue& value) {
    return read_tariff(is_shipped_tariff(value.text()) ? value.text() : value.path().string());
  };
  const auto add_peers = [&](const OptionValue& list) {
    for (const OptionValue& item : list.items()) cost.peers.push_back(read_peer_rule(item));
  };
  read_table({{"tariff", as_read("NAME", cost.tariff, read_named_tariff, "aws"),
               "aws, google, azure, or a tariff file"},
              {"peers", {"", add_peers}, "A list of tables that tell of peers outside the job"}},
             table);
}

Decision read_decision_table(const OptionValue& table) {
  const auto read_goodput = [](const OptionValue& value) {
    if (value.positive_number() > 1) throw value.wrong("is above 1", "write it like 0.9");
    return value.positive_number();
  };
  const auto read_move = [](const OptionValue& value) { return value.duration().count(); };
  const auto read_offers = [](const OptionValue& value) {
    return formats::read_capacity_file(value.path(), true).offers;
  };
  Decision decision;
  read_table(
      {{"hosts_per_zone", as_read("N,N", decision.hosts_per_zone, read_hosts_per_zone),
        "The hosts that you can have now"},
       {"tokens", as_read("N", decision.tokens, &OptionValue::positive_number),
        "The work of the real run"},
       {"host_hour_usd", as_read("X", decision.host_hour_usd, &OptionValue::positive_number),
        "The price of those hosts"},
       {"goodput", as_read("X", decision.goodput, read_goodput, "0.9"),
        "The share of time that makes progress"},
       {"move", as_read("TIME", decision.move_s, read_move, "1h"), "The time to set up in a block"},
       {"offers", as_read("FILE", decision.offers, read_offers),
        "A saved reply of describe-capacity-block-offerings"},
       {"instance_type", as_text("NAME", decision.instance_type),
        "Of the baseline's hosts, where neither preflight nor a topology shows it"}},
      table);
  return decision;
}

void read_transport_table(const OptionValue& table, Recipe& recipe) {
  job::TransportGate& gate = recipe.job.spec.transport;
  TransportRecipe& transport = recipe.transport;
  read_table(
      {{"expect", as_choice(gate.expect, formats::expectable_transports()),
        "The transport of each placement that does not declare TCP; without it, the hosts must "
        "agree"},
       {"gate", as_switch(gate.stops), "Stop the pilot at a fault"},
       {"zone_try", as_switch(transport.zone_try), "Before the job, try one host a zone"},
       {"try_command",
        as_read("COMMAND", transport.try_command,
                [](const OptionValue& line) { return read_command(line); }),
        "A short NCCL program for that try"},
       {"try_limit", as_positive_time(transport.try_limit), "How long that program may take"},
       {"socket_control", as_switch(transport.socket_control),
        "After the verdict's runs, run the baseline once on sockets"}},
      table);
  const std::optional<OptionValue> control = table.find("socket_control");
  if (!control || !transport.socket_control) return;
  if (!recipe.baseline)
    throw control->wrong("needs a baseline", "add [baseline], or remove the key");
  if (!std::holds_alternative<std::string>(recipe.job.spec.work)) {
    throw control->wrong("has no effect on step replay", "give job.command, or remove the key");
  }
}

}  // namespace

Recipe read_recipe(const std::string& file) { return parse_recipe(file, read_text(file)); }

Recipe parse_recipe(const std::string& file, std::string_view text) {
  Recipe recipe = parse_recipe_without_target(file, text);
  // Finds, before any host is paid for, the recipes that could never give a verdict.
  const Policy& policy = recipe.policy;
  if (!recipe.baseline && !policy.min_tokens_per_s && !policy.min_samples_per_s) {
    throw bad_input(recipe.candidate.hosts_where,
                    "the candidate has neither a baseline nor a target to be judged against",
                    "add [baseline], or min_tokens_per_s or min_samples_per_s under [policy]");
  }
  const auto* replay = std::get_if<collective::ReplaySpec>(&recipe.job.spec.work);
  if (replay != nullptr &&
      (policy.min_samples_per_s || (policy.min_tokens_per_s && !replay->tokens_per_step))) {
    throw bad_input({recipe.file}, "the step replay does not count what the policy's target is in",
                    "use policy.min_tokens_per_s, and give job.replay.tokens_per_step");
  }
  return recipe;
}

Recipe parse_recipe_without_target(const std::string& file, std::string_view text) {
  const TomlDocument document = parse_toml(file, text);
  learn_recipe_secrets(document.values);
  const OptionValue top(document);
  std::vector<std::string> tables = stages::table_names();
  tables.insert(tables.begin(), {"cluster", "baseline", "candidate"});
  tables.insert(tables.end(), {"job", "supervise", "settings", "policy", "transport", "drill",
                               "cost", "decision", "tune"});
  top.allow_only(tables);
  Recipe recipe{.file = file, .values = document.values};
  if (const auto cluster = top.find("cluster")) recipe.cluster = read_cluster_table(*cluster);
  recipe.job = read_job_table(top.need("job", "a [job] table; `shakedown init` writes a recipe"),
                              read_own_placeholders(top));
  if (top.find(baseline_name)) recipe.baseline = read_placement_table(top, baseline_name);
  recipe.candidate = read_placement_table(top, candidate_name);
  recipe.stages = stages::read_options(top);
  if (const auto table = top.find("supervise"))
    recipe.supervise = supervise::read_supervise_table(*table);
  if (const auto policy = top.find("policy")) recipe.policy = verdict::read_policy_table(*policy);
  if (const auto table = top.find("drill")) {
    const drill::DrillOptions options = drill::read_drill_table(*table);
    const std::optional<OptionValue> enabled = table->find("enabled");
    if (!enabled || enabled->boolean()) recipe.drill = options;
  }
  recipe.cost.tariff = assumed_tariff();
  if (const auto table = top.find("cost")) read_cost_table(*table, recipe.cost);
  if (const auto decision = top.find("decision")) recipe.decision = read_decision_table(*decision);
  if (const auto table = top.find("transport")) read_transport_table(*table, recipe);
  return recipe;
}

}  // namespace shakedown::pilot
