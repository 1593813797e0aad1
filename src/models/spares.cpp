#include "models/spares.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/error.h"
#include "core/text.h"

namespace shakedown::models {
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

std::vector<double> shortfalls_in_draws(const std::vector<DownShares>& draws, int spares) {
  std::vector<double> shortfalls;
  shortfalls.reserve(draws.size());
  for (const DownShares& shares : draws) {
    const auto covered = std::min<std::ptrdiff_t>(spares + 1, std::ssize(shares));
    shortfalls.push_back(std::accumulate(shares.begin() + covered, shares.end(), 0.0));
  }
  return shortfalls;
}

void note_loss_of_a_zone(const SparesQuestion& question, Worksheet& sheet) {
  const int lost = (question.hosts + question.zones - 1) / question.zones;
  sheet.add("zone_loss_hosts", "hosts lost with a zone", Unit::count, lost);
  sheet.notes.push_back(fmt::format(
      "The loss of a zone stops a job that needs every rank, and takes the spares there with it. "
      "To go on you need {} hosts elsewhere and a checkpoint outside that zone. More zones do not "
      "help: losing any one of them stops the job.",
      lost));
  if (question.zones > 1) {
    sheet.notes.emplace_back(
        "The spares are counted as one pool. If a spare can stand in only within its zone, plan "
        "each zone by itself.");
  }
}

}  // namespace

void plan_spares(const SparesQuestion& question, Worksheet& sheet) {
  const double down_share = question.faults_per_1000_host_days / 1000 * question.repair / day;
  if (down_share > 1) {
    throw bad_input({}, "at this rate and repair time more hosts are in repair than at work",
                    "check both; 4.2 faults per 1,000 host-days and 5.5d are usual");
  }
  const double mean = question.hosts * down_share;
  const Shortfall independent = [&](int spares) {
    return mean > 0 ? boost::math::gamma_p(spares + 1.0, mean) : 0;
  };
  const Shortfall in_bursts = [&](int spares) {
    const std::vector<double> all = shortfalls_in_draws(question.draws, spares);
    return std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(all.size());
  };
  // A job is one draw for its whole life, so to be right on average is not enough.
  const Shortfall in_the_worst_draw = [&](int spares) {
    return std::ranges::max(shortfalls_in_draws(question.draws, spares));
  };
  const bool traced = !question.draws.empty();
  const Shortfall& shortfall = traced ? in_bursts : independent;
  const int spares = fewest_spares(traced ? in_the_worst_draw : independent, question.confidence);
  const bool by_unit = question.hosts_per_unit > 1;

  sheet.formulas = {"independent faults: hosts in repair are Poisson, mean hosts * rate * repair",
                    "spares = the fewest that cover the hosts in repair at the confidence"};
  sheet.add("spares", traced ? "spare hosts" : "spare hosts if faults were independent",
            Unit::count, 1.0 * spares * question.hosts_per_unit);
  if (by_unit) sheet.add("spare_units", "spare units", Unit::count, spares);
  sheet.add_text("sized_from", "sized from", traced ? "trace" : "independent");
  sheet.add("runs_out_share", "time without enough", Unit::share, shortfall(spares));
  sheet.add("mean_in_repair", "mean faults in repair", Unit::number, mean);
  if (traced) {
    const int naive = fewest_spares(independent, question.confidence);
    sheet.formulas.emplace_back(
        "from a trace: the hosts down at each moment, in the worst of many draws from its fleet");
    sheet.add("independent_spares", "spares if faults were independent", Unit::count,
              1.0 * naive * question.hosts_per_unit);
    sheet.add("independent_runs_out_share", "time without enough of those", Unit::share,
              in_bursts(naive));
    sheet.notes.emplace_back("A trace holds few large bursts, and the next may be larger.");
  } else {
    const Shortfall geometric = [&](int count) { return std::pow(mean / (1 + mean), count + 1.0); };
    const int for_bursts = fewest_spares(geometric, question.confidence) * question.hosts_per_unit;
    sheet.formulas.emplace_back("faults in bursts: hosts in repair are geometric, with that mean");
    sheet.add("burst_spares", "spare hosts if faults come in bursts", Unit::count, for_bursts);
    sheet.add("burst_runs_out_share", "time without enough then, with the fewer", Unit::share,
              geometric(spares));
    if (for_bursts > spares * question.hosts_per_unit) {
      sheet.warnings.push_back(
          fmt::format("real faults come in bursts, for which you need {}; --fault-trace sizes them "
                      "from your own fleet",
                      counted(for_bursts, "spare")));
    }
  }
  if (by_unit) {
    sheet.notes.emplace_back(
        "Each fault is taken to put a unit of its own out of use. Faults that share a unit need "
        "fewer spares.");
  }
  sheet.notes.emplace_back(
      "Keep spares in the job's own reservation, so that they share its fabric.");
  note_loss_of_a_zone(question, sheet);
}

}  // namespace shakedown::models
