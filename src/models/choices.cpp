#include "models/choices.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/calendar.h"
#include "core/text.h"
#include "models/offers.h"
#include "models/scaling.h"
#include "models/transfer.h"

namespace shakedown::models {
namespace {

constexpr double assumed_choice_goodput = 0.9;
constexpr double assumed_move_s = 3600;

// A figure at the expected rate, and at both ends of the rate's range.
struct Outlook {
  double value = 0;
  Range range;
};

// The job on some hosts.
struct ChoicePace {
  int hosts = 0;
  bool is_measured = false;
  // With the goodput. Unknown at a size for which there is neither a run nor a model.
  std::optional<Outlook> tokens_per_s;
  std::optional<double> wire_bytes_per_token;
};

struct RunChoice {
  int hosts = 0;
  bool is_measured = false;
  std::optional<Outlook> time_s;
  std::optional<Outlook> usd;
  std::optional<std::string> offer;
};

using RateEnd = double (*)(const Outlook&);
double slowest_rate(const Outlook& rate) { return rate.range.low; }

// `figure` is given the function that picks one end of each rate.
template <typename Compute>
Outlook outlook_of(const Compute& figure) {
  const double slow = figure(slowest_rate);
  const double fast = figure([](const Outlook& rate) { return rate.range.high; });
  return {figure([](const Outlook& rate) { return rate.value; }),
          {std::min(slow, fast), std::max(slow, fast)}};
}

std::multiset<int> hosts_in_each_zone(const Placement& placement) {
  std::map<std::optional<std::string>, int> by_zone;
  for (const Host& host : placement.hosts) ++by_zone[host.zone];
  std::multiset<int> counts;
  for (const auto& [zone, count] : by_zone) counts.insert(count);
  return counts;
}

std::optional<std::string> baseline_instance_type(const Evidence& evidence) {
  const PilotPlan& plan = evidence.plan;
  if (plan.decision.value().instance_type || !plan.baseline) return plan.decision->instance_type;
  std::set<std::string> products;
  for (const Host& host : plan.baseline->hosts) {
    const auto product = evidence.host_products.find(host.name);
    products.insert(product == evidence.host_products.end() ? "" : product->second);
  }
  if (products.size() != 1 || !contains(*products.begin(), "large")) return std::nullopt;
  return *products.begin();
}

// The pilot's pace says nothing of another type of host.
std::vector<Offer> offers_of_piloted_type(const Evidence& evidence, Worksheet& sheet) {
  const std::optional<std::string> piloted = baseline_instance_type(evidence);
  std::vector<Offer> offers;
  std::set<std::string> others;
  for (const Offer& offer : evidence.plan.decision.value().offers) {
    const std::string type = to_lower(offer.instance_type.value_or(""));
    const std::string own = to_lower(piloted.value_or("?"));
    if (type.empty() || type == own || type.starts_with(own + ".")) {
      offers.push_back(offer);
    } else {
      others.insert(type);
    }
  }
  if (std::ranges::any_of(offers, [](const Offer& offer) { return !offer.instance_type; })) {
    sheet.warnings.emplace_back(
        "An offer that names no instance type is taken to be of the pilot's.");
  }
  if (others.empty()) return offers;
  const std::string types = list_briefly({others.begin(), others.end()});
  sheet.warnings.push_back(
      piloted
          ? fmt::format("Offers of {} are left out: the pace was measured on {} only.", types,
                        *piloted)
          : fmt::format("Offers of {} are left out: their pace is not measured, unless the pilot "
                        "ran on that type. If it did, set decision.instance_type.",
                        types));
  return offers;
}

struct ChoiceModel {
  const Evidence& evidence;
  const Verdict& verdict;
  const Decision& decision;
  const Tariff& tariff;
  double now_s;
  double tokens;
  double goodput;
  double move_s;

  ChoicePace pace(const Placement& placement, const SideSummary& side,
                  const std::multiset<int>& counts) const {
    ChoicePace pace{.hosts = std::accumulate(counts.begin(), counts.end(), 0),
                    .is_measured = counts == hosts_in_each_zone(placement)};
    const std::optional<Speedup> speedup =
        pace.is_measured ? Speedup{}
                         : modelled_speedup(evidence, placement.name, pace.hosts,
                                            static_cast<int>(counts.size()));
    if (!speedup || !side.throughput_per_s) return pace;
    const double rate = *side.throughput_per_s * goodput;
    pace.tokens_per_s = {rate * speedup->value,
                         {rate * speedup->range.low, rate * speedup->range.high}};
    const std::optional<MeteredBytes> metered = metered_bytes(evidence, placement.name, tariff);
    if (metered && metered->per_step && side.median_step_s) {
      const double tokens_per_step = *side.throughput_per_s * *side.median_step_s;
      pace.wire_bytes_per_token =
          metered->per_step->low * (1 + tariff.header_allowance) / tokens_per_step;
    }
    return pace;
  }

