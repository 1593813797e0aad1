#include "collective/nccl/job_library.h"

#include <cstdint>
#include <vector>

#include "core/error.h"
#include "core/text.h"
#include "os/process.h"

namespace shakedown::collective {
namespace {

constexpr Seconds library_question_limit{20};

std::string value_for_job(const Environment& env, const std::string& name) {
  return env.contains(name) ? env.at(name) : os::environment_value(name).value_or("");
}

// Empty if it fails. Through `env`, so that the job's own PATH counts.
std::string output_for_job(std::vector<std::string> argv, const Environment& env) {
  argv.insert(argv.begin(), "/usr/bin/env");
  try {
    const os::Finished run = os::run({.argv = std::move(argv), .env = env}, library_question_limit);
    return run.succeeded() ? run.output : "";
  } catch (const Error&) {
    return "";
  }
}

}  // namespace

std::string job_python_folders(const Environment& env) {
  std::vector<std::string> pythons = {value_for_job(env, job_python_variable)};
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const std::string prefix = value_for_job(env, name);
    if (env.contains(name) && !prefix.empty()) pythons.push_back(prefix + "/bin/python");
  }
  pythons.insert(pythons.end(), {"python3", "python"});
  for (const std::string& python : pythons) {
    if (python.empty()) continue;
    std::string folders = output_for_job(
        {python, "-c", "import sys; print(*sys.path, sys.prefix, sep=chr(10))"}, env);
    if (!folders.empty()) return folders;
  }
  return replace_all(value_for_job(env, "PYTHONPATH"), ":", "\n");
}

std::optional<os::Path> find_job_nccl(const Environment& env) {
  if (const std::string named = value_for_job(env, nccl_library_variable); !named.empty()) {
    return named;
  }
  const std::string preloaded = replace_all(value_for_job(env, "LD_PRELOAD"), ":", " ");
  for (const os::Path file : split_words(preloaded)) {
    if (file.filename().string().starts_with("libnccl.so")) return file;
  }
  const std::string folders = job_python_folders(env);
  std::error_code absent;
  for (const os::Path folder : split(folders, '\n')) {
    if (folder.empty()) continue;
    for (const std::string_view place : {"nvidia/nccl/lib", "torch/lib", "lib"}) {
      if (place == "lib" && !std::filesystem::exists(folder / "conda-meta", absent)) continue;
      os::Path file = folder / place / "libnccl.so.2";
      if (std::filesystem::exists(file, absent)) return file;
    }
  }
  return std::nullopt;
}

std::string version_of_nccl_at(const os::Path& library, const Environment& env) {
  // In a process of its own, since a library runs code as it loads.
  const std::string said =
      output_for_job({os::own_executable(), "nccl-worker", "--", "version", library}, env);
  if (!said.empty()) return std::string(trim(said));
  std::error_code absent;
  const std::string name = std::filesystem::weakly_canonical(library, absent).filename();
  if (name.starts_with("libnccl.so.2.")) return replace_all(name, "libnccl.so.", "");
  // pip keeps nvidia_nccl_cu12-2.27.5.dist-info beside nvidia/nccl/lib.
  const os::Path packages = library.parent_path().parent_path().parent_path().parent_path();
  for (const auto& entry : std::filesystem::directory_iterator(packages, absent)) {
    const std::string package = entry.path().stem();
    if (package.starts_with("nvidia_nccl") && entry.path().extension() == ".dist-info") {
      return package.substr(package.find('-') + 1);
    }
  }
  const std::uintmax_t size = std::filesystem::file_size(library, absent);
  return absent ? "" : name + " of " + counted(size, "byte");
}

}  // namespace shakedown::collective
