#include <fmt/format.h>

#include "compare/offers.h"
#include "core/text.h"
#include "document/markup.h"
#include "models/plan_text.h"

namespace shakedown::compare {
namespace {

using models::Unit;

std::string range_text(const Estimate& estimate, Unit unit) {
  if (!estimate.low || !estimate.high) return "";
  const std::string low = models::quantity_text(*estimate.low, unit);
  const std::string high = models::quantity_text(*estimate.high, unit);
  return low == high ? "" : low + " to " + high;
}

std::string estimate_text(const Estimate& estimate, Unit unit) {
  const std::string range = range_text(estimate, unit);
  return models::quantity_text(estimate.value, unit) + (range.empty() ? "" : " (" + range + ")");
}

std::string price_text(const CostedOffer& offer) {
  return offer.host_hour_usd ? models::quantity_text(*offer.host_hour_usd, Unit::usd) : unknown;
}

std::string tokens_text(double tokens) {
  if (tokens >= 1e12) return fmt::format("{:.4g} trillion", tokens / 1e12);
  return tokens >= 1e9 ? fmt::format("{:.4g} billion", tokens / 1e9) : format_number(tokens);
}

std::string ranking_headline(const Ranking& ranking) {
  const CostedOffer& first = ranking.offers.front();
  if (ranking.cheapest) {
    return fmt::format("{} is the cheapest: {} for {} tokens, in {} days.", first.name,
                       estimate_text(first.usd.value().estimate, Unit::usd),
                       tokens_text(ranking.tokens.estimate.value),
                       format_number(first.days.value().estimate.value));
  }
  std::vector<std::string> lacking;
  for (const CostedOffer& offer : ranking.offers) {
    if (offer.problem) lacking.push_back(offer.name);
  }
  if (lacking.empty()) {
    return fmt::format(
        "No offer is shown to be the cheapest: the cost intervals of {} overlap. Choose by the "
        "days or the terms, or narrow the intervals with more runs.",
        list_briefly(ranking.tied));
  }
  const bool leads_the_rest = ranking.break_even && ranking.tied.empty() && !first.problem;
  return fmt::format("No offer is named the cheapest, because {} cannot be ranked.{}",
                     list_briefly(lacking),
                     leads_the_rest ? " Of the others, " + first.name + " costs the least." : "");
}

std::vector<std::string> ranking_consequences(const Ranking& ranking) {
  std::vector<std::string> lines;
  for (const CostedOffer& offer : ranking.offers) {
    if (offer.problem) lines.push_back(offer.name + ": " + *offer.problem);
  }
  if (const std::optional<BreakEven>& level = ranking.break_even) {
    lines.push_back(
        level->host_hour_usd
            ? fmt::format("{} would draw level with {} at {} a host-hour; it asks {}.",
                          level->offer, level->against,
                          estimate_text(*level->host_hour_usd, Unit::usd),
                          price_text(ranking.offers[1]))
            : fmt::format("{} draws level with {} at no price: its transfer alone costs more.",
                          level->offer, level->against));
  }
  return lines;
}

Table overview_table(const Ranking& ranking) {
  Table table{.header = {"offer", "dollars", "days", "tokens/s", "hosts", "a host-hour"}};
  for (const CostedOffer& offer : ranking.offers) {
    const auto plain = [](const std::optional<MarkedEstimate>& figure) {
      return figure ? format_number(figure->estimate.value) : unknown;
    };
    table.rows.push_back({offer.name, plain(offer.usd), plain(offer.days),
                          plain(offer.tokens_per_s), std::to_string(offer.hosts),
                          price_text(offer)});
  }
  return table;
}

void add_offer(const CostedOffer& offer, Blocks& blocks) {
  Table table{.header = {"figure", "value", "interval", "origin"}};
  const auto add = [&](const char* label, const std::optional<MarkedEstimate>& figure, Unit unit) {
    if (!figure) return;
    table.rows.push_back({label, models::quantity_text(figure->estimate.value, unit),
                          range_text(figure->estimate, unit), name_of(figure->origin)});
  };
  add("useful tokens/s", offer.tokens_per_s, Unit::number);
  add("recovery", offer.recovery_s, Unit::seconds);
  add("goodput", offer.goodput, Unit::share);
  add("transfer", offer.transfer_usd, Unit::usd);
  add("cost", offer.usd, Unit::usd);
  add("days", offer.days, Unit::number);
  if (table.rows.empty()) return;
  blocks.insert(blocks.end(), {Subheading{offer.name}, table});
  if (!offer.notes.empty()) blocks.emplace_back(Lines{offer.notes});
}

Span span_of_estimate(const Estimate& estimate) {
  return {estimate.low.value_or(estimate.value), estimate.high.value_or(estimate.value)};
}

// Each is half as wide as the page, and so fits a narrow screen whole.
Blocks plots_of_costs(const Ranking& ranking) {
  LineChart scatter{.x = {.label = "days for the whole work", .from_zero = true},
                    .y = {.label = "dollars", .from_zero = true},
                    .legend = {"offer", "cheapest"}};
  RangeChart ranges{.axis = {.label = "dollars for the whole work"}, .legend = scatter.legend};
  for (const CostedOffer& offer : ranking.offers) {
    if (!offer.usd || !offer.days) continue;
    const Estimate& usd = offer.usd->estimate;
    const Estimate& days = offer.days->estimate;
    const Series series = offer.name == ranking.cheapest ? Series::candidate : Series::baseline;
    const std::string hover =
        fmt::format("{}: {}, {} days", offer.name, estimate_text(usd, Unit::usd),
                    estimate_text(days, Unit::number));
    const LineChart::Point point{
        days.value, usd.value, hover, offer.name, span_of_estimate(days), span_of_estimate(usd)};
    scatter.lines.push_back({series, {point}});
    ranges.rows.push_back({tail_of_name(offer.name, 16), series, usd.value, point.up, {}, hover});
  }
  if (scatter.lines.empty()) return {};
  return {
      Plot{.title = "Cost against time",
           .caption = "Lower is cheaper, and further left is sooner. The lines are the intervals.",
           .half_width = true,
           .chart = scatter},
      Plot{.title = "Cost intervals",
           .caption = "Where two bars overlap, either offer may be the cheaper.",
           .half_width = true,
           .chart = ranges}};
}

}  // namespace

Blocks ranking_blocks(const Ranking& ranking) {
  Lines opening{ranking_consequences(ranking)};
  opening.items.insert(opening.items.begin(), ranking_headline(ranking));
  opening.items.insert(opening.items.end(), ranking.caveats.begin(), ranking.caveats.end());
  Blocks blocks = {opening, overview_table(ranking)};
  for (const CostedOffer& offer : ranking.offers) add_offer(offer, blocks);
  blocks.emplace_back(Lines{ranking.assumptions});
  return blocks;
}

Document ranking_document(const Ranking& ranking) {
  Document document{.title = "shakedown comparison",
                    .tone = ranking.cheapest ? Tone::good : Tone::undecided,
                    .headline = ranking_headline(ranking)};
  if (!ranking.caveats.empty()) document.notice = join(ranking.caveats, " ");
  Section offers{"Offers", {Lines{ranking_consequences(ranking)}, overview_table(ranking)}};
  for (const Block& plot : plots_of_costs(ranking)) offers.add(plot);
  Section each{"Each offer"};
  for (const CostedOffer& offer : ranking.offers) add_offer(offer, each.blocks);
  document.sections = {
      offers,
      each,
      {"Assumptions",
       {Paragraph{"The days are the tokens, divided by the tokens a second and by the goodput. The "
                  "cost is the hosts' price for that time, plus the transfer between zones."},
        List{ranking.assumptions}}}};
  std::erase_if(document.sections, [](const Section& section) { return section.blocks.empty(); });
  return document;
}

}  // namespace shakedown::compare
