#include "pilot/reply.h"

#include "core/json.h"
#include "models/choices.h"
#include "models/plan_text.h"

namespace shakedown::pilot {

Reply pilot_reply(const PilotResult& result) {
  Reply reply = report::verdict_reply(result.evidence, result.verdict);
  const std::optional<models::Worksheet> cost = models::pilot_cost(result.evidence, result.verdict);
  reply.json["cost"] = cost ? models::worksheet_json(*cost) : Json();
  if (cost) {
    reply.text += models::cost_summary(*cost);
    for (const std::string& warning : cost->warnings)
      reply.json["cost"]["notes"].push_back(warning);
  }
  reply.json["report"] = result.report.string();
  reply.text += "Report: " + result.report.string() + "\n";
  return reply;
}

}  // namespace shakedown::pilot
