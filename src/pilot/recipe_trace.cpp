#include "pilot/recipe_trace.h"

#include "core/json.h"
#include "core/text.h"
#include "formats/trace/trace_profile.h"
#include "formats/trace/trace_reader.h"
#include "os/walk.h"
#include "pilot/placeholders.h"

namespace shakedown::pilot {

void read_job_trace(const OptionValue& value, JobRecipe& job) {
  const std::vector<OptionValue> items = value.items();
  std::vector<std::string> paths;
  for (const OptionValue& item : items) {
    const std::string text = read_step_file(item);
    if (contains(text, "{scratch}")) {
      if (items.size() > 1 || !text.starts_with("{scratch}/")) {
        throw item.wrong("must be one pattern that starts with {scratch}/, or name files",
                         R"(write trace = "{scratch}/traces/*.json")");
      }
      job.spec.trace = text;
      return;
    }
    const std::vector<std::string> found = std::filesystem::exists(item.path())
                                               ? std::vector{item.path().string()}
                                               : os::paths_matching(item.path());
    if (found.empty()) {
      throw item.wrong("matches no file at " + item.path().string(),
                       "name traces on this machine, or those that the job writes under {scratch}");
    }
    paths.insert(paths.end(), found.begin(), found.end());
  }
  if (paths.empty()) throw value.wrong("is empty", "name a trace, or remove the key");
  job.profile = formats::profile_of(formats::read_traces(paths));
}

}  // namespace shakedown::pilot
