#include <fmt/format.h>

#include "core/text.h"
#include "plan/commands.h"
#include "plan/inputs.h"

namespace shakedown::plan {
namespace {

// The candidate, unless nothing is known of the link that it ran over.
models::MeasuredStep read_piloted_step(PlanInputs& inputs) {
  const auto step_of = [&](const std::string& name) {
    std::optional<models::MeasuredStep> step = inputs.piloted_step(name);
    if (step) {
      inputs.note(
          name + "_step_s", name + "'s step", Unit::seconds,
          {step->step_s, counted(step->hosts, "host") + " in " + counted(step->zones, "zone"),
           models::Origin::measured, step->runs_s});
    }
    return step;
  };
  const std::optional<models::MeasuredStep> baseline = step_of(baseline_name);
  const std::optional<models::MeasuredStep> candidate = step_of(candidate_name);
  const std::optional<models::ZoneLink> link = models::measured_zone_link(*inputs.run);
  if (candidate && candidate->zones == 1) return *candidate;
  if (candidate && link) {
    inputs.note("pilot_rtt_s", "pilot's round trip", Unit::seconds, {link->rtt_s, "between zones"});
    inputs.note("pilot_rate_bits_per_s", "pilot's rate", Unit::bits_per_s,
                {link->bytes_per_s * 8, "between zones"});
    return *candidate;
  }
  if (baseline && baseline->zones == 1) return *baseline;
  throw bad_input(
      {"RUN_DIR"}, "it has no clean run of the job in one zone or on a measured link",
      "finish the pilot with its net stage, or leave it out and give the model's shape");
}

// Sockets in a zone are no slower than between zones.
double read_socket_rate(PlanInputs& inputs, const models::StepSetting& setting) {
  Found found = assumed(models::assumed_socket_bytes_per_s * 8, "a P5 with one address");
  const auto measured =
      inputs.run ? models::measured_socket_bytes_per_s(*inputs.run, setting.network) : std::nullopt;
  if (measured) found = {*measured * 8, "the net stage"};
  if (const double across = setting.link.value().bytes_per_s * 8; across > found.value) {
    found = assumed(across, "as between zones");
  }
  if (found.value / 8 >= setting.network.bytes_per_s && !inputs.has("--socket-rate")) {
    return setting.network.bytes_per_s;
  }
  return inputs.need("--socket-rate", found) / 8;
}

std::string fill_step_plan(PlanInputs& inputs) {
  const auto pilot = inputs.run ? std::optional(read_piloted_step(inputs)) : std::nullopt;
  if (pilot) inputs.known["--hosts"] = given(pilot->hosts, "as in the pilot");
  read_instance_type(inputs);
  const int hosts = inputs.count("--hosts", {}, "a run directory");
  const PlannedWorkload work = read_workload(inputs, hosts, pilot);
  const auto fit = inputs.run ? models::fit_of_one_zone(*inputs.run) : std::nullopt;
  models::StepQuestion question{
      {work.planned, read_fabric(inputs, fit), read_zones(inputs, hosts)}};
  if (question.setting.zones > 1) {
    question.setting.link = read_zone_link(inputs);
    question.setting.socket_bytes_per_s = read_socket_rate(inputs, question.setting);
    if (const std::optional<std::string> span = inputs.text("--span")) {
      if (*span != "data" && *span != "pipeline") {
        throw bad_input({"--span"}, in_quotes(*span) + " is not a choice", "use data or pipeline");
      }
      question.setting.span = named<models::Dimension>(*span).value();
      question.span_is_fixed = true;
    }
  }
  if (pilot) {
    const models::Fabric piloted = fit ? fit->fabric : question.setting.network;
    question.anchor = models::anchor_of(*inputs.run, *pilot, hosts, work.piloted, piloted);
    question.anchor->setting.span = work.piloted_span;
    inputs.sheet.notes.emplace_back(
        fit ? "The model and the accelerators are taken to be the pilot's."
            : "The model, the accelerators and the network in a zone are taken to be the pilot's.");
  }
  const models::Outlook step_s = models::plan_step(question, inputs.sheet);
  if (const std::optional<double> tokens = work.tokens_per_step) {
    inputs.sheet.add("tokens_per_s", "tokens a second", Unit::number, *tokens / step_s.value,
                     Range{*tokens / step_s.high, *tokens / step_s.low});
  }
  return fmt::format("A step takes about {} on {} in {}.",
                     quantity_text(step_s.value, Unit::seconds), counted(hosts, "host"),
                     counted(question.setting.zones, "zone"));
}

}  // namespace

Command plan_step_command() {
  const PlanFlags own = {
      {"--socket-rate", Unit::bits_per_s, plan_rates,
       "What one host gets over TCP in its zone (default: measured, or 100Gbit)"}};
  return planner_command(
      {.name = "plan step",
       .summary = "Predict a training step at another size, link or layout",
       .example = "plan step runs/two-zones --rtt 2ms --rate 10Gbit",
       .options = {instance_type_option,
                   {"--span", "DIMENSION",
                    "What spans the zones: data or pipeline (default: the faster)"}}},
      workload_flags() + network_flags() + own, fill_step_plan,
      [] { return promising({"step_s"}); });
}

}  // namespace shakedown::plan
