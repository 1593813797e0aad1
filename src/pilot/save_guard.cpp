#include "pilot/save_guard.h"

#include <fmt/format.h>

#include "core/text.h"
#include "fleet/gang.h"
#include "pilot/save_targets.h"

namespace shakedown::pilot {
namespace {

constexpr Seconds save_probe_limit{60};

void refuse_found_target(const Recipe& recipe, std::string_view line, const std::string& place) {
  const std::size_t tab = line.find('\t');
  if (tab == std::string_view::npos) return;
  throw bad_input(
      recipe.job.where,
      fmt::format("the job would save into {} (by {}), which exists {}; its runs could overwrite a "
                  "real checkpoint, or resume from one",
                  in_quotes(line.substr(tab + 1)), line.substr(0, tab), place),
      "point it at {scratch}, a fresh folder for each run; if this is meant, or the job only reads "
      "there, " +
          std::string(recipe.purpose == Purpose::pilot ? "set overwrite = true under [job]"
                                                       : "add --overwrite"));
}

void refuse_saves_on_hosts(const Setup& setup, const Placement& side) {
  const job::JobSpec& job = setup.recipe.job.spec;
  const std::string probe = save_target_probe(job, side);
  if (probe.empty()) return;
  // The pilot itself reports a host that cannot be reached.
  fleet::Fleet fleet{launcher_of(setup.recipe), side.hosts, {.keep_going = true}};
  fleet::Gang gang{fleet};
  for (const Host& host : side.hosts) {
    if (fleet.is_lost(host.name)) continue;
    gang.start(host.name, {{fleet.facts(host.name).shell, "-c", probe}, {}, job.directory}, "");
  }
  const auto refuse = [&](const std::string& host, const fleet::OutputLine& line) {
    if (!line.on_stderr) refuse_found_target(setup.recipe, line.text, "on " + host);
  };
  if (!gang.listen(os::Deadline{save_probe_limit}, {.on_line = refuse})) {
    throw could_not_run("a host cannot tell whether the folder that the job saves into exists",
                        "check the file system that holds it");
  }
}

}  // namespace

void refuse_saves_on_this_machine(const Recipe& recipe) {
  const job::JobSpec& job = recipe.job.spec;
  std::error_code absent;
  // Without a directory, only the hosts know where the job starts.
  const std::string start =
      std::filesystem::is_directory(job.directory, absent) ? job.directory : "/proc";
  for (const auto& side : {recipe.baseline, std::optional(recipe.candidate)}) {
    if (recipe.job.overwrite || !side) continue;
    const std::string probe = save_target_probe(job, {.name = side->name, .env = side->env});
    if (probe.empty()) continue;
    const std::string found =
        os::run({{"/bin/sh", "-c", probe}, {}, start}, save_probe_limit).output;
    refuse_found_target(recipe, split(found, '\n').front(), "already");
  }
}

void refuse_harmful_saves(const Setup& setup, const os::Path& out) {
  if (setup.recipe.job.overwrite) return;
  std::error_code absent;
  if (is_run_directory(out) && !std::filesystem::is_empty(out / "output", absent) && !absent)
    return;
  refuse_saves_on_this_machine(setup.recipe);
  for (const Placement& side : setup.placements.sides()) refuse_saves_on_hosts(setup, side);
}

}  // namespace shakedown::pilot
