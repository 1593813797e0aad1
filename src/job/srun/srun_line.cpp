
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "job/srun/own_allocation.h"

namespace shakedown::job {
namespace {

// srun's and pyxis's options that take no value, or one only after "=".
constexpr std::string_view srun_switches =
    " bcast compress container-entrypoint container-entrypoint-log container-mount-home"
    " container-readonly container-remap-root container-writable contiguous disable-status exact"
    " exclusive external-launcher help hold immediate interactive kill-on-bad-exit label multi-prog"
    " nice oom-kill-step overcommit overlap oversubscribe preserve-env propagate pty quiet"
    " quit-on-interrupt reboot resv-ports send-libs spread-job test-only unbuffered usage"
    " use-min-nodes verbose version whole x11 ";
constexpr std::string_view srun_switch_letters = "EhHlOQsuvVXZ";
// Their value is optional, so it is never the next word.
constexpr std::string_view srun_optional_letters = "IkK";

int srun_count(const std::string& name, std::string_view text, int least = 1) {
  const std::optional<std::int64_t> count = parse_integer(text);
  if (count && *count >= least && *count <= 10'000'000) return static_cast<int>(*count);
  throw bad_input({"srun --" + name}, in_quotes(text) + " is not a count", "give a whole number");
}

struct SrunLine {
  // The options that say where tasks go, by their long names.
  std::map<std::string, std::string> layout;
  std::vector<std::string> other_options;
  std::vector<std::string> command;

