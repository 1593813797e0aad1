#include "cli/pilot_reply.h"

#include "plan/choices.h"
#include "report/plan_text.h"

namespace shakedown::cli {

Reply pilot_reply(const pilot::PilotResult& result) {
  Reply reply = verdict_reply(result.evidence, result.verdict);
  const std::optional<plan::Worksheet> cost = plan::pilot_cost(result.evidence, result.verdict);
  reply.json["cost"] = cost ? report::worksheet_json(*cost) : Json();
  if (cost) {
    reply.text += report::cost_summary(*cost);
    for (const std::string& warning : cost->warnings)
      reply.json["cost"]["notes"].push_back(warning);
  }
  reply.json["report"] = result.report.string();
  reply.text += "Report: " + result.report.string() + "\n";
  return reply;
}

}  // namespace shakedown::cli
