#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/text.h"
#include "plan/commands.h"
#include "plan/inputs.h"

namespace shakedown::plan {
namespace {

// The share of the time in which more than that many spares are needed.
using Shortfall = std::function<double(int)>;

int fewest_spares(const Shortfall& shortfall, double confidence) {
  int enough = 1;
  while (shortfall(enough) > 1 - confidence) enough *= 2;
  int too_few = -1;
  while (enough - too_few > 1) {
    const int middle = std::midpoint(too_few, enough);
    (shortfall(middle) > 1 - confidence ? too_few : enough) = middle;
  }
  return enough;
}

// The mean and the worst over many jobs that are drawn from a trace.
std::pair<double, double> shortfalls_in(const std::vector<models::DownShares>& draws, int spares) {
  double sum = 0;
  double worst = 0;
  for (const models::DownShares& shares : draws) {
    const auto covered = std::min<std::ptrdiff_t>(spares + 1, std::ssize(shares));
    const double shortfall = std::accumulate(shares.begin() + covered, shares.end(), 0.0);
    sum += shortfall;
    worst = std::max(worst, shortfall);
  }
  return {sum / static_cast<double>(draws.size()), worst};
}

void note_loss_of_a_zone(int hosts, int zones, Worksheet& sheet) {
  const int lost = (hosts + zones - 1) / zones;
  sheet.add("zone_loss_hosts", "hosts lost with a zone", Unit::count, lost);
  sheet.notes.push_back(fmt::format(
      "The loss of a zone stops a job that needs every rank, and takes the spares there with it. "
      "To go on you need {} hosts elsewhere and a checkpoint outside that zone. More zones do not "
      "help: losing any one of them stops the job.",
      lost));
  if (zones > 1) {
    sheet.notes.emplace_back(
        "The spares are counted as one pool. If a spare can stand in only within its zone, plan "
        "each zone by itself.");
  }
}

// The mean share of the hosts that are in repair.
double read_share_in_repair(PlanInputs& inputs) {
  if (inputs.has("--fault-trace") && inputs.has("--repair")) {
    throw bad_input({"--repair"}, "a trace has repair times of its own", "leave one of them out");
  }
  if (inputs.has("--fault-trace") && !inputs.known.contains("--repair")) {
    throw bad_input({"--fault-trace"}, "none of its faults ends, so it shows no repair",
                    "give a trace with fault_end events");
  }
  const double rate = inputs.need("--faults-per-1000-host-days", {}, "--fault-trace");
  const double share = rate / 1000 * inputs.time("--repair", {}, "--fault-trace") / models::day;
  if (share <= 1) return share;
  throw bad_input({}, "at this rate and repair time more hosts are in repair than at work",
                  "check both; 4.2 faults per 1,000 host-days and 5.5d are usual");
}

std::string fill_spares_plan(PlanInputs& inputs) {
  inputs.at_most_one_of({"--fault-trace", "--faults-per-1000-host-days"});
  const int hosts = inputs.count("--hosts", planned_hosts(inputs));
  const std::optional<FleetTrace> fleet = read_fleet_trace(inputs, hosts);
  const bool traced = fleet.has_value();
  const double mean = hosts * read_share_in_repair(inputs);
  const double confidence = inputs.need("--confidence");
  const int unit = inputs.count("--hosts-per-unit");
  std::vector<models::DownShares> draws;
  if (traced) draws = models::hosts_down_in_draws(fleet->trace, fleet->hosts, hosts);
  const Shortfall independent = [&](int spares) {
    return models::chance_of_more_down(spares, mean);
  };
  const Shortfall in_bursts = [&](int spares) {
    return traced ? shortfalls_in(draws, spares).first : std::pow(mean / (1 + mean), spares + 1.0);
  };
  // A job is one draw for its whole life, so to be right on average is not enough.
  const Shortfall in_worst_draw = [&](int spares) { return shortfalls_in(draws, spares).second; };
  const int naive = fewest_spares(independent, confidence);
  const int for_bursts = fewest_spares(traced ? in_worst_draw : in_bursts, confidence);
  const int spares = traced ? for_bursts : naive;

  Worksheet& sheet = inputs.sheet;
  sheet.formulas = {"independent faults: hosts in repair are Poisson, mean hosts * rate * repair",
                    "spares = the fewest that cover the hosts in repair at the confidence"};
  sheet.add("spares", traced ? "spare hosts" : "spare hosts if faults were independent",
            Unit::count, 1.0 * spares * unit);
  if (unit > 1) sheet.add("spare_units", "spare units", Unit::count, spares);
  sheet.add_text("sized_from", "sized from", traced ? "trace" : "independent");
  sheet.add("runs_out_share", "share of the time with too few", Unit::share,
            (traced ? in_bursts : independent)(spares));
  sheet.add("mean_in_repair", "hosts in repair, on average", Unit::number, mean);
  if (traced) {
    sheet.formulas.emplace_back(
        "from a trace: the hosts down at each moment, in the worst of many draws from its fleet");
    sheet.add("independent_spares", "spares if faults were independent", Unit::count,
              1.0 * naive * unit);
    sheet.add("independent_runs_out_share", "  share of the time with too few", Unit::share,
              in_bursts(naive));
    sheet.notes.emplace_back("A trace holds few large bursts, and the next may be larger.");
  } else {
    sheet.formulas.emplace_back("faults in bursts: hosts in repair are geometric, with that mean");
    sheet.add("burst_spares", "spare hosts if faults come in bursts", Unit::count,
              1.0 * for_bursts * unit);
    sheet.add("burst_runs_out_share", "  time with too few if you hold the lower count",
              Unit::share, in_bursts(spares));
    if (for_bursts > spares) {
      sheet.warnings.push_back(
          fmt::format("real faults come in bursts, for which you need {}; --fault-trace sizes them "
                      "from your own fleet",
                      counted(static_cast<std::size_t>(for_bursts) * unit, "spare")));
    }
  }
  if (unit > 1) {
    sheet.notes.emplace_back(
        "Each fault is taken to put a unit of its own out of use. Faults that share a unit need "
        "fewer spares.");
  }
  sheet.notes.emplace_back(
      "Keep spares in the job's own reservation, so that they share its fabric.");
  note_loss_of_a_zone(hosts, read_zones(inputs, hosts), sheet);
  const std::string caveat =
      fmt::format(" That is if faults are independent. Real ones come in bursts, which need {}.",
                  for_bursts * unit);
  return fmt::format("{} will be enough for {:g}% of the time.{}",
                     counted(static_cast<std::size_t>(spares) * unit, "spare host"),
                     confidence * 100, for_bursts > spares ? caveat : "");
}

}  // namespace

Command plan_spares_command() {
  constexpr Range confidences{0.5, 0.999999};
  constexpr Range units{1, 1000};
  const PlanFlags own = {
      {"--repair", Unit::seconds, plan_repairs, "Mean time until a failed host is back"},
      {"--confidence", Unit::share, confidences, "How much of the time spares must last", "99%"},
      {"--hosts-per-unit", Unit::count, units,
       "Hosts that fail as one, such as an UltraServer's 18", "1"},
      zones_flag};
  return planner_command(
      {.name = "plan spares",
       .summary = "Say how many spare hosts to hold",
       .example = "plan spares --hosts 256 --faults-per-1000-host-days 4.2 --repair 5.54d",
       .options = {fault_trace_option}},
      fault_flags() + own, fill_spares_plan, [] { return promising({}, {"spares"}); });
}

}  // namespace shakedown::plan
