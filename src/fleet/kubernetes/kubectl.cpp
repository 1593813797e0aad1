#include "fleet/kubernetes/kubectl.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "os/files.h"

namespace shakedown::kubernetes {
namespace {

// Not --request-timeout, with which kubectl in a pod no longer uses its service account.
constexpr Seconds kubectl_limit{120};
constexpr const char* rbac_advice =
    "name a namespace of yours with --namespace, or have an administrator grant the roles that "
    "`shakedown kubernetes` prints";

bool has_kubectl_flag(const std::vector<std::string>& arguments, std::string_view flag) {
  return std::ranges::any_of(arguments, [&](const auto& word) { return word.starts_with(flag); });
}

std::string line_that_matters(const std::string& errors, const std::string& object) {
  std::vector<std::string_view> lines = split(trim(errors), '\n');
  std::erase_if(lines, [](std::string_view line) { return line.starts_with("Warning:"); });
  const auto own = std::ranges::find_if(lines, [&](std::string_view line) {
    return !object.empty() && contains(line, '"' + object + '"');
  });
  if (own != lines.end()) return std::string(*own);
  return lines.empty() ? "" : std::string(lines.back());
}

}  // namespace

std::vector<std::string> Kubectl::line(const std::vector<std::string>& arguments) const {
  std::vector<std::string> all = words;
  all.insert(all.end(), arguments.begin(), arguments.end());
  return all;
}

os::Finished Kubectl::attempt(const std::vector<std::string>& arguments,
                              const std::string& input) const {
  return os::run({.argv = line(arguments)}, kubectl_limit, input);
}

std::string Kubectl::run(const std::string& purpose,
                         const std::vector<std::string>& arguments) const {
  const os::Finished call = attempt(arguments);
  if (!call.succeeded()) throw kubectl_failure(purpose, call);
  return call.output;
}

void Kubectl::require_permission(const std::string& verb, const std::string& resource) const {
  const std::vector<std::string_view> parts = split(resource, '/');
  const os::Finished call =
      attempt({"auth", "can-i", verb, std::string(parts[0]),
               fmt::format("--subresource={}", parts.size() > 1 ? parts[1] : "")});
  if (!call.output.starts_with("no")) return;
  throw could_not_run(
      fmt::format("RBAC refuses this account the right to {} {} in its namespace", verb, resource),
      rbac_advice);
}

Kubectl pinned_kubectl(const std::vector<std::string>& arguments,
                       const std::optional<std::string>& name_space) {
  Kubectl kubectl{{"kubectl"}};
  kubectl.words = kubectl.line(arguments);
  std::optional<std::string> chosen = name_space;
  // In a pod there is no context.
  const os::Finished view =
      os::find_program("kubectl")
          ? kubectl.attempt(
                {"config", "view", "--minify", "-o",
                 R"(jsonpath={.current-context}{"\n"}{.contexts[0].context.namespace})"})
          : os::Finished{};
  const std::vector<std::string_view> now = split(view.output, '\n');
  if (view.succeeded() && now.size() == 2 && !now[0].empty()) {
    if (!has_kubectl_flag(arguments, "--context"))
      kubectl.words.push_back(fmt::format("--context={}", now[0]));
    if (!chosen) chosen = now[1].empty() ? "default" : now[1];
  }
  if (chosen && !has_kubectl_flag(arguments, "-n") && !has_kubectl_flag(arguments, "--namespace")) {
    kubectl.words.push_back("--namespace=" + *chosen);
  }
  return kubectl;
}

Error kubectl_failure(const std::string& purpose, const os::Finished& call,
                      const std::string& object) {
  const std::string said = line_that_matters(call.errors, object);
  const auto error = [&](const std::string& cause, const std::string& next_step) {
    return could_not_run(
        fmt::format("cannot {}: {}{}", purpose, cause, said.empty() ? "" : " (" + said + ")"),
        next_step);
  };
  if (!call.status) {
    return error("kubectl had no answer within " + format_duration(kubectl_limit),
                 "check that `kubectl get pods` works here without a prompt");
  }
  if (contains(said, "forbidden: User")) return error("RBAC refuses it", rbac_advice);
  if (contains(said, "quota")) {
    return error("the namespace's quota refuses it",
                 "use fewer nodes or another --namespace, or give a --pod-template with the "
                 "requests that the quota asks for");
  }
  if (contains(said, "PodSecurity") || contains(said, "denied")) {
    return error("the cluster's admission policy refuses it",
                 "give a manifest that this namespace admits, such as your job's, as "
                 "--pod-template");
  }
  if (contains(said, "namespaces \"")) {
    return error("the namespace does not exist", "name one that does with --namespace");
  }
  if (contains(said, "unable to parse requirement") || contains(said, "invalid label")) {
    return bad_input({}, fmt::format("cannot {}: {}", purpose, said),
                     "write labels as kubectl's -l takes them: pool=h100,team=ml");
  }
  if (contains(said, "is invalid") || contains(said, "BadRequest")) {
    return error("the API server finds it invalid", "mend the --pod-template or the --image");
  }
  return error("kubectl failed",
               "check that `kubectl get pods` works here; KUBECONFIG or "
               "--launcher-args='--context NAME' chooses the cluster");
}

}  // namespace shakedown::kubernetes
