#include "job/host/traces.h"

#include <fmt/format.h>

#include <filesystem>

#include "core/json.h"
#include "formats/prefixed_document.h"
#include "formats/trace/trace_reader.h"
#include "os/walk.h"

namespace shakedown::job {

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

Json summarise_trace(const Json& arguments) {
  TextSource text = formats::open_document(arguments.at("path").get<std::string>());
  return formats::read_trace(text);
}

}  // namespace shakedown::job
