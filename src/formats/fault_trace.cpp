#include "formats/fault_trace.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <utility>

#include "core/text.h"
#include "text/json_text.h"

namespace shakedown::formats {
namespace {

struct FaultEvent {
  double time_s = 0;
  bool ends = false;
  std::string host;
  std::string level;
  std::string whole_type;
};

FaultEvent fault_event_of(const JsonValue& event, const JsonDocument& document, std::size_t index) {
  const auto refusal = [&](const std::string& cause) {
    return bad_input(document.where_is("node_id", index), cause,
                     "each event needs node_id, event_time (a number of days) and event_type "
                     "(fault_start or fault_end)");
  };
  const JsonValue& host = member(event, "node_id");
  if (!host.is_number_integer() && !text_member(event, "node_id")) {
    throw refusal("event " + std::to_string(index + 1) + " has no node_id");
  }
  const std::string type = text_member(event, "event_type").value_or("");
  if (type != "fault_start" && type != "fault_end") {
    throw refusal("event_type " + in_quotes(type) + " is not known");
  }
  const std::optional<double> days = numeric_member(event, "event_time");
  // Unix seconds would pass for days, and make every rate 86,400 times too low.
  if (!days || std::abs(*days) > 1e5) {
    throw refusal("event_time " + in_quotes(member(event, "event_time").dump()) +
                  " is not a number of days");
  }
  const JsonValue& fault_type = member(event, "fault_type");
  return {*days * 86400, type == "fault_end", text_member(event, "node_id").value_or(host.dump()),
          text_member(fault_type, "Level").value_or("unknown"), fault_type.dump()};
}

std::vector<FaultEvent> fault_events_in(TextSource& source) {
  std::vector<FaultEvent> events;
  JsonText documents(source);
  while (const std::optional<JsonDocument> document = documents.next()) {
    if (!document->value.is_array()) {
      events.push_back(fault_event_of(document->value, *document, 0));
      continue;
    }
    for (std::size_t index = 0; index < document->value.size(); ++index) {
      events.push_back(fault_event_of(document->value[index], *document, index));
    }
  }
  // A fault may end at the moment that it starts.
  std::ranges::stable_sort(
      events, {}, [](const FaultEvent& event) { return std::pair(event.time_s, event.ends); });
  return events;
}

}  // namespace

bool claims_fault_trace(std::string_view head) {
  return starts_like_json(head) && contains(head, "\"event_type\"") &&
         (contains(head, "\"fault_start\"") || contains(head, "\"fault_end\""));
}

FaultTrace read_fault_trace(TextSource& source) {
  const std::vector<FaultEvent> events = fault_events_in(source);
  FaultTrace trace;
  std::map<std::pair<std::string, std::string>, std::deque<std::size_t>> open;
  std::size_t unmatched = 0;
  for (const FaultEvent& event : events) {
    std::deque<std::size_t>& oldest_first = open[{event.host, event.whole_type}];
    if (!event.ends) {
      oldest_first.push_back(trace.faults.size());
      trace.faults.push_back({event.host, event.level, event.time_s});
    } else if (oldest_first.empty()) {
      ++unmatched;
    } else {
      trace.faults[oldest_first.front()].end_s = event.time_s;
      oldest_first.pop_front();
    }
  }
  if (trace.faults.empty()) {
    throw bad_input({source.where().file}, "holds no fault_start event",
                    "give a trace with at least one fault");
  }
  trace.first_event_s = events.front().time_s;
  trace.last_event_s = events.back().time_s;
  if (unmatched > 0) {
    trace.warnings.push_back("left out " + counted(unmatched, "fault_end event") +
                             " with no open fault of the same node_id and fault_type");
  }
  return trace;
}

}  // namespace shakedown::formats
