#include "fleet/host_key.h"

#include <fmt/format.h>

#include "core/text.h"
#include "os/process.h"

namespace shakedown::fleet {
namespace {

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
