#include <linux/capability.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>

#include "collective/nccl/job_library.h"
#include "core/json.h"
#include "core/secrets.h"
#include "core/text.h"
#include "os/files.h"
#include "os/process.h"
#include "records/host_output.h"
#include "stages/preflight/stage.h"
#include "text/regex.h"

namespace shakedown::preflight {
namespace {

// The end is kept, where a log has its newest lines.
constexpr std::size_t most_tool_output_bytes = std::size_t{8} << 20;

bool tool_is_on_path(const std::string& program, const Environment& env) {
  const auto path = env.find("PATH");
  if (path == env.end() || contains(program, "/")) {
    return ::access(program.c_str(), X_OK) == 0 || os::find_program(program);
  }
  return std::ranges::any_of(split(path->second, ':'), [&](std::string_view folder) {
    return ::access((os::Path(folder) / program).c_str(), X_OK) == 0;
  });
}

void read_tool_stream(const pollfd& polled, os::Descriptor& stream, std::string& text) {
  if (polled.revents != 0 && !os::read_some(stream.get(), text)) stream.close();
  if (text.size() > most_tool_output_bytes) text.erase(0, most_tool_output_bytes / 2);
}

// Takes {program, spec, limit_s}, and runs `spec` if `program` is on PATH. Gives {output, text}:
// a ToolOutput and its text. At the deadline it is ended with all that it started.
Json run_tool(const Json& arguments) {
  auto spec = arguments.at("spec").get<os::ProcessSpec>();
  const Seconds limit{arguments.at("limit_s").get<double>()};
  ToolOutput output;
  if (!tool_is_on_path(arguments.at("program"), spec.env)) {
    output.missing = true;
    return {{"output", output}, {"text", ""}};
  }
  spec.argv.insert(spec.argv.begin(), {os::own_executable(), "keep", "--"});
  const os::Deadline deadline{limit};
  os::Process keeper{spec};
  std::string text;
  std::string errors;
  while ((keeper.output || keeper.errors) && !deadline.passed()) {
    std::array<pollfd, 2> streams{
        {{keeper.output.get(), POLLIN, 0}, {keeper.errors.get(), POLLIN, 0}}};
    ::poll(streams.data(), streams.size(), deadline.left_ms());
    read_tool_stream(streams[0], keeper.output, text);
    read_tool_stream(streams[1], keeper.errors, errors);
  }
  if (const auto status = keeper.wait(deadline)) {
    output.exit_code = status->code;
  } else {
    output.hung_after = limit;
    os::write_all(keeper.input.get(), "0.5\n");
    keeper.wait(os::Deadline{Seconds{5}});
  }
  if (!text.empty() && !text.ends_with('\n') && !errors.empty()) text += '\n';
  return {{"output", output}, {"text", cleaner_for(spec.argv, spec.env).clean(text + errors)}};
}

std::string trimmed_file(const os::Path& path) {
  return std::string(trim(os::read_file(path).value_or("")));
}

// The first group of the first match, or nothing.
std::string captured_in_file(const os::Path& path, const std::string& pattern) {
  return Regex(pattern).search(trimmed_file(path)).text(1);
}

std::optional<std::string> job_variable(const Environment& env, const std::string& name) {
  const auto declared = env.find(name);
  if (declared == env.end()) return os::environment_value(name);
  return declared->second.empty() ? std::nullopt : std::optional(declared->second);
}

void count_host_devices(HostSurvey& survey) {
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator("/sys/bus/pci/devices", absent)) {
    // Class 03 is graphics, which leaves out NVSwitches and sound devices; 12 is accelerators.
    const std::string vendor = trimmed_file(entry.path() / "vendor");
    const std::string kind = trimmed_file(entry.path() / "class");
    const bool is_amd_or_intel_gpu =
        kind.starts_with("0x038") && (vendor == "0x1002" || vendor == "0x8086");
    const std::string driver =
        std::filesystem::read_symlink(entry.path() / "driver", absent).filename();
    if (vendor == "0x10de" && kind.starts_with("0x03")) {
      ++survey.nvidia_pci_devices;
    } else if (kind.starts_with("0x12") || is_amd_or_intel_gpu || driver.starts_with("neuron")) {
      ++survey.other_pci_accelerators;
    }
  }
  for (const auto& entry : std::filesystem::directory_iterator("/sys/class/infiniband", absent)) {
    ++survey.rdma_devices;
    const os::Path driver = std::filesystem::read_symlink(entry.path() / "device/driver", absent);
    if (driver.filename() == "efa") ++survey.efa_devices;
  }
}

std::optional<Bytes> locked_memory_limit() {
  const std::string capabilities = captured_in_file("/proc/self/status", R"(CapEff:\s*(\w+))");
  // In a user namespace the capability does not lift the limit.
  const bool is_exempt = !capabilities.empty() &&
                         ((std::stoull(capabilities, nullptr, 16) >> CAP_IPC_LOCK) & 1U) != 0 &&
                         trimmed_file("/proc/self/uid_map").ends_with("4294967295");
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  if (is_exempt || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return Bytes{limit.rlim_cur};
}

// Along LD_LIBRARY_PATH, and then where the makers' packages put it. Links are followed.
std::optional<os::Path> find_job_library(const Environment& env,
                                         const std::vector<std::string>& names) {
  const std::string folders =
      job_variable(env, "LD_LIBRARY_PATH").value_or("") +
      ":/opt/amazon/ofi-nccl/lib:/opt/amazon/ofi-nccl/lib64"
      ":/opt/amazon/ofi-nccl/lib/x86_64-linux-gnu:/opt/amazon/ofi-nccl/lib/aarch64-linux-gnu"
      ":/usr/local/cuda/lib64:/usr/local/lib:/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu"
      ":/usr/lib64";
  for (const std::string_view folder : split(folders, ':')) {
    for (const std::string& name : names) {
      std::error_code absent;
      os::Path file = std::filesystem::canonical(os::Path(folder) / name, absent);
      if (!folder.empty() && !absent) return file;
    }
  }
  return std::nullopt;
}

void survey_versions(const Environment& env, bool asks_python, HostSurvey& survey) {
  auto& versions = survey.versions;
  versions["EFA driver"] = trimmed_file("/sys/module/efa/version");
  versions["EFA installer"] = captured_in_file("/opt/amazon/efa_installed_packages",
                                               R"((?s).*EFA installer version: (\S+))");
  versions["image"] = captured_in_file("/etc/os-release", R"(PRETTY_NAME="?([^"\n]+))");
  if (const auto build = job_variable(env, "NVIDIA_BUILD_ID")) {
    versions["image"] += ", NVIDIA build " + *build;
  }
  std::optional<os::Path> nccl = asks_python ? collective::find_job_nccl(env) : std::nullopt;
  if (!nccl) nccl = find_job_library(env, {"libnccl.so.2"});
  if (nccl) versions["NCCL"] = collective::version_of_nccl_at(*nccl, env);
  if (const auto plugin = find_job_library(env, {"libnccl-net.so", "libnccl-net-ofi.so"})) {
    survey.plugin_path = plugin->string();
    const std::string named = captured_in_file(*plugin, R"((aws-ofi-nccl \d[\w.-]*))");
    std::error_code unreadable;
    versions["NCCL plugin"] =
        !named.empty() ? named
                       : plugin->filename().string() + " of " +
                             counted(std::filesystem::file_size(*plugin, unreadable), "byte");
  }
  std::erase_if(versions, [](const auto& entry) { return entry.second.empty(); });
}

Json survey_host(const Json& arguments) {
  const auto env = arguments.at("env").get<Environment>();
  HostSurvey survey;
  survey.product = trimmed_file("/sys/devices/virtual/dmi/id/product_name");
  count_host_devices(survey);
  survey.memlock = locked_memory_limit();
  survey.fi_provider = job_variable(env, "FI_PROVIDER");
  survey.fi_provider_is_declared = env.contains("FI_PROVIDER");
  survey.cuda_version = job_variable(env, "CUDA_VERSION");
  survey.has_fi_pingpong = os::find_program(host_tool::fi_pingpong).has_value();
  survey_versions(env, arguments.value("asks_python", true), survey);
  return survey;
}

}  // namespace

agent::Tasks preflight_tasks() {
  const auto read_clock = [](const Json&) -> Json { return os::wall_clock_s(); };
  return {{"read_clock", read_clock}, {"run_tool", run_tool}, {"survey_host", survey_host}};
}

}  // namespace shakedown::preflight
