#include <poll.h>
#include <unistd.h>

#include <array>

#include "core/json.h"
#include "core/secrets.h"
#include "core/text.h"
#include "os/files.h"
#include "os/process.h"
#include "records/host_output.h"
#include "stages/preflight/host/checks.h"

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

}  // namespace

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

Json read_clock(const Json& /*arguments*/) { return os::wall_clock_s(); }

}  // namespace shakedown::preflight
