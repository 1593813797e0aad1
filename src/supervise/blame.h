#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "os/process.h"
#include "supervise/state.h"

namespace shakedown::supervise {

// A process of the job that failed before it was told to end.
struct Casualty {
  std::string host;
  // "rank 3", "python3".
  std::string name;
  std::optional<os::ExitStatus> status;
  double at_s = 0;
  std::string last_words;
  // It spoke of a peer that went away.
  bool complained = false;
  // Its last words are an exception or the like, and not just the last that it printed.
  bool is_explained = false;
  // Where it is a launcher, and has told of a rank's.
  std::optional<int> rank_exit_code;
  // A `trouble`, or empty.
  std::string trouble;
};

// Whom the job's own behaviour points at.
struct Symptoms {
  std::vector<std::string> hosts;
  // How they failed, to know it again.
  std::string signature;
  std::string text;
  // The evidence is proof.
  bool conclusive = false;
  // A `trouble`, and the exception that began it all. Either may be empty.
  std::string trouble;
  std::string reason;
};
SHAKEDOWN_FIELDS(Symptoms, hosts, signature, text, conclusive, trouble, reason)

std::string describe(const Casualty& casualty);
// A line that a rank prints because another has gone.
bool complains_of_peer(const std::string& line);
// The `trouble` that the words of a failure tell of, or nothing.
std::string trouble_in(const std::string& words);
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
