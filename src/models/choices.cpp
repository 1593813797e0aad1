#include "models/choices.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "core/calendar.h"
#include "core/text.h"
#include "models/offers.h"
#include "models/pilot_facts.h"
#include "models/transfer.h"

namespace shakedown::models {
namespace {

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

using NamedChoices = std::vector<std::pair<const char*, std::optional<RunChoice>>>;
using RateEnd = double Outlook::*;

// A figure at the expected rates, and at both ends of their ranges.
Outlook outlook_of(const std::function<double(RateEnd)>& figure) {
  const double slow = figure(&Outlook::low);
  const double fast = figure(&Outlook::high);
  return {figure(&Outlook::value), std::min(slow, fast), std::max(slow, fast)};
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
  double tokens = decision.tokens.value();
  double goodput = decision.goodput.value_or(0.9);
  double move_s = decision.move_s.value_or(3600);

  ChoicePace pace(const Placement& placement, const SideSummary& side,
                  const std::multiset<int>& counts) const {
    ChoicePace pace{.hosts = std::accumulate(counts.begin(), counts.end(), 0),
                    .is_measured = counts == hosts_in_each_zone(placement)};
    const std::optional<Outlook> speedup =
        pace.is_measured ? Outlook{1, 1, 1}
                         : modelled_speedup(evidence, placement.name, pace.hosts,
                                            static_cast<int>(counts.size()));
    if (!speedup || !side.throughput_per_s) return pace;
    const double rate = *side.throughput_per_s * goodput;
    pace.tokens_per_s = {rate * speedup->value, rate * speedup->low, rate * speedup->high};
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

  // For hosts paid by the hour. Unknown without a price, or without their traffic.
  std::optional<Outlook> rent_usd(const ChoicePace& pace,
                                  const std::function<double(RateEnd)>& time_s, double fee) const {
    if (!decision.host_hour_usd || !pace.wire_bytes_per_token) return std::nullopt;
    return outlook_of([&](RateEnd end) {
      const double bytes = *pace.wire_bytes_per_token * time_s(end) * (*pace.tokens_per_s).*end;
      const double hosts_usd = *decision.host_hour_usd * pace.hosts * time_s(end) / 3600;
      return fee + (hosts_usd + bill_usd(tariff, bytes));
    });
  }

  RunChoice rent(const ChoicePace& pace) const {
    if (!pace.tokens_per_s) return {pace.hosts, pace.is_measured};
    const auto time_s = [&](RateEnd end) { return tokens / (*pace.tokens_per_s).*end; };
    return {pace.hosts, pace.is_measured, outlook_of(time_s), rent_usd(pace, time_s, 0)};
  }

  // Nothing unless the block holds the work at the slow end of the range: it cannot be extended.
  // `first` has a known rate, and runs until the block's start.
  std::optional<RunChoice> in_block(const RankedOffer& offer, const ChoicePace& pace,
                                    const ChoicePace* first) const {
    const double wait_s = offer.start_s.value() - now_s;
    const auto inside_s = [&](RateEnd end) {
      const double done = first != nullptr ? first->tokens_per_s.value().*end * wait_s : 0;
      return std::max(0.0, tokens - done) / pace.tokens_per_s.value().*end;
    };
    const Outlook inside = outlook_of(inside_s);
    if (inside.value <= 0 || inside.high > offer.usable_h.value() * 3600) return std::nullopt;
    const double fee = offer.fee_usd.value();
    const auto waiting_s = [&](RateEnd) { return wait_s; };
    return RunChoice{pace.hosts, pace.is_measured && (first == nullptr || first->is_measured),
                     outlook_of([&](RateEnd end) { return wait_s + move_s + inside_s(end); }),
                     first != nullptr ? rent_usd(*first, waiting_s, fee) : Outlook{fee, fee, fee},
                     offer.id};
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
  std::vector<Figure> row = {text_figure("choice", "choice", name),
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
    if (outlook.high > outlook.low) figure.range = outlook.range();
  };
  fill(row[4], *choice->time_s);
  if (!choice->usd) return row;
  fill(row[5], *choice->usd);
  row[6].value = choice->usd->value / model.tokens * 1e6;
  return row;
}

void add_choice_rows(const ChoiceModel& model, const NamedChoices& choices, Worksheet& sheet) {
  Comparison& table = sheet.comparisons.emplace_back(Comparison{"choices"});
  bool any_is_modelled = false;
  bool any_is_unknown = false;
  for (const auto& [name, choice] : choices) {
    table.rows.push_back(choice_row(name, choice, model));
    any_is_modelled |= choice && choice->time_s && !choice->is_measured;
    any_is_unknown |= choice && !choice->time_s;
  }
  const std::string limit = "The verdict holds for the pilot's " +
                            counted(model.evidence.plan.candidate.hosts.size(), "host") + " only. ";
  if (any_is_modelled) {
    sheet.warnings.push_back(
        limit +
        "Other sizes are not measured: their figures are the step model's, and where two "
        "ranges overlap, either choice may be the better.");
  }
  if (any_is_unknown) {
    sheet.warnings.push_back(
        limit +
        "A choice that is not measured has no figures, because the step model needs the "
        "net and collectives stages and the job's calls. Run a pilot with those, or at that size.");
  }
}

void note_choice_inputs(const ChoiceModel& model, Worksheet& sheet) {
  const Decision& decision = model.decision;
  sheet.formulas.emplace_back("time = tokens / (tokens a second x goodput)");
  sheet.formulas.emplace_back("cost = hosts x time x price + transfer, or a block's whole fee");
  const auto note = [&](const Figure& figure, bool is_given, const std::string& key) {
    sheet.inputs.push_back({figure, is_given ? Origin::given : Origin::assumed, "decision." + key});
  };
  note({"tokens", "tokens", Unit::number, model.tokens}, true, "tokens");
  note({"host_hour_usd", "a host-hour", Unit::usd, decision.host_hour_usd}, true, "host_hour_usd");
  note({"goodput", "goodput", Unit::share, model.goodput}, decision.goodput.has_value(), "goodput");
  note({"move_s", "setting up in a block", Unit::seconds, model.move_s},
       decision.move_s.has_value(), "move");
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
  const ChoiceModel model{evidence, verdict, decision, tariff, now_s};
  note_choice_inputs(model, sheet);
  std::multiset<int> counts(decision.hosts_per_zone.begin(), decision.hosts_per_zone.end());
  counts.erase(0);
  if (counts.empty()) return;
  const ChoicePace spanning = model.pace(plan.candidate, verdict.candidate, counts);
  std::optional<RunChoice> in_one_zone, waiting, moving;
  if (plan.baseline && verdict.baseline) {
    const ChoicePace alone = model.in_one_zone(*counts.rbegin());
    const auto assured_rate = [](const ChoicePace& pace) {
      return pace.tokens_per_s.value_or(Outlook{}).low;
    };
    const std::vector<Offer> offers = offers_of_piloted_type(evidence, sheet);
    in_one_zone = model.rent(alone);
    waiting = model.block(offers, nullptr);
    moving = model.block(offers, assured_rate(spanning) > assured_rate(alone) ? &spanning : &alone);
  }
  const NamedChoices choices = {{"span zones now", model.rent(spanning)},
                                {"one zone now", in_one_zone},
                                {"wait for a block", waiting},
                                {"start now and move", moving}};
  add_choice_rows(model, choices, sheet);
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
