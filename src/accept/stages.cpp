#include <set>

#include "accept/order.h"
#include "core/json.h"
#include "core/text.h"
#include "fleet/all_hosts.h"
#include "os/clock.h"
#include "os/progress.h"
#include "pilot/stage.h"
#include "stages/burn/stage.h"
#include "stages/fabric/stage.h"

namespace shakedown::acceptance {
namespace {

using stage::Examination;

// They failed their preflight, or died since.
std::set<std::string> unfit_hosts(const Evidence& evidence) {
  std::set<std::string> unfit;
  for (const Examination& examination : records_of<Examination>(evidence)) {
    if (examination.stage != gate_stage_name && !examination.stage.ends_with(losses_suffix))
      continue;
    for (const stage::Finding& finding : examination.findings) {
      if (finding.confirmed) unfit.insert(finding.host);
    }
  }
  return unfit;
}

stage::Context context_for_fit_hosts(const stage::Context& all, const Evidence& evidence,
                                     fleet::Fleet& fleet) {
  const Agreement agreement = agreement_in(evidence).value();
  std::set<std::string> left_out = unfit_hosts(evidence);
  left_out.insert(agreement.carried_over.begin(), agreement.carried_over.end());
  stage::Context context = under_terms(all, agreement);
  Hosts& hosts = context.placements.candidate.hosts;
  std::erase_if(hosts, [&](const Host& host) { return left_out.contains(host.name); });
  fleet::regain_hosts(fleet, hosts);
  std::erase_if(hosts, [&](const Host& host) { return fleet.is_lost(host.name); });
  return context;
}

// A host is blamed only if it is known to have died or to be cut off: it refused a new agent, or
// its neighbours lost it too. Returns whether any was lost.
bool record_losses(const std::string& stage, bool is_finished, const Hosts& hosts,
                   fleet::Fleet& fleet, RunDirectory& directory) {
  Examination losses{.stage = stage + losses_suffix};
  for (const Host& host : hosts) {
    const std::optional<Error> loss = fleet.loss(host.name);
    if (!loss) continue;
    const std::optional<fleet::LossKind> kind = fleet.loss_kind(host.name);
    if (kind == fleet::LossKind::died || kind == fleet::LossKind::cut_off) {
      losses.findings.push_back({.check = "reachable",
                                 .host = host.name,
                                 .text = "went down during the " + stage + " stage",
                                 .at_s = os::wall_clock_s(),
                                 .confirmed = true,
                                 .evidence = {loss->what()},
                                 .reproduce = shell_line({"ssh", host.name, "uptime"})});
    } else if (is_finished) {
      losses.unchecked.push_back({stage, {host.name}, loss->what(), true});
    } else {
      losses.warnings.emplace_back(loss->what());
    }
  }
  const bool any =
      !losses.findings.empty() || !losses.unchecked.empty() || !losses.warnings.empty();
  if (any) directory.add(losses);
  return any;
}

// What went wrong must not cost the answer on what was measured until then.
std::optional<Gate> run_to_gate(const stage::Stage& stage, const stage::Context& context,
                                fleet::Fleet& fleet, RunDirectory& directory) {
  try {
    return stage.run(context, fleet, directory);
  } catch (const Error& error) {
    return stage::gate_from(stage.name, error);
  }
}

// The stage as it runs on the hosts that are fit for it, and again without any whose loss stops it.
stage::Stage on_fit_hosts(const stage::Stage& inner) {
  stage::Stage stage = inner;
  stage.read_options = nullptr;
  stage.why_idle = nullptr;
  // The count needs every host, and no answer shows it.
  stage.watching.traffic = false;
  stage.run = [inner](const stage::Context& all, fleet::Fleet& fleet,
                      RunDirectory& directory) -> std::optional<Gate> {
    constexpr int most_tries = 3;
    for (int tries = 1;; ++tries) {
      const stage::Context context = context_for_fit_hosts(all, directory.evidence(), fleet);
      const Hosts& hosts = context.placements.candidate.hosts;
      std::optional<std::string> idle = inner.why_idle ? inner.why_idle(context) : std::nullopt;
      if (hosts.empty() && unfit_hosts(directory.evidence()).empty()) {
        return Gate{inner.name, "no host answers",
                    "check the connection; then go on with --resume"};
      }
      if (hosts.empty()) idle = "no host was fit for it";
      if (idle) {
        directory.add(SkippedStage{inner.name, *idle});
        return std::nullopt;
      }
      std::optional<Gate> gate = run_to_gate(inner, context, fleet, directory);
      const bool lost_any = record_losses(inner.name, !gate, hosts, fleet, directory);
      if (!gate || !lost_any || tries == most_tries) return gate;
    }
  };
  return stage;
}

// A job is laid out for all the hosts, so it runs on all of them or not at all.
stage::Stage full_size_job_stage(const Order& order) {
  const stage::Stage inner = pilot::job_stage(order.setup);
  stage::Stage stage = inner;
  stage.run = [inner](const stage::Context& context, fleet::Fleet& fleet,
                      RunDirectory& directory) -> std::optional<Gate> {
    if (unfit_hosts(directory.evidence()).empty()) {
      os::progress::show("job: on all the hosts", 0);
      return run_to_gate(inner, context, fleet, directory);
    }
    directory.add(SkippedStage{"job", "it needs all the hosts, and not all of them are fit"});
    return std::nullopt;
  };
  return stage;
}

}  // namespace

stage::Context under_terms(stage::Context context, const Agreement& agreement) {
  const stage::Terms& terms = agreement.terms;
  context.options.turn_on("accept", terms);
  context.host_rate = terms.promised ? terms.promised : terms.expected.network;
  return context;
}

std::vector<stage::Stage> acceptance_stages(const Order& order) {
  std::vector<stage::Stage> stages = {host_gate_stage(order), on_fit_hosts(burn::burn_stage()),
                                      on_fit_hosts(fabric::fabric_stage())};
  // Before the soak, so that a slip in the command shows within minutes.
  if (order.agreement.has_job) stages.push_back(full_size_job_stage(order));
  if (order.agreement.soak) stages.push_back(on_fit_hosts(soak_stage(order)));
  return stages;
}

}  // namespace shakedown::acceptance
