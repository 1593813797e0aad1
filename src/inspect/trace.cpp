#include "core/json.h"
#include "formats/trace/trace_profile.h"
#include "formats/trace/trace_reader.h"
#include "formats/trace/trace_tables.h"
#include "inspect/inspections.h"

namespace shakedown::inspect {

Reply inspect_trace(TextSource& text) {
  const TraceSummary trace = formats::read_trace(text);
  Reply reply{.json = trace,
              .text = formats::profile_text(formats::profile_of({trace})),
              .warnings = trace.warnings};
  reply.json.erase("source");
  reply.json.erase("warnings");
  return reply;
}

}  // namespace shakedown::inspect