  std::optional<std::string> other(const std::string& name) const {
    for (const std::string& option : other_options) {
      if (option.starts_with("--" + name)) return option;
    }
    return std::nullopt;
  }
  std::optional<int> count(const std::string& name) const {
    if (!layout.contains(name)) return std::nullopt;
    return srun_count(name, layout.at(name), name == "relative" ? 0 : 1);
  }
};

// Empty for an option that is not about the layout.
std::string layout_option_name(const std::string& option) {
  static const std::map<std::string, std::string> other_names = {
      {"-N", "nodes"},        {"-G", "gpus"},     {"-n", "ntasks"},
      {"-w", "nodelist"},     {"-x", "exclude"},  {"-r", "relative"},
      {"-m", "distribution"}, {"-F", "nodefile"}, {"--tasks-per-node", "ntasks-per-node"}};
  static const std::set<std::string> names = {
      "--nodes",           "--gpus",      "--ntasks",        "--nodelist",
      "--exclude",         "--relative",  "--distribution",  "--nodefile",
      "--ntasks-per-node", "--het-group", "--ntasks-per-gpu"};
  if (other_names.contains(option)) return other_names.at(option);
  return names.contains(option) ? option.substr(2) : "";
}

SrunLine parse_srun_line(std::vector<std::string> words) {
  SrunLine line;
  auto word = words.begin();
  while (word != words.end() && word->starts_with('-') && word->size() > 1) {
    if (*word == "--") {
      ++word;
      break;
    }
    const bool is_long = word->starts_with("--");
    if (!is_long && word->size() > 2 && contains(srun_switch_letters, word->substr(1, 1))) {
      line.other_options.push_back(word->substr(0, 2));
      word->erase(1, 1);
      continue;
    }
    const std::string option = word->substr(0, is_long ? word->find('=') : 2);
    std::string value = word->substr(std::min(word->size(), option.size() + (is_long ? 1 : 0)));
    const bool is_switch = is_long ? option.starts_with("--no-") ||
                                         contains(srun_switches, " " + option.substr(2) + " ")
                                   : contains(srun_switch_letters, option.substr(1)) ||
                                         contains(srun_optional_letters, option.substr(1));
    std::vector<std::string> whole = {*word};
    const bool lacks_value = *word++ == option && !is_switch;
    if (lacks_value && word != words.end() && !word->starts_with("--")) {
      value = *word++;
      whole = is_long ? std::vector{option + "=" + value} : std::vector{option, value};
    }
    if (const std::string name = layout_option_name(option); !name.empty()) {
      line.layout[name] = value;
    } else {
      line.other_options.insert(line.other_options.end(), whole.begin(), whole.end());
    }
  }
  line.command.assign(word, words.end());
  return line;
}

bool lays_itself_out(SrunLine line, const SrunSite& site) {
  const std::optional<std::string> job = line.other("jobid");
  return line.layout.contains("nodefile") || line.layout.contains("het-group") ||
         line.layout["distribution"].starts_with("arbitrary") ||
         contains(line.layout["nodelist"] + line.layout["exclude"], "/") ||
         std::ranges::count(line.command, ":") > 0 || (job && *job != "--jobid=" + site.job_id);
}

Hosts hosts_of_step(SrunLine line, const Hosts& placement) {
  const auto names_in = [&](const std::string& option) {
    if (!line.layout.contains(option)) return std::set<std::string>{};
    const std::vector<std::string> names = expand_host_list(line.layout[option]);
    return std::set(names.begin(), names.end());
  };
  const std::set<std::string> named = names_in("nodelist");
  const std::set<std::string> excluded = names_in("exclude");
  const auto refuse = [&](const std::string& cause) {
    return bad_input({"srun"},
                     cause + ", but the placement is " + list_briefly(names_of(placement)),
                     "leave the option out, or use {hosts} and {host_list} in the command");
  };
  for (const std::string& name : named) {
    if (std::ranges::count(placement, name, &Host::name) == 0) throw refuse("it asks for " + name);
  }
  Hosts hosts{placement.begin() + std::min<std::ptrdiff_t>(line.count("relative").value_or(0),
                                                           std::ssize(placement)),
              placement.end()};
  std::erase_if(hosts, [&](const Host& host) { return excluded.contains(host.name); });
  std::size_t least = 1;
  std::size_t most = named.empty() ? hosts.size() : named.size();
  if (line.layout.contains("nodes")) {
    const std::vector<std::string_view> range = split(line.layout["nodes"], '-');
    least = static_cast<std::size_t>(srun_count("nodes", range.front()));
    most = static_cast<std::size_t>(srun_count("nodes", range.back()));
  }
  if (least > hosts.size()) throw refuse("it asks for " + counted(least, "node"));
  // Those that were not named make way, from the end.
  for (std::size_t i = hosts.size(); i-- > 0 && hosts.size() > most;) {
    if (!named.contains(hosts[i].name)) hosts.erase(hosts.begin() + static_cast<std::ptrdiff_t>(i));
  }
  hosts.resize(std::min(hosts.size(), most));
  return hosts;
}

// The hosts, each with its count of tasks as its slots.
Hosts tasks_of_step(const SrunLine& line, Hosts hosts) {
  const std::string command = join(line.command, " ");
  const bool is_one_each = line.layout.contains("nodelist") || contains(command, "torchrun") ||
                           contains(command, "torch.distributed.run") ||
                           contains(command, "torch.distributed.launch") ||
                           contains(command, "accelerate launch");
  const std::optional<int> per_node = line.count("ntasks-per-node");
  const std::optional<int> per_gpu = line.count("ntasks-per-gpu");
  const std::optional<int> tasks = line.count("ntasks");
  for (Host& host : hosts) {
    const int usual = per_gpu ? host.slots * *per_gpu : is_one_each && !tasks ? 1 : host.slots;
    host.slots = per_node.value_or(usual);
  }
  if (!tasks || *tasks == total_slots(hosts)) return hosts;
  int used = std::min(*tasks, static_cast<int>(hosts.size()));
  if (per_node && !line.layout.contains("nodes"))
    used = std::min(used, (*tasks - 1) / *per_node + 1);
  hosts.resize(static_cast<std::size_t>(used));
  for (int i = 0; i < used; ++i) hosts[i].slots = *tasks / used + (i < *tasks % used ? 1 : 0);
  return hosts;
}

// Beside a host file, Slurm gives a step fewer GPUs than its total. `total` is "16" or "h100:16".
std::string gpus_for_each_node(const std::string& total, std::size_t nodes) {
  const std::size_t type_length = total.rfind(':') + 1;
  const auto gpus = static_cast<std::size_t>(srun_count("gpus", total.substr(type_length), 0));
  return fmt::format("--gpus-per-node={}{}", total.substr(0, type_length),
                     (gpus + nodes - 1) / nodes);
}

// Slurm numbers a step's nodes in its own order even where the tasks are in ours, and orders the
// tasks by component. A launcher that takes SLURM_NODEID for its rank would wait for ever.
std::string task_preamble(const Hosts& tasks, const SrunSite& site) {
  std::string counts;
  for (const Host& host : tasks)
    counts += fmt::format(" {}:{}", shell_quote(host.name), host.slots);
  std::string script = fmt::format(
      R"(sd_node=0 sd_task=0; for sd_host in{}; do [ "${{sd_host%:*}}" = "$SLURMD_NODENAME" ] && )"
      R"(export SLURM_NODEID=$sd_node SLURM_PROCID=$((sd_task + SLURM_LOCALID)) )"
      R"(SLURM_NTASKS_PER_NODE=${{sd_host##*:}}; )"
      R"(sd_node=$((sd_node + 1)) sd_task=$((sd_task + ${{sd_host##*:}})); done; )"
      R"(export SLURM_STEP_NODELIST={}; )",
      counts, shell_quote(join(names_of(tasks), ",")));
  if (site.components.size() > 1) {
    script +=
        "export SLURM_JOB_NODELIST=$SLURM_STEP_NODELIST SLURM_NODELIST=$SLURM_STEP_NODELIST; ";
  }
  if (tasks.size() == site.placement.size()) {
    script +=
        "export NODE_RANK=$SLURM_NODEID GROUP_RANK=$SLURM_NODEID SLURM_JOB_NUM_NODES=$sd_node; ";
  }
  if (tasks == site.placement) script += "export RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID; ";
  return script + R"(exec "$@")";
}

}  // namespace

std::optional<PlacedSrun> place_srun(const std::vector<std::string>& arguments,
                                     const SrunSite& site) {
  SrunLine line = parse_srun_line(arguments);
  if (line.command.empty() || lays_itself_out(line, site)) return std::nullopt;
  const Hosts tasks = tasks_of_step(line, hosts_of_step(line, site.placement));
  if (line.layout.contains("gpus")) {
    line.other_options.insert(line.other_options.begin(),
                              gpus_for_each_node(line.layout["gpus"], tasks.size()));
  }
  // With these two, the command's first word is a file that srun reads.
  if (!line.other("multi-prog") && !line.other("bcast")) {
    // dash would drop exported functions, such as `module`. An image may have no bash.
    const char* shell = site.has_bash && !line.other("container") ? "/bin/bash" : "/bin/sh";
    line.command.insert(line.command.begin(), {shell, "-c", task_preamble(tasks, site), "srun"});
  }
  const bool is_heterogeneous = site.components.size() > 1;
  PlacedSrun placed;
  std::vector<std::string>& words = placed.arguments;
  for (std::size_t i = 0; i < std::max<std::size_t>(site.components.size(), 1); ++i) {
    Hosts part = tasks;
    std::erase_if(part, [&](const Host& host) {
      return is_heterogeneous && std::ranges::count(site.components[i], host.name) == 0;
    });
    if (part.empty()) continue;
    const std::string path = site.file_stem + std::to_string(i);
    for (const Host& host : part) {
      for (int task = 0; task < host.slots; ++task) placed.files[path] += host.name + "\n";
    }
    if (!words.empty()) words.emplace_back(":");
    if (is_heterogeneous) words.push_back(fmt::format("--het-group={}", i));
    words.insert(words.end(), {"--distribution=arbitrary", "--nodelist=" + path,
                               fmt::format("--ntasks={}", total_slots(part))});
    words.insert(words.end(), line.other_options.begin(), line.other_options.end());
    words.insert(words.end(), line.command.begin(), line.command.end());
  }
  if (words.empty()) {
    throw bad_input({"srun"}, "the allocation holds none of " + list_briefly(names_of(tasks)),
                    "call the placement's hosts as Slurm does");
  }
  return placed;
}

}  // namespace shakedown::job
