#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verdict/cause/cause.h"
#include "verdict/cause/steps.h"

namespace shakedown::verdict::cause {

// What every suspect is weighed against.
struct Case {
  const Evidence& evidence;
  StepCalls step;
  // Unknown before the job has run.
  std::optional<StepShape> baseline;
  std::optional<StepShape> candidate;
  bool at_p95 = false;
  // The recipe keeps storage traffic on beside the job.
  bool storage_runs = false;

  // A side's sweep, over the step's calls.
  std::optional<double> swept_s(const std::string& placement,
                                double Distribution::*figure = &Distribution::median) const;
  // How much longer than their fastest the candidate's steps take, less the baseline's.
  std::optional<double> stalled_s() const;
};

Case case_of(const Evidence& evidence, bool at_p95 = false);

using Suspects = std::vector<Suspect>;

// Latency, jitter, bandwidth, loss and the rank order.
void add_link_suspects(const Case& given, Suspects& suspects);
void add_host_suspects(const Case& given, Suspects& suspects);
void add_storage_suspects(const Case& given, Suspects& suspects);
void add_transport_suspects(const Case& given, Suspects& suspects);
// Last, since it also bears out the others.
void add_timeline_suspects(const Case& given, Suspects& suspects);

std::string time_text(double time_s);
std::string rate_text(double bytes_per_s);

// Shares `lost_s` out among the suspects, and names one where the evidence allows.
Cause weigh_suspects(const Case& given, double lost_s);

// Names a suspect as the cause.
void name_suspect(const Suspect& suspect, Cause& cause);

}  // namespace shakedown::verdict::cause
