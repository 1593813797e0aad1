#include "core/text.h"
#include "supervise/standing.h"

namespace shakedown::supervise {
namespace {

bool is_a_consequence(EventKind kind) {
  using enum EventKind;
  return kind == blamed || kind == benched || kind == cordoned || kind == cleared ||
         kind == replaced || kind == shrunk || kind == reordered || kind == waiting;
}

bool is_an_incident(const JournalEvent& event) {
  const std::optional<StopCause> cause = event.stop_cause();
  return event.event == EventKind::slowed || event.event == EventKind::stalled ||
         (event.event == EventKind::stopped && cause != StopCause::finished && !is_meant(cause));
}

Incident incident_of(const JournalEvent& event, int attempt) {
  return {.at_s = event.at_s,
          .cause = event.cause.value_or(
              name_of(event.event == EventKind::stalled ? StopCause::hang : StopCause::slowdown)),
          .step = event.step,
          .text = event.text,
          .attempt = attempt,
          .stopped = event.event == EventKind::stopped,
          .culprits = culprits_in(event),
          .places = event.details.value("places", std::vector<diagnose::Crowd>{}),
          .evidence = event.details.value("evidence", std::optional<std::string>{})};
}

}  // namespace

std::vector<Incident> incidents_in(const JournalEvents& events) {
  std::vector<Incident> incidents;
  int attempt = 0;
  for (const JournalEvent& event : events) {
    if (event.event == EventKind::started) ++attempt;
    if (is_an_incident(event)) {
      Incident incident = incident_of(event, attempt);
      // More news of one slowdown or stall, or the stop that it leads to.
      if (!incidents.empty() && incidents.back().attempt == attempt &&
          incidents.back().cause == incident.cause && !incidents.back().stopped &&
          !incidents.back().is_over &&
          (incident.cause != name_of(StopCause::hang) || incidents.back().step == incident.step)) {
        incident.at_s = incidents.back().at_s;
        incident.consequences = incidents.back().consequences;
        incidents.pop_back();
      }
      incidents.push_back(std::move(incident));
    } else if (event.event == EventKind::sped_up) {
      for (Incident& slowdown : incidents) {
        if (slowdown.attempt != attempt || slowdown.cause != name_of(StopCause::slowdown) ||
            slowdown.is_over)
          continue;
        slowdown.is_over = true;
        slowdown.consequences.push_back(event.text);
      }
    } else if (!incidents.empty() && is_a_consequence(event.event)) {
      // A blame or a cordon often repeats what happened.
      const std::string& known = incidents.back().text;
      if (event.text != known) {
        incidents.back().consequences.push_back(replace_all(event.text, ": " + known, ""));
      }
    }
  }
  return incidents;
}

}  // namespace shakedown::supervise
