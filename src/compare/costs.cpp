#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compare/offers.h"
#include "core/text.h"
#include "models/checkpoint.h"
#include "models/transfer.h"

namespace shakedown::compare {
namespace {

constexpr double assumed_work_tokens = 1e9;
// As in a pilot's own report.
constexpr double assumed_offer_goodput = 0.9;
constexpr Seconds assumed_checkpoint_write{60};
constexpr Seconds longest_assumed_restart{1800};
constexpr Seconds assumed_restart{600};
// Runs of one pilot share their hour, and cannot show how much the next hour would differ.
constexpr double drift_between_pilots = 0.015;

MarkedEstimate exactly(double value, Footing origin) {
  return {Estimate{value, value, value}, origin};
}

// `quickest` is the best recovery that any offer showed.
MarkedEstimate recovery_of(const OfferFacts& offer, Seconds quickest) {
  if (offer.restart) return {Estimate{offer.restart->count()}, Footing::measured};
  return {Estimate{assumed_restart.count(), std::min(quickest, assumed_restart).count(),
                   longest_assumed_restart.count()},
          Footing::assumed};
}

MarkedEstimate modelled_goodput(const OfferFacts& offer, const Estimate& recovery_s,
                                const CostTerms& terms) {
  const auto at = [&](double times_the_faults, const std::optional<double>& restart_s) {
    const double faults = terms.faults_per_1000_host_days * times_the_faults * offer.hosts;
    return models::Recovery{.write = assumed_checkpoint_write,
                            .stall = assumed_checkpoint_write,
                            .mtbf = {1000 * models::day / faults},
                            .restart = Seconds{restart_s.value_or(recovery_s.value)}}
        .goodput();
  };
  return {Estimate{at(1, {}), at(2, recovery_s.high), at(0.5, recovery_s.low)}, Footing::modelled};
}

Estimate days_of(double tokens, const Estimate& rate, const Estimate& goodput) {
  const auto days = [&](double tokens_per_s, const std::optional<double>& share) {
    return tokens / tokens_per_s / share.value_or(goodput.value) / models::day_s;
  };
  Estimate estimate{days(rate.value, {})};
  if (rate.low && rate.high) {
    estimate.low = days(*rate.high * (1 + drift_between_pilots), goodput.high);
    estimate.high = days(*rate.low * (1 - drift_between_pilots), goodput.low);
  }
  return estimate;
}

std::optional<MarkedEstimate> transfer_of(const OfferFacts& offer, double tokens) {
  if (!offer.wire_bytes_per_token) return std::nullopt;
  const double low = models::bill_usd(offer.tariff, offer.wire_bytes_per_token->low * tokens);
  const double high = models::bill_usd(offer.tariff, offer.wire_bytes_per_token->high * tokens);
  return MarkedEstimate{Estimate{low, low, high},
                        offer.has_zones ? Footing::modelled : Footing::assumed};
}

CostedOffer cost_of(const OfferFacts& facts, double tokens, const std::optional<Seconds>& quickest,
                    const CostTerms& terms) {
  CostedOffer offer{.name = facts.name,
                    .run_directory = facts.run_directory,
                    .hosts = facts.hosts,
                    .host_hour_usd = facts.host_hour_usd,
                    .problem = facts.problem,
                    .notes = facts.notes};
  if (!facts.tokens_per_s) return offer;
  offer.tokens_per_s = {*facts.tokens_per_s, Footing::measured};
  MarkedEstimate goodput =
      exactly(facts.given_goodput.value_or(assumed_offer_goodput), Footing::assumed);
  if (quickest && !facts.given_goodput) {
    const MarkedEstimate recovery = recovery_of(facts, *quickest);
    offer.recovery_s = recovery;
    goodput = modelled_goodput(facts, recovery.estimate, terms);
  } else if (facts.restart) {
    offer.recovery_s = recovery_of(facts, *facts.restart);
  }
  offer.goodput = goodput;
  const Estimate days = days_of(tokens, *facts.tokens_per_s, goodput.estimate);
  offer.days = {days, Footing::modelled};
  offer.transfer_usd = transfer_of(facts, tokens);
  if (!facts.host_hour_usd) {
    offer.problem = fmt::format("It has no price; give --host-hour-usd {}.",
                                shell_quote(facts.name + "=DOLLARS"));
  } else if (!offer.transfer_usd) {
    offer.problem = "Its traffic between zones was not counted, so its bill is unknown.";
  } else {
    const double day_usd = *facts.host_hour_usd * offer.hosts * 24;
    const Estimate& transfer = offer.transfer_usd->estimate;
    Estimate usd{days.value * day_usd + transfer.value};
    if (days.low) usd.low = *days.low * day_usd + transfer.low.value_or(0);
    if (days.high) usd.high = *days.high * day_usd + transfer.high.value_or(0);
    if (!usd.low) offer.problem = "One run gives no interval; run the job at least twice.";
    offer.usd = {usd, Footing::modelled};
  }
  return offer;
}

double expected_usd(const CostedOffer& offer) {
  return offer.usd ? offer.usd->estimate.value : HUGE_VAL;
}

// Both have a cost.
BreakEven break_even_of(const CostedOffer& second, const CostedOffer& first) {
  const Estimate goal = first.usd.value().estimate;
  const Estimate days = second.days.value().estimate;
  const Estimate transfer = second.transfer_usd.value().estimate;
  const auto price = [&](std::optional<double> usd, std::optional<double> transfer_usd,
                         std::optional<double> length) -> std::optional<double> {
    if (!usd || !transfer_usd || !length) return std::nullopt;
    return std::max(0.0, *usd - *transfer_usd) / (*length * 24 * second.hosts);
  };
  BreakEven level{second.name, first.name};
  if (goal.value > transfer.value) {
    level.host_hour_usd = {price(goal.value, transfer.value, days.value).value_or(0),
                           price(goal.low, transfer.high, days.high),
                           price(goal.high, transfer.low, days.low)};
  }
  return level;
}

std::vector<std::string> assumptions_of(const std::vector<OfferFacts>& offers, bool models_goodput,
                                        const CostTerms& terms) {
  std::vector<std::string> lines;
  if (!terms.tokens) {
    lines.emplace_back("The work is taken as a billion tokens; --tokens gives its real size.");
  }
  for (const OfferFacts& offer : offers) {
    const std::string line =
        offer.has_zones
            ? "Where no tariff is named, transfer is priced by the " + offer.tariff.name + "."
            : "Hosts without zones are taken to pay no transfer.";
    const bool pays = offer.wire_bytes_per_token.value_or(models::Range{}).high > 0;
    if ((!offer.has_zones || (pays && offer.tariff.assumed)) &&
        std::ranges::count(lines, line) == 0) {
      lines.push_back(line);
    }
  }
  const auto given =
      std::ranges::count_if(offers, [](auto& one) { return one.given_goodput.has_value(); });
  if (given > 0) lines.emplace_back("Where a recipe gives decision.goodput, that is used.");
  if (given < std::ssize(offers)) {
    lines.push_back(
        models_goodput
            ? fmt::format("Goodput is modelled with {} faults in 1,000 host-days (half to twice "
                          "that in the intervals) and checkpoints of 1 min.",
                          terms.faults_per_1000_host_days)
            : "No offer had a drill to time its recovery, so goodput is taken as 90%.");
  }
  lines.push_back(fmt::format(
      "The offers did not run side by side, so days and dollars allow {}% more either way.",
      100 * drift_between_pilots));
  return lines;
}

}  // namespace

Ranking rank(const std::vector<OfferFacts>& offers, const CostTerms& terms) {
  const double tokens = terms.tokens.value_or(assumed_work_tokens);
  // Once one goodput is modelled all are, or a flat guess would compete with a model.
  std::optional<Seconds> quickest;
  for (const OfferFacts& offer : offers) {
    if (offer.restart) quickest = std::min(quickest.value_or(*offer.restart), *offer.restart);
  }
  Ranking ranking{.tokens = exactly(tokens, Footing::assumed),
                  .assumptions = assumptions_of(offers, quickest.has_value(), terms)};
  std::vector<CostedOffer>& all = ranking.offers;
  for (const OfferFacts& offer : offers) all.push_back(cost_of(offer, tokens, quickest, terms));
  std::ranges::stable_sort(all, {}, expected_usd);
  if (all.size() < 2 || !all[1].usd) return ranking;

  ranking.break_even = break_even_of(all[1], all[0]);
  const double at_most = all[0].usd.value().estimate.high.value_or(HUGE_VAL);
  for (const CostedOffer& offer : all) {
    if (offer.usd && offer.usd->estimate.low <= at_most) ranking.tied.push_back(offer.name);
  }
  if (ranking.tied.size() == 1) ranking.tied.clear();
  // An offer without figures may be the cheapest for all we know.
  const bool all_are_known =
      std::ranges::none_of(all, [](auto& one) { return one.problem.has_value(); });
  if (ranking.tied.empty() && all_are_known) ranking.cheapest = all[0].name;
  return ranking;
}

}  // namespace shakedown::compare
