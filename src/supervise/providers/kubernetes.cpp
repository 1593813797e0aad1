#include <algorithm>
#include <mutex>
#include <set>

#include "fleet/kubernetes/cluster.h"
#include "fleet/kubernetes/pods.h"
#include "supervise/providers/provider.h"

namespace shakedown::supervise {
namespace {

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

}  // namespace

std::unique_ptr<Provider> kubernetes_provider(std::shared_ptr<kubernetes::Pods> pods,
                                              bool cordons_nodes) {
  return std::make_unique<KubernetesProvider>(std::move(pods), cordons_nodes);
}

}  // namespace shakedown::supervise
