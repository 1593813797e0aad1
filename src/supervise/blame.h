#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/culprit.h"
#include "job/last_words.h"
#include "supervise/state.h"

namespace shakedown::supervise {

using job::Casualty;

// Whom the job's own behaviour points at.
struct Symptoms {
  std::vector<std::string> hosts;
  // How they failed, to know it again.
  std::string signature;
  std::string text;
  // The evidence is proof.
  bool conclusive = false;
  Trouble trouble = Trouble::none;
  // The exception that began it all, if any.
  std::string reason;
  std::vector<diagnose::Culprit> culprits;
};
SHAKEDOWN_FIELDS(Symptoms, hosts, signature, text, conclusive, trouble, reason, culprits)

// Lets the ranks that a `stopped` event names for a hang or a slowdown point at their hosts.
void add_culprits(Symptoms& symptoms, const JournalEvent& stopped);
// Who was behind the end of this start, as far as is known by now.
std::vector<diagnose::Culprit> culprits_of(const Attempt& attempt);

std::string describe(const Casualty& casualty);
// Fills in the trouble and the reason. Megatron's exit codes and an eviction point at no host.
void explain(Symptoms& symptoms, const std::vector<Casualty>& casualties, bool may_be_megatron);

// `casualties` are in the order in which they fell; `stopped` maps hosts to a process's name.
Symptoms read_symptoms(const std::vector<Casualty>& casualties,
                       const std::map<std::string, std::string>& stopped, std::size_t host_count);

// What the tests after a failure found. Each maps a host to words that follow its name.
struct Findings {
  std::map<std::string, std::string> lost;
  std::map<std::string, std::string> unfit;
  // Something that is no host's fault explains the failure.
  std::optional<std::string> excuse;
};

// The `blamed` event.
JournalEvent assign_blame(const State& state, const Symptoms& symptoms, const Findings& findings);

}  // namespace shakedown::supervise
