#include "fleet/bootstrap.h"

#include <fmt/format.h>

#include "core/text.h"

namespace shakedown::fleet {

std::vector<os::Path> agent_programs() {
  // The binary may be upgraded during a long run, and we must still reach our agents.
  std::vector<os::Path> programs = {"/proc/self/exe"};
  const os::Path worker = os::own_executable().parent_path() / "shakedown-mpi";
  if (std::filesystem::exists(worker)) programs.push_back(worker);
  return programs;
}

std::vector<std::string> bootstrap_command(const std::string& prelude, const std::string& name,
                                           const std::string& known_path) {
  const std::vector<os::Path> programs = agent_programs();
  const std::string agent = name.empty() ? "agent" : "agent --name " + shell_quote(name);
  // One line, because a login shell such as csh cannot quote a line end.
  std::string script = fmt::format(
      R"sh(for p in {} shakedown; do )sh"
      R"sh([ x"$("$p" --version 2>/dev/null </dev/null)" = x{} ] && exec "$p" {}; done; )sh"
      R"sh(d=$(mktemp -d) || exit; trap 'rm -rf "$d"' EXIT; trap exit HUP INT TERM PIPE; )sh",
      shell_quote(known_path.empty() ? os::own_executable().string() : known_path),
      shell_quote("shakedown " SHAKEDOWN_VERSION), agent);
  for (std::size_t i = 0; i < programs.size(); ++i) {
    script += fmt::format(
        R"(echo; echo '{{"event":"send","program":{}}}'; head -c {} > "$d"/{} || exit; )", i,
        std::filesystem::file_size(programs[i]), i == 0 ? "shakedown" : "shakedown-mpi");
  }
  // Once the copy is known to run, the agent sees to its removal: it may outlive this shell.
  script += R"(chmod +x "$d"/*; "$d"/shakedown --version >/dev/null </dev/null || exit; )";
  return {"/bin/sh", "-c",
          prelude + script + fmt::format(R"(exec "$d"/shakedown {} --copy "$d")", agent)};
}

}  // namespace shakedown::fleet
