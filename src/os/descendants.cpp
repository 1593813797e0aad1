#include "os/descendants.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "core/text.h"
#include "os/files.h"

namespace shakedown::os {

std::vector<pid_t> all_process_ids(const std::string& folder) {
  std::vector<pid_t> ids;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry{folder, gone}; !gone && entry != end(entry);
       entry.increment(gone)) {
    if (const auto id = parse_integer(entry->path().filename().string()))
      ids.push_back(static_cast<pid_t>(*id));
  }
  return ids;
}

std::vector<std::string> process_stat_fields(pid_t id, std::string* name) {
  const std::string stat = read_file("/proc/" + std::to_string(id) + "/stat").value_or("");
  const std::size_t open = stat.find('(');
  const std::size_t close = stat.rfind(')');
  if (open == std::string::npos || close == std::string::npos) return {};
  if (name != nullptr) *name = stat.substr(open + 1, close - open - 1);
  const auto fields = split_words(std::string_view(stat).substr(close + 1));
  return {fields.begin(), fields.end()};
}

bool is_living(const std::vector<std::string>& stat_fields) {
  constexpr std::size_t threads = 17;
  return stat_fields.size() > threads && (stat_fields[0] != "Z" || stat_fields[threads] != "1");
}

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

std::vector<pid_t> descendants() {
  // With no child there is no need to read every process of the machine.
  if (siginfo_t any{}; ::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) != 0) return {};
  std::multimap<pid_t, pid_t> children;
  for (const pid_t id : all_process_ids()) {
    const std::vector<std::string> stat = process_stat_fields(id);
    if (is_living(stat)) children.emplace(parse_integer(stat[1]).value_or(0), id);
  }
  std::vector<pid_t> family = {::getpid()};
  for (std::size_t i = 0; i < family.size(); ++i) {
    const auto [first, last] = children.equal_range(family[i]);
    for (auto child = first; child != last; ++child) family.push_back(child->second);
  }
  return {family.begin() + 1, family.end()};
}

bool signal_descendants(int signal) {
  const std::vector<pid_t> found = descendants();
  for (const pid_t id : found) ::kill(id, signal);
  return !found.empty();
}

}  // namespace shakedown::os
