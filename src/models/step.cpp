#include "models/step.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace shakedown::models {
namespace {

struct StepParts {
  double compute_s = 0;
  // The traffic that computing does not hide, in one zone, and what the zones add to it.
  double traffic_s = 0;
  double crossing_s = 0;

  double total_s() const { return compute_s + traffic_s + crossing_s; }
};

// What the model's parts are multiplied by, so that it gives the pilot's own step.
struct StepScales {
  double compute = 1;
  double traffic = 1;
  double crossing = 1;
  bool crossing_is_fitted = false;
  // What the pilot lost across zones beyond the model's account.
  double unexplained_s = 0;
  // The formula's figure for the pilot's own link.
  double piloted_crossing_s = 0;
};

StepParts modelled_parts(const StepSetting& setting, double compute_scale) {
  StepParts parts{.compute_s = setting.work.compute_s * compute_scale};
  Fabric sockets = setting.network;
  sockets.bytes_per_s =
      std::min(sockets.bytes_per_s, setting.socket_bytes_per_s.value_or(HUGE_VAL));
  for (const Traffic& traffic : setting.work.traffic) {
    const auto exposed_s = [&](double each_s) {
      const double all_s = traffic.count * each_s;
      return all_s - std::min(traffic.overlap * all_s, parts.compute_s);
    };
    const double inside_s = traffic.transfer.time_s(traffic.fast_link.value_or(setting.network));
    parts.traffic_s += exposed_s(inside_s);
    if (!setting.link) continue;
    double spanning_s = traffic.transfer.time_s(traffic.fast_link.value_or(sockets));
    if (traffic.dimension == setting.span) {
      spanning_s += traffic.transfer.crossing(sockets, *setting.link, setting.zones).total_s();
    }
    parts.crossing_s += exposed_s(spanning_s) - exposed_s(inside_s);
  }
  return parts;
}

// By bisection, since longer computing also hides more traffic.
double compute_scale_for(double one_zone_step_s, const StepSetting& setting) {
  Range scale{0, one_zone_step_s / setting.work.compute_s};
  for (int round = 0; round < 50; ++round) {
    const double middle = (scale.low + scale.high) / 2;
    const StepParts parts = modelled_parts(setting, middle);
    (parts.compute_s + parts.traffic_s < one_zone_step_s ? scale.low : scale.high) = middle;
  }
  return scale.high;
}

// The formula knows a replay's traffic, so what is left is mostly the pace that TCP happened to
// settle on. That moves the cost by up to a half from run to run, and says nothing of another link.
double factor_for_other_links(double piloted_factor, const Workload& work) {
  const auto is_replayed = [](const Traffic& traffic) { return traffic.transfer.over_mpi; };
  if (!std::ranges::all_of(work.traffic, is_replayed)) return piloted_factor;
  const double apart = std::max(piloted_factor, 1 / piloted_factor);
  return std::pow(piloted_factor, std::clamp((apart - 1.5) / 0.5, 0.0, 1.0));
}

StepScales fit_step_scales(const StepAnchor& anchor, Worksheet& sheet) {
  const StepParts model = modelled_parts(anchor.setting, 1);
  StepScales scales;
  const double inside_s = std::min(
      anchor.step_s,
      anchor.one_zone_step_s.value_or(anchor.step_s * (1 - model.crossing_s / model.total_s())));
  if (model.compute_s > 0 && model.traffic_s < inside_s) {
    scales.compute = compute_scale_for(inside_s, anchor.setting);
  } else if (model.traffic_s > 0) {
    scales.compute = scales.traffic = inside_s / (model.compute_s + model.traffic_s);
  }
  const StepParts fitted = modelled_parts(anchor.setting, scales.compute);
  const double excess_s = anchor.step_s - inside_s;
  // A smaller excess is mostly noise, and a far larger one has another cause than the link.
  const double noise_s = std::max(0.05 * anchor.step_s, anchor.runs_s.high - anchor.runs_s.low);
  if (anchor.one_zone_step_s && excess_s > noise_s) {
    scales.crossing_is_fitted = excess_s < 6 * fitted.crossing_s;
    if (scales.crossing_is_fitted) {
      scales.crossing = factor_for_other_links(excess_s / fitted.crossing_s, anchor.setting.work);
    } else {
      sheet.warnings.emplace_back(
          "the link's round trip and rate explain little of what the pilot lost across zones; the "
          "rest is carried over unchanged");
    }
  }
  scales.unexplained_s = excess_s - scales.crossing * fitted.crossing_s;
  scales.piloted_crossing_s = fitted.crossing_s;
  return scales;
}

StepParts scaled_parts(const StepSetting& setting, const StepScales& scales) {
  StepParts parts = modelled_parts(setting, scales.compute);
  parts.traffic_s *= scales.traffic;
  if (setting.zones > 1) {
    // Where the link explains the loss, the rest fades with a better link.
    const double kept =
        scales.crossing_is_fitted ? std::min(1.0, parts.crossing_s / scales.piloted_crossing_s) : 1;
    parts.crossing_s =
        std::max(0.0, parts.crossing_s * scales.crossing + kept * scales.unexplained_s);
  }
  return parts;
}

// A judgement, not a confidence interval: the less was measured, the wider.
Range step_range(const StepParts& parts, const StepQuestion& question, const StepScales& scales) {
  const double step_s = parts.total_s();
  if (!question.anchor) {
    const double network_s = parts.traffic_s + parts.crossing_s;
    return {parts.compute_s / 1.2 + network_s / 1.5, parts.compute_s * 1.25 + network_s * 2};
  }
  const StepAnchor& anchor = *question.anchor;
  const StepParts pilot = scaled_parts(anchor.setting, scales);
  const double doubt_s =
      0.1 * std::abs(parts.compute_s - pilot.compute_s) +
      0.5 * std::abs(parts.traffic_s - pilot.traffic_s) +
      (scales.crossing_is_fitted ? 0.25 : 0.5) * std::abs(parts.crossing_s - pilot.crossing_s);
  // More hosts queue on the same link, which the formula does not see: in the lab the loss across
  // zones tripled from two hosts to eight. And each step waits for the slowest of more hosts.
  const double crowding_s =
      std::log2(std::max(anchor.growth, 1.0)) * (1.5 * parts.crossing_s + 0.01 * step_s);
  return {std::max(0.9 * parts.compute_s, step_s * anchor.runs_s.low / anchor.step_s - doubt_s),
          step_s * anchor.runs_s.high / anchor.step_s + doubt_s + crowding_s};
}

// As if MPI sent each message the way that it did in the pilot. Nothing where it does.
std::optional<StepSetting> with_piloted_handshakes(StepSetting setting, const StepAnchor& anchor) {
  const std::vector<Traffic>& piloted = anchor.setting.work.traffic;
  if (setting.zones < 2 || piloted.size() != setting.work.traffic.size()) return std::nullopt;
  bool differs = false;
  for (std::size_t i = 0; i < piloted.size(); ++i) {
    bool& handshakes = setting.work.traffic[i].transfer.handshakes;
    differs = differs || handshakes != piloted[i].transfer.handshakes;
    handshakes = piloted[i].transfer.handshakes;
  }
  return differs ? std::optional(setting) : std::nullopt;
}

// Compares the dimensions that have a member for every zone, and gives the one to use.
Dimension choose_span(const StepQuestion& question, const StepScales& scales, Worksheet& sheet) {
  StepSetting setting = question.setting;
  Comparison table{"spans"};
  std::optional<std::pair<double, Dimension>> best;
  bool asked_is_possible = false;
  for (const Dimension dimension : {Dimension::data, Dimension::pipeline}) {
    std::optional<double> bytes;
    for (const Traffic& traffic : setting.work.traffic) {
      if (traffic.dimension != dimension || traffic.transfer.members < setting.zones) continue;
      bytes = bytes.value_or(0) + traffic.count * traffic.transfer.crossing_bytes(setting.zones);
    }
    if (!bytes) continue;
    setting.span = dimension;
    asked_is_possible |= dimension == question.setting.span;
    const double step_s = scaled_parts(setting, scales).total_s();
    if (!best || step_s < best->first) best = {step_s, dimension};
    table.rows.push_back(
        {text_figure("dimension", "across zones", name_of(dimension)),
         {"step_s", "step", Unit::seconds, step_s},
         {"crossing_bytes", "bytes across in a step, each way", Unit::bytes, bytes}});
  }
  if (!best || (question.span_is_fixed && !asked_is_possible)) {
    throw bad_input(
        {best ? "--span" : "--zones"},
        fmt::format("too few hosts or stages to span {} zones", setting.zones),
        best ? "use --span " + name_of(best->second) : "use fewer zones, or more hosts");
  }
  sheet.comparisons.push_back(table);
  sheet.add_text("best_span", "the parallelism that should span the zones", name_of(best->second));
  return question.span_is_fixed ? question.setting.span : best->second;
}

}  // namespace