  ChoicePace in_one_zone(int hosts) const {
    return pace(evidence.plan.baseline.value(), verdict.baseline.value(), {hosts});
  }

  bool can_price(const ChoicePace& pace) const {
    return decision.host_hour_usd && pace.wire_bytes_per_token;
  }

  // Hosts paid by the hour.
  double rent_usd(const ChoicePace& pace, double time_s, double rate) const {
    return decision.host_hour_usd.value() * pace.hosts * time_s / 3600 +
           bill_usd(tariff, pace.wire_bytes_per_token.value() * time_s * rate);
  }

  RunChoice rent(const ChoicePace& pace) const {
    RunChoice choice{pace.hosts, pace.is_measured};
    if (!pace.tokens_per_s) return choice;
    const Outlook rate = *pace.tokens_per_s;
    choice.time_s = outlook_of([&](RateEnd end) { return tokens / end(rate); });
    if (!can_price(pace)) return choice;
    choice.usd =
        outlook_of([&](RateEnd end) { return rent_usd(pace, tokens / end(rate), end(rate)); });
    return choice;
  }

  // Nothing unless the block holds the work at the slow end of the range: it cannot be extended.
  // `first` has a known rate, and runs until the block's start.
  std::optional<RunChoice> in_block(const RankedOffer& offer, const ChoicePace& pace,
                                    const ChoicePace* first) const {
    const double wait_s = offer.start_s.value() - now_s;
    const auto done = [&](RateEnd end) {
      return first != nullptr ? end(first->tokens_per_s.value()) * wait_s : 0;
    };
    const Outlook inside_s = outlook_of([&](RateEnd end) {
      return std::max(0.0, tokens - done(end)) / end(pace.tokens_per_s.value());
    });
    if (inside_s.value <= 0 || inside_s.range.high > offer.usable_h.value() * 3600) return {};
    const double before_s = wait_s + move_s;
    RunChoice choice{
        .hosts = pace.hosts,
        .is_measured = pace.is_measured && (first == nullptr || first->is_measured),
        .time_s = Outlook{before_s + inside_s.value,
                          {before_s + inside_s.range.low, before_s + inside_s.range.high}},
        .offer = offer.id};
    if (first != nullptr && !can_price(*first)) return choice;
    choice.usd = outlook_of([&](RateEnd end) {
      return offer.fee_usd.value() +
             (first != nullptr ? rent_usd(*first, wait_s, end(first->tokens_per_s.value())) : 0);
    });
    return choice;
  }

