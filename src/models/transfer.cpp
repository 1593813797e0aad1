#include "models/transfer.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/text.h"

namespace shakedown::models {
namespace {

SHAKEDOWN_ENUM(Charge, metered, unknown, uncharged, in_zone)

Charge charge_for(const Flow& flow, const Tariff& tariff) {
  if (flow.from && flow.from == flow.to) return Charge::in_zone;
  const std::string path = flow.from.value_or("") + ">" + flow.to.value_or("");
  const auto is_free = [&](const std::string& name) {
    return name == flow.purpose || name == path;
  };
  if (std::ranges::any_of(tariff.uncharged, is_free)) return Charge::uncharged;
  return flow.from && flow.to ? Charge::metered : Charge::unknown;
}

std::vector<const JobRun*> runs_with_traffic(const Evidence& evidence,
                                             const std::string& placement) {
  std::vector<const JobRun*> runs;
  for (const JobRun& run : evidence.runs) {
    // A run that failed may have ended long before its window.
    if (run.placement == placement && run.traffic && run.log.failures.empty()) runs.push_back(&run);
  }
  return runs;
}

void add_charged_bytes(const shakedown::Traffic& traffic, const Tariff& tariff, Range& bytes) {
  bytes.high += static_cast<double>(traffic.unexplained_bytes);
  for (const Flow& flow : traffic.flows) {
    const Charge charge = charge_for(flow, tariff);
    if (charge == Charge::metered) bytes.low += static_cast<double>(flow.bytes);
    if (charge <= Charge::unknown) bytes.high += static_cast<double>(flow.bytes);
  }
}

void add_bill(const char* key, const char* label, const Tariff& tariff,
              const std::optional<Range>& bytes, double share, Worksheet& sheet) {
  if (!bytes) return sheet.add(key, label, Unit::usd, std::nullopt);
  const Range usd{bill_usd(tariff, bytes->low) * share, bill_usd(tariff, bytes->high) * share};
  sheet.add(key, label, Unit::usd, usd.low, usd.high > usd.low ? std::optional(usd) : std::nullopt);
}

void note_uncounted_stages(const Evidence& evidence, Worksheet& sheet) {
  const std::map<std::string, bool> ran = {{"net", evidence.net.has_value()},
                                           {"collectives", !evidence.sweeps.empty()},
                                           {"storage", !evidence.storage.empty()},
                                           {"drill", !evidence.drills.empty()}};
  std::vector<std::string> missing;
  for (const auto& [stage, did_run] : ran) {
    if (did_run && std::ranges::count(evidence.stage_traffic, stage, &StageTraffic::stage) == 0) {
      missing.push_back(stage);
    }
  }
  if (missing.empty() || zones_of(evidence.plan.candidate.hosts).size() < 2) return;
  sheet.notes.push_back("The pilot's bill lacks these stages, whose traffic was not counted: " +
                        join(missing, ", ") + ".");
}

bool zones_are_known(const Evidence& evidence) {
  return std::ranges::count(evidence.plan.candidate.hosts, std::optional<std::string>{},
                            &Host::zone) == 0;
}

// Headers come on top. What is only unaccounted for gives no certain bytes, and where the zones are
// unknown a certain 0 would be wrong.
std::optional<Range> on_the_wire(const Evidence& evidence, const Tariff& tariff, Range payload) {
  if (!zones_are_known(evidence)) return std::nullopt;
  const double wire = 1 + tariff.header_allowance;
  return Range{payload.low * wire, payload.high * wire};
}

// All that the pilot sent: its probes, and every run of either side, whether or not it failed.
void price_whole_pilot(const Evidence& evidence, const Tariff& tariff, bool is_the_total,
                       Worksheet& sheet) {
  Range payload;
  std::optional<Range> bytes;
  for (const StageTraffic& sent : evidence.stage_traffic) {
    add_charged_bytes(sent.traffic, tariff, payload);
  }
  if (!evidence.stage_traffic.empty()) {
    bytes = on_the_wire(evidence, tariff, payload);
    const Figure probes{"probes_bytes", "metered payload of the probes", Unit::bytes, payload.low,
                        payload};
    sheet.inputs.push_back({probes, Origin::measured, "the stages before the job"});
  }
  add_bill("probes_usd", "transfer, the pilot's probes", tariff, bytes, 1, sheet);
  if (!is_the_total) return;
  const auto add_run = [&](const JobRun& run) {
    if (run.traffic) add_charged_bytes(*run.traffic, tariff, payload);
  };
  std::ranges::for_each(evidence.runs, add_run);
  if (evidence.socket_control) add_run(*evidence.socket_control);
  if (evidence.stopped_run) add_run(*evidence.stopped_run);
  if (bytes ||
      std::ranges::any_of(evidence.runs, [](auto& run) { return run.traffic.has_value(); })) {
    bytes = on_the_wire(evidence, tariff, payload);
  }
  std::erase_if(sheet.results, [](const Figure& figure) { return figure.key == "total_usd"; });
  add_bill("total_usd", "transfer, the whole pilot", tariff, bytes, 1, sheet);
  note_uncounted_stages(evidence, sheet);
}

// Each row sums the flows that agree in all but their size, and gives the mean of a run.
Comparison traffic_rows(const std::vector<const JobRun*>& runs, const Tariff& tariff,
                        bool by_purpose) {
  using Zone = std::optional<std::string>;
  std::map<std::tuple<Charge, Zone, Zone, std::string>, std::pair<double, double>> sums;
  const auto count = static_cast<double>(runs.size());
  for (const JobRun* run : runs) {
    for (const Flow& flow : run->traffic->flows) {
      const Charge charge = charge_for(flow, tariff);
      if (!by_purpose && charge == Charge::in_zone) continue;
      auto& sum = sums[{charge, flow.from, flow.to, by_purpose ? flow.purpose : ""}];
      sum.first += static_cast<double>(flow.bytes) / count;
      sum.second += static_cast<double>(flow.retransmitted_bytes) / count;
    }
  }
  Comparison table{by_purpose ? "flows" : "directions", {}};
  for (const auto& [key, sum] : sums) {
    const auto& [charge, from, to, purpose] = key;
    std::vector<Figure>& row = table.rows.emplace_back();
    row = {text_figure("from", "from", from), text_figure("to", "to", to)};
    if (by_purpose) row.push_back(text_figure("purpose", "purpose", purpose));
    row.push_back(text_figure("charge", "charge", replace_all(name_of(charge), "-", " ")));
    row.push_back({"per_run_bytes", "measured in a run", Unit::bytes, sum.first});
    row.push_back({"retransmitted_bytes", "of it retransmitted", Unit::bytes, sum.second});
  }
  return table;
}

}  // namespace

double bill_usd(const Tariff& tariff, double bytes) {
  const double billed = std::max(bytes * tariff.billed_ends - tariff.free_bytes, 0.0);
  double usd = 0;
  double priced = 0;
  for (const PriceTier& tier : tariff.tiers) {
    const double end = std::min(tier.up_to_bytes.value_or(billed), billed);
    usd += (end - priced) / tariff.unit_bytes * tier.price_usd;
    priced = end;
  }
  return usd * (1 - tariff.discount);
}

void price_transfer(const Tariff& tariff, std::optional<Range> bytes_per_run, double runs,
                    Worksheet& sheet) {
  sheet.formulas.emplace_back(
      "total = (runs x bytes x billed ends - free allowance) x price x (1 - discount)");
  const Origin origin = tariff.assumed ? Origin::assumed : Origin::given;
  sheet.inputs.push_back({text_figure("tariff", "tariff", tariff.name), origin, ""});
  sheet.inputs.push_back(
      {{"billed_ends", "ends that are billed (sender, receiver)", Unit::count, tariff.billed_ends},
       origin,
       ""});
  std::optional<Range> bytes;
  if (bytes_per_run) bytes = {bytes_per_run->low * runs, bytes_per_run->high * runs};
  add_bill("per_run_usd", "transfer, a run", tariff, bytes, 1 / runs, sheet);
  add_bill("total_usd", "transfer, all runs", tariff, bytes, 1, sheet);
}

std::optional<MeteredBytes> metered_bytes(const Evidence& evidence, const std::string& placement,
                                          const Tariff& tariff) {
  const std::vector<const JobRun*> runs = runs_with_traffic(evidence, placement);
  if (runs.empty()) return std::nullopt;
  Range total;
  double steps = 0;
  for (const JobRun* run : runs) {
    add_charged_bytes(*run->traffic, tariff, total);
    for (const StepRecord& record : run->log.records) steps += static_cast<double>(record.steps);
  }
  const auto count = static_cast<double>(runs.size());
  MeteredBytes metered{.per_run = {total.low / count, total.high / count},
                       .runs = static_cast<int>(runs.size())};
  if (steps > 0) metered.per_step = Range{total.low / steps, total.high / steps};
  return metered;
}

void price_pilot_transfer(const Evidence& evidence, const Tariff& tariff,
                          std::optional<double> runs, Worksheet& sheet) {
  const std::optional<MeteredBytes> metered = metered_bytes(evidence, candidate_name, tariff);
  if (!metered) {
    sheet.notes.emplace_back("No whole run of the candidate had its traffic counted.");
    price_transfer(tariff, std::nullopt, 1, sheet);
    return price_whole_pilot(evidence, tariff, !runs, sheet);
  }
  const Range payload = metered->per_run;
  sheet.formulas.emplace_back("bytes = payload between zones x (1 + header allowance)");
  const Figure bytes{"cross_zone_bytes", "metered payload, a run", Unit::bytes, payload.low,
                     payload};
  const Figure headers{"header_allowance", "header allowance", Unit::share,
                       tariff.header_allowance};
  sheet.inputs.push_back({bytes, Origin::measured, "the mean of " + counted(metered->runs, "run")});
  sheet.inputs.push_back({headers, Origin::assumed, "header_allowance in the tariff"});
  if (!runs) {
    sheet.inputs.push_back({{"runs", "runs", Unit::count, metered->runs}, Origin::measured, ""});
  }
  price_transfer(tariff, on_the_wire(evidence, tariff, payload), runs.value_or(metered->runs),
                 sheet);
  price_whole_pilot(evidence, tariff, !runs, sheet);
  const std::vector<const JobRun*> counted_runs = runs_with_traffic(evidence, candidate_name);
  sheet.comparisons.push_back(traffic_rows(counted_runs, tariff, false));
  sheet.comparisons.push_back(traffic_rows(counted_runs, tariff, true));
  sheet.notes.emplace_back(
      zones_are_known(evidence)
          ? "The top of a range adds traffic with peers of unknown zone, and what no TCP socket "
            "accounts for. Name such peers in the recipe's cost.peers."
          : "The hosts have no zones, so what crossed between zones is unknown.");
}

}  // namespace shakedown::models
