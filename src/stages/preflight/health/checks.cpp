#include "stages/preflight/health/checks.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "core/text.h"

namespace shakedown::preflight {

const Checks& all_checks() {
  static const Checks all = [] {
    Checks checks;
    for (const auto family : {inventory_checks, gpu_checks, board_checks, setup_checks,
                              device_checks, software_checks, network_checks}) {
      for (Check& check : family()) checks.push_back(std::move(check));
    }
    return checks;
  }();
  return all;
}

Source tool_source(std::vector<std::string> argv) {
  std::string name = argv.at(0);
  return {std::move(name),
          [argv = std::move(argv)](const auto&, const auto&) { return Invocation{argv}; }};
}

// head starts each file with the line "==> PATH <==".
Source file_source(std::string name, const std::string& patterns) {
  Source source =
      tool_source({"/bin/sh", "-c", "head -v -c 65536 -- " + patterns + " 2>/dev/null"});
  return {std::move(name), std::move(source.invocation), "head"};
}

std::map<std::string, std::string> files_read(const HostReadings& host, const std::string& name) {
  static const RE2 heading("==> (.+) <==");
  std::map<std::string, std::string> files;
  for (const ToolOutput* run : host.runs_of(name)) {
    std::string path;
    for (const std::string_view line : split(run->text, '\n')) {
      if (RE2::FullMatch(std::string(line), heading, &path)) {
        files[path].clear();
      } else if (!path.empty()) {
        files[path].append(line).push_back('\n');
      }
    }
  }
  for (auto& [path, text] : files) text = std::string(trim(text));
  return files;
}

CheckResult check_passed(std::string detail) {
  return {"", HealthState::pass, std::move(detail), std::nullopt};
}

CheckResult check_warned(std::string detail, std::string next_step) {
  return {"", HealthState::warn, std::move(detail), std::move(next_step)};
}

CheckResult check_failed(std::string detail, std::string next_step) {
  return {"", HealthState::fail, std::move(detail), std::move(next_step)};
}

CheckResult check_not_made(std::string why) {
  return {"", HealthState::unchecked, std::move(why), std::nullopt};
}

std::string why_tool_told_nothing(const HostReadings& host, const std::string& tool) {
  const std::vector<const ToolOutput*> runs = host.runs_of(tool);
  if (runs.empty()) return "there is no output of " + tool;
  const ToolOutput& run = *runs.front();
  if (run.missing) return tool + " is not on PATH";
  const std::string_view last_line = trim(split(trim(run.text), '\n').back());
  if (run.exit_code.value_or(0) == 0) return "the output of " + tool + " does not tell";
  constexpr std::size_t longest_quote = 200;
  return fmt::format("{} exited with code {}{}{}", tool, run.exit_code.value_or(0),
                     last_line.empty() ? "" : ": ", last_line.substr(0, longest_quote));
}

std::string list_faults(const std::set<std::string>& faults) {
  return list_briefly({faults.begin(), faults.end()}, 4);
}

std::string describe_odd_value(const std::string& what, const std::string& value,
                               const Census& census) {
  std::vector<std::string> leaders = census.leaders();
  const std::size_t each = census.hosts_by_value.at(leaders.front());
  const bool is_tied = std::erase(leaders, value) > 0;
  if (leaders.empty()) return "";
  if (census.hosts == 2) {
    return fmt::format("{} is {} here and {} on the other host, and either may be the odd one",
                       what, value, leaders.front());
  }
  return fmt::format("{} is {} here and {} on {} of {} hosts{}", what, value, list_briefly(leaders),
                     each * leaders.size(), census.hosts,
                     is_tied ? ", and with no majority either may be the odd one" : "");
}

std::optional<CheckResult> wrong_device_count(int count, const std::string& noun,
                                              const WantedDevices& wanted) {
  if (count == wanted.count || (count > wanted.count && !wanted.is_exact)) return std::nullopt;
  return check_failed(
      fmt::format("{}, where {} {}", counted(static_cast<std::size_t>(count), noun), wanted.says,
                  wanted.count),
      "check that the job is given every device; then reboot the host, or replace it" +
          std::string(wanted.is_exact ? "" : "; if it should have no more, state the count"));
}

}  // namespace shakedown::preflight
