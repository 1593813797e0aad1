#include "report/reply.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "core/json.h"
#include "core/text.h"
#include "os/progress.h"
#include "report/pilot_report.h"
#include "stages/collectives/curve_table.h"
#include "stages/monitor/timeline/timeline.h"
#include "verdict/cause/cause.h"
#include "verdict/drill_rule.h"

namespace shakedown::report {
namespace {

// The layers below the job.
void add_layers(const Evidence& evidence, Reply& reply) {
  const std::vector<collectives::CurvePoint> curves = collectives::compare_curves(evidence.sweeps);
  reply.json["curves"] = curves;
  reply.json["timeline"] = monitor::timeline_of(evidence);
  reply.json["profiles"] = evidence.profiles;
  reply.json["imported"] = evidence.imported;
  reply.json["preflight"] = evidence.preflight;
  Json& transport = reply.json["transport"] = Json::array();
  for (const JobRun& run : evidence.runs) {
    if (!run.transport) continue;
    transport.push_back({{"placement", run.placement},
                         {"repetition", run.repetition},
                         {"state", run.transport->state},
                         {"finding", run.transport->finding}});
  }
  if (evidence.imported.empty()) return;
  if (curves.empty() && evidence.sweeps.size() > 1) {
    reply.warnings.emplace_back(
        "the curves were not compared: they share no tool, collective, size and number of ranks");
  }
  if (evidence.runs.empty() && !curves.empty()) {
    reply.text += "\n" + to_terminal(collectives::brief_curve_table(curves));
  }
  std::map<std::string, int> files;
  for (const ImportedFile& file : evidence.imported) ++files[file.kind.value_or("passed over")];
  std::vector<std::string> kinds;
  kinds.reserve(files.size());
  for (const auto& [kind, count] : files) kinds.push_back(fmt::format("{} {}", count, kind));
  reply.text += "Other files, shown by --report and --json: " + join(kinds, ", ") + "\n";
}

}  // namespace

Json drill_json(const Evidence& evidence, const std::string& placement) {
  const DrillResult* drill = verdict::finished_drill(evidence, placement);
  return drill != nullptr ? Json(*drill) : Json();
}

Reply verdict_reply(const Evidence& evidence, const Verdict& verdict) {
  const verdict::Cause cause = verdict::find_cause(evidence, verdict);
  Reply reply{
      .json = verdict,
      .text = terminal_summary(evidence, verdict, cause, os::progress::wants_colour(STDOUT_FILENO)),
      .warnings = evidence.plan.warnings};
  reply.json.erase("warnings");
  for (const std::string& warning : verdict.warnings) {
    if (std::ranges::find(reply.warnings, warning) == reply.warnings.end()) {
      reply.warnings.push_back(warning);
    }
  }
  reply.json["cause"] = cause;
  add_layers(evidence, reply);
  reply.json["drill"] = drill_json(evidence, candidate_name);
  reply.json["baseline_drill"] = drill_json(evidence, baseline_name);
  if (verdict.verdict == Outcome::reject) reply.exit = ExitCode::rejected;
  if (verdict.verdict == Outcome::inconclusive) reply.exit = ExitCode::inconclusive;
  return reply;
}

}  // namespace shakedown::report
