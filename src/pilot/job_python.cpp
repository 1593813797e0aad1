#include "pilot/job_python.h"

#include <re2/re2.h>

#include "collective/nccl/job_library.h"
#include "core/text.h"

namespace shakedown::pilot {

Environment with_job_python(Environment env, const Recipe& recipe) {
  static const RE2 program(
      R"((?:^|[\s"'])([\w./+-]*bin/)(?:(python[\d.]*)|torchrun|deepspeed|accelerate|activate)\b)");
  const job::JobSpec& job = recipe.job.spec;
  const auto* command = std::get_if<std::string>(&job.work);
  if (command == nullptr) return env;
  std::string folder;
  std::string name;
  if (!RE2::PartialMatch(*command, program, &folder, &name)) {
    if (!contains(*command, "uv run ")) return env;
    folder = ".venv/bin/";
  }
  env.emplace(collective::job_python_variable,
              os::Path(job.directory) / folder / (name.empty() ? "python" : name));
  return env;
}

}  // namespace shakedown::pilot
