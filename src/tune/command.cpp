#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "job/window.h"
#include "models/plan_text.h"
#include "pilot/dry_run.h"
#include "pilot/pilot.h"
#include "pilot/save_guard.h"
#include "pilot/schedule.h"
#include "pilot/stage.h"
#include "records/nccl_log.h"
#include "stages/tuning/stage.h"
#include "text/text_source.h"
#include "tune/commands.h"
#include "tune/trials.h"
#include "verdict/judge.h"
#include "verdict/policy.h"

namespace shakedown::tune {
namespace {

using tuning::Conclusion;

pilot::Setup setup_with(pilot::Setup setup, const Conclusion& conclusion) {
  if (conclusion.candidate.empty()) return setup;
  PilotPlan& plan = setup.plan;
  const std::vector<Difference> before = verdict::differing_variables(plan);
  setup.placements.candidate = adjusted(setup.placements.candidate, conclusion.candidate);
  plan.candidate = adjusted(plan.candidate, conclusion.candidate);
  if (plan.baseline && setup.placements.baseline) {
    setup.placements.baseline = adjusted(*setup.placements.baseline, conclusion.baseline);
    plan.baseline = adjusted(*plan.baseline, conclusion.baseline);
  }
  // The user listed these to be varied. What the logs show of the work is still compared.
  for (const Difference& difference : verdict::differing_variables(plan)) {
    if (!difference.allowed &&
        std::ranges::count(before, difference.setting, &Difference::setting) == 0) {
      plan.policy.allow.push_back(difference.setting);
    }
  }
  plan.warnings.push_back("the verdict holds only with what tune gave the candidate: " +
                          tuning::adjustment_text(conclusion.candidate));
  return setup;
}

// What our own choice of settings spoiled must not count against the candidate.
std::optional<Gate> gate_for_harm(const Evidence& evidence) {
  const Conclusion conclusion = tuning::conclusion_in(evidence);
  if (!conclusion.did_harm) return std::nullopt;
  return Gate{"tune",
              "the full runs were made with " + tuning::adjustment_text(conclusion.candidate) +
                  ", which may have harmed them",
              "Tune again into a new folder, without that value or with a longer tune.measure."};
}

// `work` may throw a Gate.
stage::Stage stage_of_trials(bool (*is_finished)(const Conclusion&),
                             std::function<void(fleet::Fleet&)> work) {
  const auto run = [work = std::move(work)](const auto&, fleet::Fleet& fleet,
                                            RunDirectory& directory) -> std::optional<Gate> {
    try {
      work(fleet);
    } catch (const Gate& gate) {
      return gate;
    }
    return gate_for_harm(directory.evidence());
  };
  return {.name = "tune",
          .is_finished =
              [=](const auto&, const Evidence& evidence) {
                return is_finished(tuning::conclusion_in(evidence));
              },
          .gate_before = gate_for_harm,
          .run = run,
          // Each trial has a count of its own.
          .watching = {.monitor = false, .traffic = false}};
}

// A pilot with a search before its job's runs, which are then made with what the search found.
void run_tune(const pilot::Setup& plain, const TuneOptions& options, const os::Path& out,
              bool resume) {
  if (is_run_directory(out) &&
      !(resume && read_frozen_inputs(out).contains(tuning::search_input))) {
    throw bad_input({out.string()}, "this folder already holds a run",
                    "choose another --out; --resume goes on with a run that tune began");
  }
  // The job's and the drill's stages refer to it, and so see what the search has found.
  pilot::Setup tuned = plain;
  tuned.frozen[tuning::search_input] = "on";
  RunDirectory directory = pilot::open_run(tuned, out, resume);
  const auto adopt = [&] {
    const Conclusion conclusion = tuning::conclusion_in(directory.evidence());
    if (conclusion.candidate.empty()) return;
    tuned = setup_with(tuned, conclusion);
    if (directory.evidence().runs.empty()) directory.replace_plan(tuned.plan, tuned.frozen);
  };
  adopt();

  const stage::Stage searching = stage_of_trials(
      [](const Conclusion& conclusion) { return conclusion.ending != Ending::unfinished; },
      [&](fleet::Fleet& fleet) {
        if (auto gate = pilot::try_zones(plain, fleet, directory)) throw Gate(*gate);
        directory.add(search_on_hosts(plain, options, fleet, directory));
        adopt();
      });
  const stage::Stage bearing_out = stage_of_trials(
      [](const Conclusion& conclusion) { return conclusion.is_final && !conclusion.did_harm; },
      [&](fleet::Fleet& fleet) { directory.add(borne_out(plain, options, fleet, directory)); });
  std::vector<stage::Stage> rungs = pilot::pilot_stages(tuned);
  const auto job =
      rungs.insert(std::ranges::find(rungs, "job", &stage::Stage::name), searching) + 1;
  rungs.insert(job + 1, bearing_out);
  pilot::climb(tuned, rungs, directory);
}

struct TunedPilot {
  Flat<report::JudgedPilot> pilot;
  Ending tuning = Ending::unfinished;
  tuning::Adjustment best;
  // What the baseline's runs were made with.
  tuning::Adjustment baseline_settings;
  // Of `best`: the candidate's throughput with it, over that without.
  std::optional<Estimate> gain;
  std::size_t untried = 0;
  std::vector<tuning::Trial> trials;
};
SHAKEDOWN_FIELDS(TunedPilot, pilot, tuning, best, baseline_settings, gain, untried, trials)

struct PlannedSearch {
  std::vector<tuning::Adjustment> settings;
  std::size_t usual_trials = 0;
  std::size_t most_trials = 0;
  std::optional<Seconds> budget;
  // Of all hosts, for the whole command, where the recipe gives a price.
  std::optional<double> expected_usd;
  std::optional<double> most_usd;
};
SHAKEDOWN_FIELDS(PlannedSearch, settings, usual_trials, most_trials, budget, expected_usd, most_usd)

struct PlannedTune {
  Flat<pilot::DryRun> plan;
  PlannedSearch search;
};
SHAKEDOWN_FIELDS(PlannedTune, plan, search)

using TuneAnswer = Answer<std::variant<TunedPilot, PlannedTune>>;

// The transport shows only when the job runs, so the usual one for such hosts is assumed.
Space likely_space(const pilot::Recipe& recipe, const TuneOptions& options,
                   const pilot::DryRun& plan) {
  pilot::Setup setup;
  setup.recipe = recipe;
  setup.placements = {plan.baseline, plan.candidate};
  setup.placements.candidate.env = recipe.candidate.env;
  const bool spans_zones = zones_of(plan.candidate.hosts).size() > 1;
  return space_of(setup, options,
                  {spans_zones ? transport::socket : transport::infiniband, transport::infiniband});
}

void add_search_to_plan(const pilot::Recipe& recipe, const TuneOptions& options,
                        PlannedTune& planned) {
  pilot::DryRun& plan = planned.plan;
  PlannedSearch& search = planned.search;
  pilot::JobRecipe trial = recipe.job;
  trial.spec.measure = trial_window(trial.spec, options);
  const auto time_of = [&](std::size_t trials) -> std::optional<Seconds> {
    const std::optional<Seconds> each = pilot::expected_run_time(trial);
    if (!each) return options.budget;
    const Seconds all = *each * static_cast<double>(trials);
    return std::min(all, options.budget.value_or(all));
  };
  const std::optional<Seconds> usual = time_of(search.usual_trials);
  const std::optional<Seconds> most = options.budget ? options.budget : time_of(search.most_trials);
  const std::optional<Seconds> control = pilot::expected_run_time(recipe.job);
  const auto job =
      plan.stages.insert(std::ranges::find(plan.stages, "job", &pilot::PlannedStage::stage),
                         {"tune",
                          fmt::format("about {} trials of {}, and up to {}", search.usual_trials,
                                      job::describe(trial.spec.measure), search.most_trials),
                          usual});
  plan.stages.insert(job + 2, {"control", "1 run without the settings", control});
  if (!plan.expected || !plan.most_host_hours || !usual || !most || !control) return;
  const double hosts_an_hour = static_cast<double>(plan.hosts) / 3600;
  *plan.expected += *usual + *control;
  plan.expected_host_hours = plan.expected->count() * hosts_an_hour;
  *plan.most_host_hours += (*most + *control).count() * hosts_an_hour;
  if (const auto price = recipe.decision.value_or(Decision{}).host_hour_usd) {
    search.expected_usd = *plan.expected_host_hours * *price;
    search.most_usd = *plan.most_host_hours * *price;
  }
}

Lines search_price_lines(const PlannedTune& planned) {
  const auto& [plan, search] = planned;
  Lines lines;
  if (search.budget) {
    lines.items.push_back(fmt::format(
        "The trials get at most {}, which is {} host-hours.", format_duration(*search.budget),
        format_number(search.budget->count() * static_cast<double>(plan.hosts) / 3600)));
  } else {
    lines.items.emplace_back("Each trial also starts the job anew; tune.budget limits their time.");
  }
  if (plan.most_host_hours) {
    lines.items.push_back("With the longest search it is " + format_number(*plan.most_host_hours) +
                          " host-hours in all.");
  }
  lines.items.push_back(
      search.expected_usd && search.most_usd
          ? fmt::format("The hosts cost about {}, and up to {}.",
                        models::quantity_text(*search.expected_usd, models::Unit::usd),
                        models::quantity_text(*search.most_usd, models::Unit::usd))
          : "For dollars, give decision.host_hour_usd and job.expected_step.");
  return lines;
}

TuneAnswer answer_planned_tune(const pilot::Recipe& recipe, const TuneOptions& options) {
  pilot::refuse_saves_on_this_machine(recipe);
  PlannedTune planned{pilot::dry_run(recipe)};
  const Space space = likely_space(recipe, options, planned.plan);
  const TrialCounts counts = count_trials(space.shapes(), recipe.baseline.has_value());
  planned.search = {{}, counts.usual, counts.most, options.budget};
  Lines settings{{options.defaults ? "Settings to try (those of NCCL follow the job's transport):"
                                   : "Settings to try:"}};
  for (const Knob& knob : space.knobs) {
    for (const tuning::Adjustment& value : knob.values) {
      planned.search.settings.push_back(value);
      settings.items.push_back("  " + tuning::adjustment_text(value));
    }
  }
  add_search_to_plan(recipe, options, planned);
  Blocks blocks = pilot::dry_run_blocks(planned.plan);
  blocks.insert(blocks.begin() + 2, settings);
  blocks.emplace_back(search_price_lines(planned));
  std::vector<std::string> warnings = delivery_warnings(recipe.job.spec, space);
  warnings.insert(warnings.end(), planned.plan.warnings.begin(), planned.plan.warnings.end());
  return {planned, blocks, warnings};
}

TuneAnswer answer_tuned(const pilot::PilotResult& result) {
  const tuning::Conclusion conclusion = tuning::conclusion_in(result.evidence);
  const std::string finding = tuning::finding_text(conclusion);
  Document document = report::pilot_document(result.evidence, result.judged);
  document.notice = finding + (document.notice ? " " + *document.notice : "");
  std::stable_partition(
      document.sections.begin(), document.sections.end(),
      [](const Section& section) { return section.title == tuning::section_title; });
  os::write_file_atomically(result.report, to_html(document));
  TunedPilot tuned{.pilot = result.judged,
                   .tuning = conclusion.ending,
                   .baseline_settings = conclusion.baseline,
                   .untried = conclusion.untried,
                   .trials = tuning::trials_in(result.evidence)};
  if (conclusion.recommends()) {
    tuned.best = conclusion.candidate;
    tuned.gain = conclusion.gain;
  }
  auto judged = result.answer();
  if (std::ranges::any_of(tuned.trials, [&](const tuning::Trial& trial) {
        return trial.placement == candidate_name && !trial.on_collectives && trial.why &&
               trial.settings == conclusion.candidate;
      })) {
    judged.warnings.emplace_back(
        "a trial of the candidate failed with the very settings that were judged; the verdict "
        "does not count it, so read that trial's output");
  }
  Blocks blocks = {Lines{
      {fmt::format("The candidate's verdict is {}, {}.", name_of(result.judged.verdict.verdict),
                   conclusion.candidate.empty() ? "with the recipe's own settings"
                                                : "on fresh runs after tuning"),
       finding}}};
  for (const Blocks& more : {tuning::advice_blocks(result.evidence), judged.shown}) {
    blocks.insert(blocks.end(), more.begin(), more.end());
  }
  return {tuned, blocks, judged.warnings, judged.exit};
}

TuneAnswer answer_tune(const Arguments& arguments) {
  const std::string file = arguments.text("RECIPE");
  const std::string text = read_text(file);
  const pilot::Recipe recipe = pilot::parse_recipe(file, text);
  const TuneOptions options = read_tune_options(file, text);
  if (arguments.has("--dry-run")) return answer_planned_tune(recipe, options);
  pilot::Setup setup = pilot::set_up(recipe, pilot::host_pool_of(recipe));
  const os::Path out = pilot::clear_to_start(arguments, setup);
  run_tune(setup, options, out, arguments.has("--resume"));
  return answer_tuned(pilot::result_in(out));
}

}  // namespace

Command tune_command() {
  return {
      .name = "tune",
      .summary = "Search for settings that speed the candidate up, then judge it on fresh runs",
      .example = "tune pilot.toml --out tuned1",
      .options =
          {{.name = "RECIPE",
            .help = "A pilot's recipe; [tune.env] may list values to try",
            .required = true},
           {.name = "--out", .value = "DIR", .help = "A new folder for the records and the report"},
           {.name = "--resume", .help = "Go on with the search in DIR, repeating nothing finished"},
           pilot::confirm_drill_option(),
           {.name = "--dry-run", .help = "Start nothing; print the settings and what they cost"}},
      .answer = answer_tune};
}

}  // namespace shakedown::tune
