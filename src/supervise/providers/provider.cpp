#include "supervise/providers/provider.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <mutex>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "fleet/kubernetes/cluster.h"
#include "fleet/kubernetes/pods.h"
#include "fleet/slurm.h"
#include "formats/hosts_file.h"
#include "os/files.h"
#include "os/process.h"

namespace shakedown::supervise {
namespace {

// Takes the pod off a bad node, and finds a free node for a new one. Others share the cluster, so
// the node itself is cordoned only with `cordons_nodes`.
class KubernetesProvider final : public Provider {
 public:
  KubernetesProvider(std::shared_ptr<kubernetes::Pods> pods, bool cordons_nodes)
      : pods_(std::move(pods)), cordons_nodes_(cordons_nodes) {}

  void cordon(const Host& host, const std::string& reason) override {
    {
      const std::scoped_lock lock{mutex_};
      spent_.insert(host.name);
    }
    // A pod that was deleted, or found no room, is no evidence against its node.
    const bool is_blameless = pods_->is_excused(host.name);
    // An earlier supervisor's cordon was dealt with then, and may have been lifted since.
    if (!pods_->was_asked_for(host.name)) return;
    pods_->remove(host.name);
    if (!cordons_nodes_ || is_blameless) return;
    const kubernetes::Kubectl& kubectl = pods_->cluster().kubectl();
    kubectl.run("cordon " + host.name, {"cordon", host.name});
    kubectl.run("note the reason on " + host.name, {"annotate", "--overwrite", "node", host.name,
                                                    "shakedown/cordoned=" + plain_reason(reason)});
  }

  void terminate(const Host& host) override {
    throw could_not_run("Kubernetes cannot terminate the node " + host.name,
                        "give your cloud's command as terminate under [supervise.provider]");
  }

  bool can_replace() const override { return true; }

  std::optional<Host> replace(const Host& lost) override {
    Hosts free = pods_->cluster().free_hosts();
    const std::scoped_lock lock{mutex_};
    // The job may be unable to use another zone, and must not fill that one with idle pods.
    const bool may_leave_zone = !sent_elsewhere_.contains(lost.name);
    std::erase_if(free, [&](const Host& host) {
      return host.slots < lost.slots || spent_.contains(host.name) ||
             pods_->was_asked_for(host.name) || (host.zone != lost.zone && !may_leave_zone);
    });
    if (free.empty()) return std::nullopt;
    const Host chosen = std::ranges::min(free, {}, [&](const Host& host) {
      return std::pair{host.zone != lost.zone, host.slots};
    });
    if (chosen.zone != lost.zone) sent_elsewhere_.insert(lost.name);
    spent_.insert(chosen.name);
    return chosen;
  }

 private:
  std::shared_ptr<kubernetes::Pods> pods_;
  bool cordons_nodes_;
  std::mutex mutex_;
  // Nodes that are bad, or were offered already.
  std::set<std::string> spent_;
  std::set<std::string> sent_elsewhere_;
};

constexpr std::size_t longest_provider_reason = 200;

// Acts through the options' commands, and through `otherwise` where one is missing. `advice` is the
// next step when a command fails.
class CommandProvider final : public Provider {
 public:
  CommandProvider(ProviderOptions options, std::string advice,
                  std::unique_ptr<Provider> otherwise = std::make_unique<Provider>())
      : options_(std::move(options)),
        advice_(std::move(advice)),
        otherwise_(std::move(otherwise)) {}

  std::string name() const override { return name_of(options_.kind.value_or(ProviderKind::none)); }

  void cordon(const Host& host, const std::string& reason) override {
    if (options_.cordon.empty()) return otherwise_->cordon(host, reason);
    act("cordon", options_.cordon, host, reason);
  }

  bool can_terminate() const override {
    return !options_.terminate.empty() || otherwise_->can_terminate();
  }

  void terminate(const Host& host) override {
    if (options_.terminate.empty()) return otherwise_->terminate(host);
    act("terminate", options_.terminate, host, "terminated");
  }

  bool can_replace() const override {
    return !options_.replace.empty() || otherwise_->can_replace();
  }

  std::optional<Host> replace(const Host& lost) override {
    if (options_.replace.empty()) return otherwise_->replace(lost);
    const std::string output = act("replace", options_.replace, lost, "replaced");
    const std::string_view text = trim(output);
    if (text.empty()) return std::nullopt;
    return host_in(std::string(split(text, '\n').back()), lost);
  }

 private:
  static Host host_in(const std::string& line, const Host& lost) {
    std::vector<formats::ListedHost> listed;
    try {
      auto source = TextSource::from_string("the replace command", line);
      listed = formats::read_listed_hosts(source);
    } catch (const Error&) {
      listed.clear();
    }
    if (listed.size() != 1) {
      throw could_not_run(
          fmt::format("cannot replace {}: the command's last line, {}, is not one host", lost.name,
                      in_quotes(line)),
          "have it print NAME [slots=N] [zone=ZONE] [address=IP], or nothing if there is no host");
    }
    if (!listed[0].slots_given) listed[0].host.slots = lost.slots;
    return listed[0].host;
  }

