#include "models/allreduce.h"

#include <algorithm>

#include "models/pilot_facts.h"
#include "plan/commands.h"
#include "plan/sources.h"

namespace shakedown::plan {
namespace {

// A candidate that spans zones answers for its own size and link. Anything else starts from one
// zone's sweep, since only some of a ring's steps cross.
const CollectiveSweep& sweep_to_fit(const PlanInputs& inputs) {
  const bool as_piloted = !has_link_flags(inputs) && !inputs.has("--zones") &&
                          !inputs.has("--hosts") && !inputs.has("--network");
  for (const std::string& name : {as_piloted ? candidate_name : baseline_name, candidate_name}) {
    const CollectiveSweep* sweep = models::sweep_of(*inputs.run, name);
    if (sweep != nullptr && models::fit_sweep(*sweep)) return *sweep;
  }
  throw bad_input({"RUN_DIR"}, "it has no sweep on two or more hosts whose times rise with size",
                  "sweep larger sizes, or leave it out and give --network and --hosts");
}

void ask_of_sweep(PlanInputs& inputs, models::AllReduceQuestion& question) {
  const CollectiveSweep& sweep = sweep_to_fit(inputs);
  const models::SweepFit fit = models::fit_sweep(sweep).value();
  const Found swept = given(fit.hosts, "the " + sweep.placement + "'s sweep");
  question.hosts = inputs.count("--hosts", swept);
  question.network = read_fabric(inputs, std::nullopt, fit);
  question.error = fit.error;
  if (question.hosts != fit.hosts || question.size_bytes > fit.largest_bytes ||
      has_link_flags(inputs)) {
    question.error = {std::min(fit.error.low, 0.75), std::max(fit.error.high, 1.5)};
    inputs.sheet.notes.emplace_back("This lies beyond what the sweep measured.");
  }
  inputs.sheet.notes.emplace_back(
      "The range covers how far the sweep's own sizes lie from the fit.");
  if (models::zones_in(sweep.ranks) > 1) {
    inputs.sheet.notes.emplace_back("The sweep spanned zones, so its terms include that link.");
    return;
  }
  question.zones = read_zones(inputs, question.hosts);
  const auto ranks = static_cast<int>(sweep.ranks.size()) / fit.hosts * question.hosts;
  question.handshakes =
      sweep.backend == Backend::mpi && models::mpi_handshakes(question.size_bytes, ranks);
}

void ask_of_listed_rates(PlanInputs& inputs, models::AllReduceQuestion& question) {
  const std::optional<InstanceType> type = read_instance_type(inputs);
  question.hosts = inputs.count("--hosts");
  question.gpus_per_host = read_gpus_per_host(inputs, type);
  question.network = read_fabric(inputs, type, std::nullopt);
  question.fast_link_bytes_per_s = read_fast_link(inputs, type);
  question.zones = read_zones(inputs, question.hosts);
  question.error = {std::max(0.75, inputs.need("--efficiency")), 1.5};
  inputs.sheet.notes.emplace_back(
      "The range is a rule of thumb. A run directory puts a measured sweep in its place.");
}

void fill_all_reduce_plan(PlanInputs& inputs) {
  models::AllReduceQuestion question{.size_bytes = inputs.need("--bytes")};
  if (inputs.run) {
    ask_of_sweep(inputs, question);
  } else {
    ask_of_listed_rates(inputs, question);
  }
  if (question.zones > 1) question.link = read_zone_link(inputs);
  models::plan_all_reduce(question, inputs.sheet);
}

std::vector<PlanFlag> allreduce_flags() {
  using models::Unit;
  return std::vector<PlanFlag>{
             {"--bytes", Unit::bytes, plan_sizes, "The array's size, such as 16GB"}} +
         network_flags();
}

struct AllReduceResults {
  std::optional<Seconds> inter_host;
};
SHAKEDOWN_FIELDS(AllReduceResults, inter_host)

}  // namespace

Command plan_allreduce_command() {
  return planner_command<AllReduceResults, allreduce_flags, fill_all_reduce_plan>(
      {.name = "plan allreduce",
       .summary = "Predict the time of one all-reduce",
       .example = "plan allreduce --bytes 16GB --hosts 256 --network 3200Gbit",
       .options = {instance_type_option()}});
}

}  // namespace shakedown::plan