  // The cheapest block in which the work ends.
  std::optional<RunChoice> block(const std::vector<Offer>& offers, const ChoicePace* first) const {
    std::optional<RunChoice> best;
    double best_usd = HUGE_VAL;
    std::optional<RunChoice> not_measured;
    for (const RankedOffer& offer : rank_offers(offers, move_s)) {
      if (!offer.usable_host_hour_usd || offer.start_s < now_s) continue;
      const ChoicePace pace = in_one_zone(offer.instances.value());
      if (!pace.tokens_per_s || (first != nullptr && !first->tokens_per_s)) {
        if (!not_measured) not_measured = {.hosts = pace.hosts};
        continue;
      }
      const std::optional<RunChoice> choice = in_block(offer, pace, first);
      if (!choice) continue;
      const double usd = choice->usd ? choice->usd->value : offer.fee_usd.value();
      if (usd < best_usd) best = choice;
      best_usd = std::min(best_usd, usd);
    }
    return best ? best : not_measured;
  }
};

std::vector<Figure> choice_row(const char* name, const std::optional<RunChoice>& choice,
                               const ChoiceModel& model) {
  std::vector<Figure> row = {{"choice", "choice", Unit::text, {}, {}, name},
                             {"hosts", "hosts", Unit::count},
                             {"predicted", "", Unit::yes_no},
                             {"finish", "finishes", Unit::text},
                             {"time_s", "from now", Unit::seconds},
                             {"total_usd", "cost", Unit::usd},
                             {"per_million_tokens_usd", "a million tokens", Unit::usd},
                             {"offer", "offer", Unit::text},
                             {"basis", "pace", Unit::text}};
  if (!choice) return row;
  row[1].value = choice->hosts;
  row[2].value = !choice->is_measured;
  row[7].text = choice->offer.value_or("");
  row[8].text = !choice->time_s ? "not measured" : choice->is_measured ? "measured" : "step model";
  if (!choice->time_s) return row;
  row[3].text = format_utc(model.now_s + choice->time_s->value);
  const auto fill = [](Figure& figure, const Outlook& outlook) {
    figure.value = outlook.value;
    if (outlook.range.high > outlook.range.low) figure.range = outlook.range;
  };
  fill(row[4], *choice->time_s);
  if (!choice->usd) return row;
  fill(row[5], *choice->usd);
  row[6].value = choice->usd->value / model.tokens * 1e6;
  return row;
}

void warn_of_unmeasured_sizes(const ChoiceModel& model, const Comparison& choices,
                              Worksheet& sheet) {
  const auto has_basis = [&](const char* basis) {
    return std::ranges::any_of(choices.rows,
                               [&](const auto& row) { return row.back().text == basis; });
  };
  const std::string limit = "The verdict holds for the pilot's " +
                            counted(model.evidence.plan.candidate.hosts.size(), "host") + " only. ";
  if (has_basis("step model")) {
    sheet.warnings.push_back(
        limit +
        "Other sizes are not measured: their figures are the step model's, and where two "
        "ranges overlap, either choice may be the better.");
  }
  if (has_basis("not measured")) {
    sheet.warnings.push_back(
        limit +
        "A choice that is not measured has no figures, because the step model needs the "
        "net and collectives stages and the job's calls. Run a pilot with those, or at that size.");
  }
}

void note_choice_inputs(const ChoiceModel& model, Worksheet& sheet) {
  const Decision& decision = model.decision;
  const auto origin = [](const auto& given) { return given ? Origin::given : Origin::assumed; };
  sheet.formulas.emplace_back("time = tokens / (tokens a second x goodput)");
  sheet.formulas.emplace_back("cost = hosts x time x price + transfer, or a block's whole fee");
  sheet.inputs.insert(
      sheet.inputs.end(),
      {{{"tokens", "tokens", Unit::number, model.tokens}, Origin::given, "decision.tokens"},
       {{"host_hour_usd", "a host-hour", Unit::usd, decision.host_hour_usd},
        Origin::given,
        "decision.host_hour_usd"},
       {{"goodput", "goodput", Unit::share, model.goodput},
        origin(decision.goodput),
        "decision.goodput"},
       {{"move_s", "setting up in a block", Unit::seconds, model.move_s},
        origin(decision.move_s),
        "decision.move"}});
}

}  // namespace

void compare_choices(const Evidence& evidence, const Verdict& verdict, const Tariff& tariff,
                     double now_s, Worksheet& sheet) {
  const PilotPlan& plan = evidence.plan;
  if (!plan.decision) return;
  const Decision& decision = *plan.decision;
  if (!decision.tokens || decision.hosts_per_zone.empty() ||
      verdict.work_unit != WorkUnit::tokens || !verdict.candidate.throughput_per_s) {
    sheet.notes.emplace_back(
        "To compare the choices, give decision.tokens and decision.hosts_per_zone, and have the "
        "job log its tokens, or its batch and sequence length.");
    return;
  }
  const ChoiceModel model{evidence,
                          verdict,
                          decision,
                          tariff,
                          now_s,
                          *decision.tokens,
                          decision.goodput.value_or(assumed_choice_goodput),
                          decision.move_s.value_or(assumed_move_s)};
  note_choice_inputs(model, sheet);
  std::multiset<int> counts(decision.hosts_per_zone.begin(), decision.hosts_per_zone.end());
  counts.erase(0);
  if (counts.empty()) return;
  const ChoicePace spanning = model.pace(plan.candidate, verdict.candidate, counts);
  std::optional<RunChoice> in_one_zone;
  std::optional<RunChoice> waiting;
  std::optional<RunChoice> moving;
  if (plan.baseline && verdict.baseline) {
    const ChoicePace alone = model.in_one_zone(*counts.rbegin());
    const auto assured_rate = [](const ChoicePace& pace) {
      return slowest_rate(pace.tokens_per_s.value_or(Outlook{}));
    };
    const std::vector<Offer> offers = offers_of_piloted_type(evidence, sheet);
    in_one_zone = model.rent(alone);
    waiting = model.block(offers, nullptr);
    moving = model.block(offers, assured_rate(spanning) > assured_rate(alone) ? &spanning : &alone);
  }
  sheet.comparisons.push_back({"choices",
                               {choice_row("span zones now", model.rent(spanning), model),
                                choice_row("one zone now", in_one_zone, model),
                                choice_row("wait for a block", waiting, model),
                                choice_row("start now and move", moving, model)}});
  warn_of_unmeasured_sizes(model, sheet.comparisons.back(), sheet);
  if (!waiting || !moving) {
    sheet.notes.emplace_back(
        "A choice with a block needs a baseline, and an offer in decision.offers that starts "
        "after now and before the work is done, and that holds the rest of it.");
  }
}

std::optional<Worksheet> pilot_cost(const Evidence& evidence, const Verdict& verdict) {
  const std::optional<Tariff>& tariff = evidence.plan.tariff;
  if (!tariff) return std::nullopt;
  Worksheet sheet;
  price_pilot_transfer(evidence, *tariff, std::nullopt, sheet);
  // For the pilot's report, "now" is when its last run ended.
  const double now_s = evidence.runs.empty()
                           ? 0
                           : evidence.runs.back().started_at_s + evidence.runs.back().duration_s;
  compare_choices(evidence, verdict, *tariff, now_s, sheet);
  return sheet;
}

}  // namespace shakedown::models