  std::string act(const std::string& verb, std::vector<std::string> words, const Host& host,
                  const std::string& why) const {
    require_plain_host(host);
    const std::string zone = host.zone.value_or("");
    const std::string reason = plain_reason(why);
    for (std::string& word : words) {
      word = replace_all(replace_all(word, "{host}", host.name), "{zone}", zone);
      word = replace_all(word, "{reason}", reason);
    }
    const auto failure = [&](const std::string& cause) {
      return could_not_run(fmt::format("cannot {} {}: {}", verb, host.name, cause), advice_);
    };
    const Environment env = {
        {"SHAKEDOWN_HOST", host.name}, {"SHAKEDOWN_ZONE", zone}, {"SHAKEDOWN_REASON", reason}};
    os::Finished done;
    try {
      done = os::run({.argv = words, .env = env}, options_.limit);
    } catch (const Error& error) {
      throw failure(error.what());
    }
    if (done.succeeded()) return done.output;
    const std::string_view said = trim(trim(done.errors).empty() ? done.output : done.errors);
    throw failure(
        fmt::format("{} {}{}", os::Path(words[0]).filename().string(),
                    done.status ? os::describe(*done.status)
                                : "did not end within " + format_duration(options_.limit),
                    said.empty() ? "" : ", saying " + in_quotes(split(said, '\n').back())));
  }

  ProviderOptions options_;
  std::string advice_;
  std::unique_ptr<Provider> otherwise_;
};

bool provider_is_in_lab() { return os::environment_value("SHAKEDOWN_LAB_HOSTS").has_value(); }

// An allocation cannot grow, so its spares are the only replacements.
std::unique_ptr<Provider> slurm_provider(Seconds limit) {
  const auto set_state = [](const std::string& state) {
    return std::vector<std::string>{"scontrol", "update", "NodeName={host}", "State=" + state,
                                    "Reason={reason}"};
  };
  return std::make_unique<CommandProvider>(
      ProviderOptions{.terminate = set_state("DOWN"), .cordon = set_state("DRAIN"), .limit = limit},
      "changing a node's state takes a Slurm administrator: tell one, or give your site's own "
      "command under [supervise.provider]");
}

std::unique_ptr<Provider> lab_provider() {
  if (!provider_is_in_lab()) {
    throw bad_input({}, "the provider \"lab\" works only inside a lab",
                    "put `shakedown lab --` in front of the command");
  }
  return std::make_unique<CommandProvider>(
      ProviderOptions{.terminate = {os::own_executable().string(), "lab", "kill", "{host}"}},
      "name a host of this lab");
}

std::unique_ptr<Provider> built_in_provider(const ProviderOptions& options,
                                            const std::shared_ptr<kubernetes::Pods>& pods) {
  if (options.kind == ProviderKind::kubernetes && pods)
    return std::make_unique<KubernetesProvider>(pods, options.cordon_nodes);
  if (options.kind == ProviderKind::kubernetes || (options.cordon_nodes && !pods)) {
    throw bad_input({}, "only the launcher \"kubernetes\" has nodes to replace and cordon",
                    "give --launcher kubernetes, or another provider");
  }
  if (options.kind == ProviderKind::slurm) return slurm_provider(options.limit);
  if (options.kind == ProviderKind::ec2) return ec2_provider(options);
  return options.kind == ProviderKind::lab ? lab_provider() : std::make_unique<Provider>();
}

}  // namespace

void Provider::terminate(const Host& host) {
  throw could_not_run("nothing here can terminate " + host.name,
                      "give kind or terminate under [supervise.provider]");
}

void check_provider_command(const std::vector<std::string>& words) {
  static const std::set<std::string> shells = {"sh", "bash", "dash", "zsh", "ksh", "su"};
  bool in_shell = false;
  bool script_is_next = false;
  for (const std::string& word : words) {
    const bool is_flag = word.starts_with('-');
    if (script_is_next && !is_flag) {
      if (contains(word, "{host}") || contains(word, "{zone}") || contains(word, "{reason}")) {
        throw bad_input(
            {}, in_quotes(word) + " would put a placeholder into a shell's script",
            "use \"$SHAKEDOWN_HOST\", \"$SHAKEDOWN_ZONE\" or \"$SHAKEDOWN_REASON\" there");
      }
      in_shell = script_is_next = false;
    }
    if (in_shell && is_flag && !word.starts_with("--") && contains(word, "c"))
      script_is_next = true;
    if (shells.contains(os::Path(word).filename())) in_shell = true;
  }
}

void require_plain_host(const Host& host) {
  if (formats::can_name_a_host(host.name) && (!host.zone || formats::is_plain_label(*host.zone))) {
    return;
  }
  throw bad_input({}, in_quotes(host.name) + " or its zone is not a name to pass to a command",
                  "use only letters, digits, dots, - and _");
}

std::string plain_reason(const std::string& reason) {
  std::string text = "shakedown: " + reason;
  text.resize(std::min(text.size(), longest_provider_reason));
  for (char& c : text) {
    if (std::isalnum(static_cast<unsigned char>(c)) == 0 && !contains(".,:_-", {&c, 1})) c = ' ';
  }
  return text;
}

std::unique_ptr<Provider> make_provider(const ProviderOptions& options,
                                        const std::shared_ptr<kubernetes::Pods>& pods) {
  bool has_commands = false;
  for (const auto* words : {&options.terminate, &options.cordon, &options.replace}) {
    check_provider_command(*words);
    has_commands = has_commands || !words->empty();
  }
  ProviderOptions chosen = options;
  if (!chosen.kind && pods) chosen.kind = ProviderKind::kubernetes;
  if (!chosen.kind && has_commands) chosen.kind = ProviderKind::commands;
  if (!chosen.kind && provider_is_in_lab()) chosen.kind = ProviderKind::lab;
  if (!chosen.kind && fleet::inside_slurm_allocation()) chosen.kind = ProviderKind::slurm;
  if (chosen.kind == ProviderKind::commands && !has_commands) {
    throw bad_input({}, "the provider \"commands\" has no command",
                    "give terminate, cordon or replace under [supervise.provider]");
  }
  return std::make_unique<CommandProvider>(
      chosen, "run the command from [supervise.provider] by hand to see why",
      built_in_provider(chosen, pods));
}

}  // namespace shakedown::supervise
