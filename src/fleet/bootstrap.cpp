#include "fleet/bootstrap.h"

#include <elf.h>
#include <fmt/format.h>
#include <re2/re2.h>
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>

#include "core/text.h"

namespace shakedown::fleet {
namespace {

const std::string host_binary_variable = "SHAKEDOWN_HOST_BINARY";
const std::string copy_failure_mark = "shakedown-copy-failed";

std::string own_architecture() {
  utsname system{};
  ::uname(&system);
  return system.machine;
}

std::optional<std::string> architecture_of(const os::Path& program) {
  Elf64_Ehdr header{};
  std::ifstream(program, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof header);
  if (!std::equal(header.e_ident, header.e_ident + SELFMAG, ELFMAG)) return std::nullopt;
  if (header.e_machine == EM_X86_64) return "x86_64";
  if (header.e_machine == EM_AARCH64) return "aarch64";
  return std::nullopt;
}

bool has_programs_for(const std::vector<AgentProgram>& programs, const std::string& architecture) {
  return std::ranges::count(programs, architecture, &AgentProgram::architecture) > 0;
}

// A host of an architecture that we have nothing for tries our own.
std::string receiving_commands(const std::vector<AgentProgram>& programs) {
  std::map<std::string, std::string> by_architecture;
  for (std::size_t i = 0; i < programs.size(); ++i) {
    by_architecture[programs[i].architecture] += fmt::format(
        R"(echo; echo '{{"event":"send","program":{}}}'; head -c {} > "$d"/{} || fail write; )", i,
        std::filesystem::file_size(programs[i].path), programs[i].name);
  }
  const std::string own = by_architecture.extract(own_architecture()).mapped();
  std::string script = "case $m in ";
  for (const auto& [architecture, commands] : by_architecture) {
    script += fmt::format("{}) {};; ", architecture, commands);
  }
  return script + "*) " + own + ";; esac; ";
}

// Why, and the cure.
std::pair<std::string, std::string> failure_to_run(const std::string& code,
                                                   const std::string& folder,
                                                   const std::string& said) {
  static const RE2 glibc{R"(version .GLIBC_(\d+)\.(\d+)[\d.]*. not found)"};
  static const RE2 library{R"(([^\s/:]+\.so[\d.]*): (?:cannot open|version))"};
  const std::string use_tarball =
      "use the shakedown of a tarball from scripts/package, which needs only glibc 2.28";
  std::pair newest{0, 0};
  re2::StringPiece rest{said};
  for (std::pair version{0, 0}; RE2::FindAndConsume(&rest, glibc, &version.first, &version.second);)
    newest = std::max(newest, version);
  if (newest.first > 0) {
    return {fmt::format("its C library is older than glibc {}.{}, which this build needs",
                        newest.first, newest.second),
            newest > std::pair{2, 28} ? use_tarball : "run in a newer container, with --wrap"};
  }
  if (std::string name; RE2::PartialMatch(said, library, &name)) {
    return {fmt::format("it lacks the {} that this build needs", name), use_tarball};
  }
  if (code == "126") {
    return {folder + " does not let programs run, as when it is mounted noexec",
            "set TMPDIR on the host to a folder that does, as with --wrap='env TMPDIR=/var/tmp', "
            "or put shakedown on the host's PATH"};
  }
  if (code == "127") {
    return {"it has no glibc to load it with, as on Alpine", "use a system or image with glibc"};
  }
  if (code == "0") {
    return {"the copy is not of version " SHAKEDOWN_VERSION,
            "set " + host_binary_variable + " to a shakedown of this version"};
  }
  return {fmt::format("it exited with code {} ({})", code, said), use_tarball};
}

}  // namespace

std::vector<AgentProgram> agent_programs() {
  std::vector<AgentProgram> programs;
  const auto add = [&](const std::string& architecture, const os::Path& program,
                       const os::Path& folder) {
    if (has_programs_for(programs, architecture)) return;
    programs.push_back({architecture, "shakedown", program});
    const os::Path worker = folder / "shakedown-mpi";
    if (architecture_of(worker) == architecture_of(program)) {
      programs.push_back({architecture, "shakedown-mpi", worker});
    }
  };
  if (const os::Path given = os::environment_value(host_binary_variable).value_or("");
      !given.empty()) {
    const std::optional<std::string> architecture = architecture_of(given);
    if (!architecture) {
      throw bad_input({host_binary_variable},
                      in_quotes(given.string()) + " is no Linux program for x86_64 or aarch64",
                      "name bin/shakedown of an unpacked tarball, or unset the variable");
    }
    add(*architecture, given, given.parent_path());
  }
  const os::Path own_folder = os::own_executable().parent_path();
  // The binary may be upgraded during a long run, and we must still reach our agents.
  add(own_architecture(), "/proc/self/exe", own_folder);
  for (const char* architecture : {"x86_64", "aarch64"}) {
    const os::Path folder = own_folder.parent_path() / "libexec/shakedown" / architecture;
    if (architecture_of(folder / "shakedown")) add(architecture, folder / "shakedown", folder);
  }
  return programs;
}

std::vector<std::string> bootstrap_command(const std::string& prelude, const std::string& name,
                                           const std::string& known_path) {
  const std::string agent = name.empty() ? "agent" : "agent --name " + shell_quote(name);
  // One line, because a login shell such as csh cannot quote a line end. Once the copy is known to
  // run, the agent sees to its removal: it may outlive this shell.
  const std::string script = fmt::format(
      R"sh(for p in {path} shakedown; do )sh"
      R"sh([ x"$("$p" --version 2>/dev/null </dev/null)" = x{version} ] && exec "$p" {agent}; )sh"
      R"sh(done; m=$(uname -m 2>/dev/null); )sh"
      R"sh(fail() {{ echo "{mark} $1 ${{m:-unknown}} ${{TMPDIR:-/tmp}}" >&2; exit 1; }}; )sh"
      R"sh(d=$(mktemp -d) || fail write; trap 'rm -rf "$d"' EXIT; trap exit HUP INT TERM PIPE; )sh"
      R"sh({receive}chmod +x "$d"/*; v=$("$d"/shakedown --version </dev/null) || fail $?; )sh"
      R"sh([ x"$v" = x{version} ] || fail 0; exec "$d"/shakedown {agent} --copy "$d")sh",
      fmt::arg("path",
               shell_quote(known_path.empty() ? os::own_executable().string() : known_path)),
      fmt::arg("version", shell_quote("shakedown " SHAKEDOWN_VERSION)), fmt::arg("agent", agent),
      fmt::arg("mark", copy_failure_mark),
      fmt::arg("receive", receiving_commands(agent_programs())));
  return {"/bin/sh", "-c", prelude + script};
}

std::optional<Loss> copy_failure_in(std::string_view complaints) {
  // A launcher may quote the whole command, which holds the mark too.
  static const RE2 report{"(?s)(.*)" + copy_failure_mark + R"( (write|\d+) (\w+) ([^\r\n]*))"};
  std::string said;
  std::string code;
  std::string architecture;
  std::string folder;
  if (!RE2::PartialMatch(complaints, report, &said, &code, &architecture, &folder)) return {};
  const std::string last_line{trim(split(trim(said), '\n').back())};
  if (code == "write") {
    return Loss{.why = fmt::format("cannot take a copy of shakedown in {} ({})", folder, last_line),
                .is_our_setup = true,
                .cure =
                    "give it a writable /tmp with room, or set TMPDIR on the host to such a "
                    "folder, as with --wrap='env TMPDIR=/dev/shm'"};
  }
  auto [why, cure] = failure_to_run(code, folder, contains(said, "GLIBC_") ? said : last_line);
  if (architecture != "unknown" && !has_programs_for(agent_programs(), architecture)) {
    why = fmt::format("it is {}, and this build is for {}", architecture, own_architecture());
    cure = fmt::format(
        "use a tarball from scripts/package, which holds x86_64 and aarch64, or "
        "set {} to a shakedown for {}",
        host_binary_variable, architecture);
  }
  return Loss{
      .why = "cannot run its copy of shakedown: " + why, .is_our_setup = true, .cure = cure};
}

}  // namespace shakedown::fleet
