#include "fleet/launcher.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "fleet/host_pool.h"
#include "fleet/kubernetes/pods.h"
#include "fleet/slurm.h"
#include "os/files.h"
#include "os/process.h"

namespace shakedown::fleet {
namespace {

constexpr Seconds container_start_limit{900};

Launcher launcher_named(const std::vector<std::string>& words,
                        const std::vector<std::string>& arguments) {
  const bool in_lab = inside_lab();
  const char* fallback = in_lab ? "lab" : inside_slurm_allocation() ? "slurm" : "ssh";
  const std::string name = words.empty() ? fallback : join(words, " ");
  const auto around_arguments = [&](std::vector<std::string> before,
                                    const std::vector<std::string>& after) {
    before.insert(before.end(), arguments.begin(), arguments.end());
    before.insert(before.end(), after.begin(), after.end());
    return before;
  };
  // The user's arguments come first, since ssh keeps the first value of an option.
  if (name == "ssh") {
    return {around_arguments({"ssh"}, {"-T", "-o", "BatchMode=yes", "{host}"}), true};
  }
  if (name == "slurm" || name == "srun") return slurm_launcher(arguments);
  if (name == "local") return {arguments};
  if (name == "lab" && in_lab) {
    return {around_arguments({os::own_executable(), "lab", "exec", "{host}", "--"}, {})};
  }
  if (name == "lab") {
    throw bad_input({}, "the launcher \"lab\" works only inside a lab",
                    "put `shakedown lab --` in front of the command");
  }
  if (!contains(name, "{host}")) {
    throw bad_input(
        {}, "the launcher " + in_quotes(name) + " is unknown, and has no {host} in it",
        "use ssh, slurm, kubernetes, lab, local, or a command such as: docker exec -i {host}");
  }
  const bool is_ssh = os::Path(words[0]).filename() == "ssh";
  if (words.back() != "--") return {around_arguments(words, {}), is_ssh};
  return {around_arguments({words.begin(), words.end() - 1}, {"--"}), is_ssh};
}

// The agent's orders come on standard input, which docker closes unless told otherwise.
void require_wrap_keeps_input(const std::vector<std::string>& wrap) {
  const auto engine = std::ranges::find_if(wrap, [](const std::string& word) {
    const os::Path program = os::Path(word).filename();
    return program == "docker" || program == "podman";
  });
  const auto has_switch = [&](char letter, const std::string& name) {
    return std::any_of(engine, wrap.end(), [&](const std::string& word) {
      const bool is_short =
          word.starts_with('-') && word.find_first_not_of("ditqP", 1) == std::string::npos;
      return word == name || word == name + "=true" ||
             (is_short && word.find(letter) != std::string::npos);
    });
  };
  if (engine == wrap.end()) return;
  if (has_switch('i', "--interactive") && !has_switch('t', "--tty") && !has_switch('d', "--detach"))
    return;
  throw bad_input(
      {},
      "the wrap " + in_quotes(shell_line(wrap)) + " does not pass standard input through as it is",
      "give it -i, and neither -t nor -d: docker run --rm -i --network=host IMAGE");
}

constexpr Seconds first_contact_limit{10};

os::Finished run_ssh_with(Launcher launcher, const std::string& option, const std::string& host) {
  launcher.prefix.insert(launcher.prefix.begin() + 1, option);
  launcher.wrap.clear();
  return os::run({launcher.command_on(host, {"true"})}, first_contact_limit);
}

// What ssh would use for this host, by its options' names. Empty where keys are not ours to manage.
Environment lenient_ssh_settings(const Launcher& launcher, const std::string& host) {
  if (!launcher.through_shell) return {};
  Environment settings;
  const std::string listed = run_ssh_with(launcher, "-G", host).output;
  for (const std::string_view line : split(listed, '\n')) {
    const std::size_t space = line.find(' ');
    if (space != std::string_view::npos)
      settings.emplace(line.substr(0, space), line.substr(space + 1));
  }
  return settings["stricthostkeychecking"] == "true" ? Environment{} : settings;
}

}  // namespace

std::vector<std::string> Launcher::command_on(const std::string& host,
                                              const std::vector<std::string>& command) const {
  const auto on_host = [&](std::vector<std::string> words) {
    for (std::string& word : words) word = replace_all(word, "{host}", host);
    return words;
  };
  std::vector<std::string> words = pods ? pods->exec_words(host) : on_host(prefix);
  choose_slurm_component(words, host);
  std::vector<std::string> wrapped = on_host(wrap);
  wrapped.insert(wrapped.end(), command.begin(), command.end());
  if (through_shell) wrapped = {shell_line(wrapped)};
  words.insert(words.end(), wrapped.begin(), wrapped.end());
  return words;
}

Launcher make_launcher(const std::vector<std::string>& words,
                       const std::vector<std::string>& arguments,
                       const std::vector<std::string>& wrap) {
  require_wrap_keeps_input(wrap);
  Launcher launcher = launcher_named(words, arguments);
  launcher.wrap = wrap;
  if (!wrap.empty() || contains(join(arguments, " "), "--container")) {
    launcher.start_limit = container_start_limit;
  }
  return launcher;
}

void forget_host_key(const Launcher& launcher, const std::string& host) {
  Environment settings = lenient_ssh_settings(launcher, host);
  // Several hosts may share an alias.
  if (settings.contains("hostkeyalias")) return;
  const std::string name = settings["port"] == "22"
                               ? settings["hostname"]
                               : fmt::format("[{}]:{}", settings["hostname"], settings["port"]);
  for (const std::string_view file : split_words(settings["userknownhostsfile"])) {
    os::run({{"ssh-keygen", "-R", name, "-f", std::string(file)}}, first_contact_limit);
  }
}

void learn_host_key(const Launcher& launcher, const std::string& host) {
  if (lenient_ssh_settings(launcher, host).empty()) return;
  run_ssh_with(launcher, "-oStrictHostKeyChecking=accept-new", host);
}

}  // namespace shakedown::fleet