Outlook plan_step(const StepQuestion& question, Worksheet& sheet) {
  sheet.formulas.insert(
      sheet.formulas.begin(),
      {"step = compute + traffic that overlap does not hide + what the zones add",
       "a collective = steps * latency + bytes / the slowest link's rate",
       "zones add half a round trip a crossing (three halves where MPI asks before it sends)"});
  const StepScales scales =
      question.anchor ? fit_step_scales(*question.anchor, sheet) : StepScales{};
  StepSetting setting = question.setting;
  if (setting.zones > 1) setting.span = choose_span(question, scales, sheet);
  const StepParts parts = scaled_parts(setting, scales);
  Range range = step_range(parts, question, scales);
  if (const auto other =
          question.anchor ? with_piloted_handshakes(setting, *question.anchor) : std::nullopt) {
    const Range also = step_range(scaled_parts(*other, scales), question, scales);
    range = {std::min(range.low, also.low), std::max(range.high, also.high)};
    sheet.notes.emplace_back(
        "At this size a rank's share of a message lies on the other side of 64 KiB, above which "
        "MPI asks before it sends. The pilot has not shown that change, so the range covers both "
        "ways.");
  }

  sheet.add("step_s", "step time", Unit::seconds, parts.total_s(), range);
  sheet.add("compute_s", "  of it, compute", Unit::seconds, parts.compute_s);
  sheet.add("traffic_s", "  of it, traffic in one zone", Unit::seconds, parts.traffic_s);
  sheet.add("cross_zone_s", "  of it, spanning zones", Unit::seconds, parts.crossing_s);
  if (setting.zones > 1) {
    const double one_zone_s = parts.total_s() - parts.crossing_s;
    sheet.add("throughput_ratio", "throughput against one zone", Unit::share,
              one_zone_s / parts.total_s(),
              question.anchor ? std::optional(Range{one_zone_s / range.high,
                                                    std::min(1.0, one_zone_s / range.low)})
                              : std::nullopt);
  }
  if (question.anchor) {
    sheet.formulas.emplace_back("the parts are scaled so that they give the pilot's own steps");
  }
  if (setting.zones > 1 &&
      setting.socket_bytes_per_s.value_or(HUGE_VAL) < setting.network.bytes_per_s) {
    sheet.notes.emplace_back(
        "EFA does not cross zones and NCCL uses one network throughout, so the traffic inside each "
        "zone goes over sockets too.");
  }
  if (question.anchor && setting.zones > 1) {
    sheet.notes.push_back(
        scales.crossing_is_fitted
            ? fmt::format("The pilot lost {:.2f} times what the formula gives across zones. What "
                          "another link adds to that is the formula's times {:.2f}.",
                          scales.crossing + scales.unexplained_s / scales.piloted_crossing_s,
                          scales.crossing)
            : "The pilot could not fit what the link costs, so that part is the bare formula.");
  }
  sheet.notes.emplace_back(
      "The range is a rule of thumb. Only a pilot at this size can accept it.");
  return {parts.total_s(), range.low, range.high};
}

}  // namespace shakedown::models
