#include "job/host/tasks.h"

#include <fmt/format.h>

#include <filesystem>

#include "core/json.h"
#include "fleet/agent/job_sentry.h"
#include "formats/prefixed_document.h"
#include "formats/trace/trace_reader.h"
#include "job/srun/own_allocation.h"
#include "os/files.h"

namespace shakedown::job {
namespace {

// {"pattern"} gives the files that it matches, each with a stamp of its size and time.
Json list_traces(const Json& arguments) {
  Json stamps = Json::object();
  for (const std::string& path : os::paths_matching(arguments.at("pattern").get<std::string>())) {
    const bool folder = std::filesystem::is_directory(path);
    for (const std::string& file : folder ? os::files_under(path) : std::vector{path}) {
      std::error_code gone;
      stamps[file] =
          fmt::format("{} {}", std::filesystem::file_size(file, gone),
                      std::filesystem::last_write_time(file, gone).time_since_epoch().count());
    }
  }
  return stamps;
}

// {"path"} gives a TraceSummary. Traces are large, so they are read where they lie.
Json summarise_trace(const Json& arguments) {
  TextSource text = formats::open_document(arguments.at("path").get<std::string>());
  return formats::read_trace(text);
}

}  // namespace

agent::Tasks supervisor_tasks() {
  return {{"end_job", agent::end_job},          {"find_rival", agent::find_rival},
          {"list_traces", list_traces},         {"narrow_allocation", narrow_allocation},
          {"summarise_trace", summarise_trace}, {"signal_workers", agent::signal_workers},
          {"watch_job", agent::watch_job}};
}

}  // namespace shakedown::job
