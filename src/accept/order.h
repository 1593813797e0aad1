#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "options/arguments.h"
#include "pilot/setup.h"
#include "stage/stage.h"
#include "verdict/acceptance/judge.h"

namespace shakedown::acceptance {

// A GPU or an instance type.
struct TypeEntry {
  std::string name;
  stage::Expected expected;
  std::optional<int> accelerators;
  std::vector<std::string> sources;
  bool is_users = false;
};

// What each type should reach: the shipped figures, with the user's files laid over them.
class TypeTable {
 public:
  explicit TypeTable(const std::vector<std::string>& files);

  const TypeEntry* find_type(const std::string& name) const;
  // By the model that nvidia-smi gives.
  const TypeEntry* find_gpu(const std::string& model) const;
  std::vector<std::string> type_names() const;

  // Fills in the expected figures and their sources, from the agreement's type and from what the
  // hosts were seen to have.
  void complete(Agreement& agreement, const std::string& gpu_model, std::optional<int> gpus) const;

 private:
  void read(const std::string& file, std::string_view text, bool is_users);

  // By name, in lower case.
  std::map<std::string, TypeEntry> gpus_;
  std::map<std::string, TypeEntry> types_;
};

// "NVIDIA A100-SXM4-80GB" has every word of "A100 80GB".
bool model_is(const std::string& model, const std::string& gpu);

// What the user asked for: a pilot's setup with one side and no target, and what it is held to.
struct Order {
  pilot::Setup setup;
  Agreement agreement;
  TypeTable types;
  // The acceptance before the repairs.
  std::optional<JudgedCluster> earlier;
};

std::vector<Option> order_flags();
Order read_order(const Arguments& arguments);

// The acceptance before the repairs, from its folder.
JudgedCluster read_earlier(const std::string& folder);

// Notes in `agreement` the bad devices and the hosts that need no new measurement, and adds to
// `gate`, which lists today's devices, what has come back. Returns the figures that are taken over.
stage::Examination take_over(const JudgedCluster& earlier, const Hosts& hosts, Agreement& agreement,
                             stage::Examination& gate);

// A stage refers to the order, which must outlive it.
// Preflight, twice where it finds a fault. A bad host stops nothing but its own further tests.
stage::Stage host_gate_stage(const Order& order);
stage::Stage soak_stage(const Order& order);

// In the order in which they run.
std::vector<stage::Stage> acceptance_stages(const Order& order);

// `context` with the terms of `agreement`.
stage::Context under_terms(stage::Context context, const Agreement& agreement);
// Another preflight, for what a load has left behind in the kernel's log and the GPUs' counters.
std::vector<stage::Finding> faults_of_hosts(const Order& order, fleet::Fleet& fleet,
                                            const Hosts& hosts);

}  // namespace shakedown::acceptance
