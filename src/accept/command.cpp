#include <fmt/format.h>

#include <algorithm>

#include "accept/commands.h"
#include "accept/order.h"
#include "core/host_line.h"
#include "core/secrets.h"
#include "core/text.h"
#include "document/cells.h"
#include "models/plan_text.h"
#include "models/transfer.h"
#include "pilot/dry_run.h"
#include "pilot/pilot.h"
#include "pilot/save_guard.h"
#include "report/acceptance/pages.h"

namespace shakedown::acceptance {
namespace {

struct PlannedAcceptance {
  std::size_t hosts = 0;
  stage::Terms terms;
  std::vector<pilot::PlannedStage> stages;
  Seconds expected{};
  double expected_host_hours = 0;
  // About the most that its probes send between zones, and what that costs.
  double probes_bytes = 0;
  double probes_usd = 0;
  bool dry_run = true;
};
SHAKEDOWN_FIELDS(PlannedAcceptance, hosts, terms, stages, expected, expected_host_hours,
                 probes_bytes, probes_usd, dry_run)

using AcceptAnswer = Answer<std::variant<JudgedCluster, PlannedAcceptance>>;

AcceptAnswer plan_acceptance(const Order& order) {
  const stage::Context context = under_terms(order.setup, order.agreement);
  const Hosts hosts = context.placements.hosts();
  PlannedAcceptance plan{.hosts = hosts.size(), .terms = order.agreement.terms};
  Table table{.header = {"stage", "work", "expected time"}};
  for (const stage::Stage& stage : acceptance_stages(order)) {
    stage::Preview preview = stage.preview(context);
    for (std::string& line : preview.launch_lines) line = own_secrets::clean(line);
    plan.stages.push_back(
        {stage.name, preview.work, preview.time, preview.launch_lines, preview.probes_bytes});
    plan.expected += preview.time.value_or(Seconds{0});
    plan.probes_bytes += preview.probes_bytes;
    table.rows.push_back(
        {stage.name, preview.work, preview.time ? format_duration(*preview.time) : unknown});
  }
  plan.expected_host_hours = plan.expected.count() / 3600 * static_cast<double>(plan.hosts);
  const Tariff& tariff = order.setup.recipe.cost.tariff;
  if (std::ranges::count(tariff.uncharged, "probes") == 0) {
    plan.probes_usd = models::bill_usd(tariff, plan.probes_bytes * (1 + tariff.header_allowance));
  }
  Lines lines{
      {fmt::format("Dry run: nothing was started. {} would be held for about {} ({} "
                   "host-hours), not counting start-up or any stage of unknown time.",
                   counted(plan.hosts, "host"), format_duration(plan.expected),
                   format_number(plan.expected_host_hours))}};
  if (zones_of(hosts).size() > 1) {
    lines.items.push_back(
        fmt::format("Traffic between zones would cost up to about {} ({}; {}).{}",
                    models::quantity_text(plan.probes_usd, models::Unit::usd),
                    models::quantity_text(plan.probes_bytes, models::Unit::bytes), tariff.name,
                    order.agreement.has_job ? " The job's own comes on top." : ""));
  } else if (zones_of(hosts).empty()) {
    lines.items.emplace_back("No zones are known, so no traffic between them is priced.");
  }
  if (order.earlier) lines.items.emplace_back("Hosts that passed before will be left idle.");
  return {plan, {lines, table}, order.setup.plan.warnings};
}

void write_results(const os::Path& out, const Evidence& evidence, JudgedCluster& judged) {
  const auto write = [&](const char* name, const std::string& text) {
    const os::Path path = std::filesystem::canonical(out) / name;
    os::write_file_atomically(path, text);
    return path.string();
  };
  std::string good;
  for (std::size_t i = 0; i < judged.hosts.size(); ++i) {
    if (judged.hosts[i].is_good()) good += hosts_file_line(evidence.plan.candidate.hosts[i]) + "\n";
  }
  judged.good_hosts = write("good.hosts", good);
  judged.claim = write("claim.md", to_markdown(claim_document(evidence, judged)));
  judged.report = write("report.html", to_html(cluster_document(evidence, judged)));
}

AcceptAnswer answer_accept(const Arguments& arguments) {
  const Order order = read_order(arguments);
  if (arguments.has("--dry-run")) return plan_acceptance(order);
  const std::string out = arguments.find("--out").value_or("");
  if (out.empty()) {
    throw bad_input({"--out"}, "an acceptance needs a folder for its records",
                    "add --out DIR, or --dry-run to start nothing");
  }
  if (order.agreement.has_job) pilot::refuse_harmful_saves(order.setup, out);
  RunDirectory directory = pilot::open_run(order.setup, out, arguments.has("--resume"));
  if (!agreement_in(directory.evidence())) directory.add(order.agreement);
  pilot::climb(order.setup, acceptance_stages(order), directory);
  JudgedCluster judged = judge_cluster(directory.evidence());
  write_results(out, directory.evidence(), judged);
  const auto answer = cluster_answer(directory.evidence(), judged);
  return {answer.record, answer.shown, answer.warnings, answer.exit};
}

}  // namespace

Command accept_command() {
  std::vector<Option> options = {
      {"--out", "DIR", "A new folder for the records, the report and the claim"},
      {"--resume", "", "Go on with the acceptance in DIR, repeating nothing finished"},
      {"--dry-run", "", "Start nothing; print the time, and the price of traffic between zones"}};
  std::ranges::move(order_flags(), std::back_inserter(options));
  return {.name = "accept",
          .summary = "Accept or reject one cluster, and write the claim to its provider",
          .example = "accept --hosts hosts.txt --instance-type p5.48xlarge --out delivery",
          .options = fleet::with_cluster_options(options),
          .answer = answer_accept};
}

}  // namespace shakedown::acceptance
