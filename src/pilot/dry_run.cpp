#include "pilot/dry_run.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/secrets.h"
#include "core/text.h"
#include "document/table.h"
#include "models/plan_text.h"
#include "models/transfer.h"
#include "os/progress.h"
#include "pilot/schedule.h"
#include "pilot/stage.h"
#include "verdict/policy.h"

namespace shakedown::pilot {
namespace {

Setup set_up_for_dry_run(const Recipe& recipe) {
  std::optional<fleet::HostPool> pool;
  try {
    pool = host_pool_of(recipe);
  } catch (const Error& error) {
    // A recipe can be checked far from its cluster.
    if (error.code != ExitCode::could_not_run || !fleet::is_kubernetes(recipe.cluster)) throw;
    os::progress::warn(fmt::format("{}; {}", error.what(), error.next_step));
    pool = fleet::find_host_pool(recipe.cluster.hosts_file);
  }
  const bool zones_known =
      pool && (recipe.cluster.hosts_file || !recipe.cluster.topology_files.empty() ||
               !zones_of(pool->hosts).empty());
  const std::optional<fleet::HostPool> made_up = zones_known ? std::nullopt : made_up_pool(recipe);
  if (!made_up) return set_up(recipe, pool);
  Setup setup = set_up(recipe, made_up);
  setup.plan.warnings.emplace_back(
      "no hosts with zones are known here, so the host names are made up; a real pilot needs "
      "cluster.hosts, cluster.zones or cluster.topology");
  return setup;
}

void add_expected_totals(const Setup& setup, DryRun& plan) {
  const JobRecipe& job = setup.recipe.job;
  const auto host_hours = [&](double seconds) {
    return seconds / 3600 * static_cast<double>(plan.hosts);
  };
  double known_s = 0;
  for (const PlannedStage& stage : plan.stages)
    known_s += stage.expected.value_or(Seconds{0}).count();
  const std::optional<Seconds> run_time = expected_run_time(job);
  if (!run_time) {
    plan.warnings.emplace_back(R"(the job's steps take an unknown time; for an estimate, write )"
                               R"(expected_step = "2s" or the like under [job])");
    return;
  }
  const int added_runs = (plan.looks.back() - plan.looks.front()) * (plan.baseline ? 2 : 1);
  plan.expected = Seconds{known_s};
  plan.expected_host_hours = host_hours(known_s);
  plan.most_host_hours = host_hours(known_s + run_time->count() * added_runs);
}

void price_probes(const Setup& setup, DryRun& plan) {
  double bytes = 0;
  for (const PlannedStage& stage : plan.stages) bytes += stage.probes_bytes;
  const Tariff& tariff = setup.recipe.cost.tariff;
  if (std::ranges::count(tariff.uncharged, "probes") == 0) {
    plan.probes_usd = models::bill_usd(tariff, bytes * (1 + tariff.header_allowance));
  }
  if (bytes == 0) return;
  const std::optional<Bandwidth>& given = setup.host_rate;
  plan.probes_basis = fmt::format(
      "{} at {}; {}", models::quantity_text(bytes, models::Unit::bytes),
      given ? format_bandwidth(*given) + " a host"
            : "an assumed " + format_bandwidth(stage::assumed_stream_rate) + " a connection",
      tariff.name);
}

// A real pilot says so during its first run, when it has seen the steps.
void warn_of_short_window(const Recipe& recipe, DryRun& plan) {
  const auto* steps = std::get_if<std::int64_t>(&recipe.job.spec.measure);
  if (!recipe.baseline || steps == nullptr || *steps >= std::int64_t{fewest_samples_for_p95} ||
      verdict::allows(recipe.policy, verdict::allow_unknown_p95)) {
    return;
  }
  plan.warnings.push_back(fmt::format(
      "job.measure is under the {} steps that a p95 needs, so this pilot could not accept: raise "
      "it, or add \"p95\" to policy.allow",
      fewest_samples_for_p95));
}

std::string planned_side_text(const Placement& side) {
  return fmt::format("{}: {} ({})", side.name, list_briefly(names_of(side.hosts), 16),
                     side.ranks_known
                         ? counted(static_cast<std::size_t>(total_slots(side.hosts)), "slot")
                         : counted(side.hosts.size(), "host") + "; the job starts its own ranks");
}

// Equal lines are given once, with their number.
Lines titled_lines(const std::string& title, const std::vector<std::string>& lines) {
  if (lines.empty()) return {};
  Lines shown{{title + ":"}};
  for (auto line = lines.begin(); line != lines.end();) {
    const auto next =
        std::find_if(line, lines.end(), [&](const auto& other) { return other != *line; });
    shown.items.push_back("  " + *line +
                          (next - line > 1 ? fmt::format("   # {} times", next - line) : ""));
    line = next;
  }
  return shown;
}

std::string host_hours_text(const DryRun& plan) {
  if (!plan.expected_host_hours || !plan.expected) return unknown;
  std::string text = fmt::format("{} ({} held for {}, start-up not counted)",
                                 format_number(*plan.expected_host_hours),
                                 counted(plan.hosts, "host"), format_duration(*plan.expected));
  if (plan.looks.size() > 1 && plan.most_host_hours) {
    text += "; up to " + format_number(*plan.most_host_hours) + " with added runs";
  }
  return text;
}

}  // namespace

DryRun dry_run(const Recipe& recipe) {
  const Setup setup = set_up_for_dry_run(recipe);
  DryRun plan{.baseline = setup.plan.baseline,
              .candidate = setup.plan.candidate,
              .looks = setup.plan.looks,
              .hosts = setup.placements.hosts().size(),
              .warnings = setup.plan.warnings};
  // A dry run's output is what people paste into tickets, so its lines lose their secrets.
  const fleet::Launcher launcher = launcher_of(recipe);
  for (const Host& host : setup.placements.hosts()) {
    plan.launcher_lines.push_back(own_secrets::clean(
        host.name + ": " + shell_line(launcher.command_on(host.name, {"COMMAND"}))));
  }
  for (const stage::Stage& stage : pilot_stages(setup)) {
    if (stage.name == "drill" && !recipe.drill) continue;
    const std::optional<std::string> why = why_skipped(stage, setup);
    stage::Preview preview =
        why ? stage::Preview{"skipped: " + *why, Seconds{0}} : stage.preview(setup);
    for (std::string& line : preview.launch_lines) line = own_secrets::clean(line);
    plan.stages.push_back(
        {stage.name, preview.work, preview.time, preview.launch_lines, preview.probes_bytes});
  }
  add_expected_totals(setup, plan);
  price_probes(setup, plan);
  warn_of_short_window(recipe, plan);
  return plan;
}

Blocks dry_run_blocks(const DryRun& plan) {
  Blocks blocks = {Paragraph{"Dry run: nothing was started."},
                   Lines{{plan.baseline ? planned_side_text(*plan.baseline) : "",
                          planned_side_text(plan.candidate)}},
                   titled_lines("Hosts are reached with", plan.launcher_lines)};
  Table table{.header = {"stage", "work", "expected time"}};
  for (const PlannedStage& stage : plan.stages) {
    blocks.emplace_back(titled_lines("Launch lines of the " + stage.stage, stage.launch_lines));
    table.rows.push_back(
        {stage.stage, stage.work, stage.expected ? format_duration(*stage.expected) : unknown});
  }
  blocks.emplace_back(table);
  if (!plan.probes_basis.empty()) {
    blocks.emplace_back(Lines{
        {fmt::format("Probes between zones: up to about {} ({}).",
                     models::quantity_text(plan.probes_usd, models::Unit::usd), plan.probes_basis),
         "The job's own traffic comes on top. A shorter net.sustain sends less."}});
  }
  blocks.emplace_back(Paragraph{"Expected host-hours: " + host_hours_text(plan)});
  return blocks;
}

}  // namespace shakedown::pilot
