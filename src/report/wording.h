#pragma once

#include <optional>
#include <string>
#include <vector>

#include "document/cells.h"
#include "document/document.h"
#include "records/evidence.h"
#include "records/verdict.h"
#include "verdict/cause/cause.h"

// What the terminal and the page both say, so that they never disagree.
namespace shakedown::report {

// In capitals, for the terminal.
std::string outcome_word(Outcome outcome, bool colour);
Tone tone_of(Outcome outcome);
ExitCode exit_code_of(Outcome outcome);
// The decision in a sentence.
std::string headline(const Evidence& evidence, const Verdict& verdict);
// The reasons that name a slow or suspect host stand apart, right after the headline.
bool names_a_host(const Reason& reason);
std::optional<std::string> host_notice(const Verdict& verdict);
// How rare a failure the candidate's runs could have missed, where none failed.
std::optional<std::string> missed_failures(const Verdict& verdict);
// What the verdict could not check, in words. Unknown where there is nothing to say.
std::optional<std::string> unchecked_text(const Evidence& evidence, const Verdict& verdict);
// Where the hosts are not real.
std::optional<std::string> stand_in_notice(const PilotPlan& plan);
// "4 hosts in zone a against 2 + 2 hosts in zones a, b; 32 ranks each".
std::string measured_size(const Evidence& evidence, const Verdict& verdict);
// The worst figures between zones, then those inside one.
std::vector<std::string> zone_links(const Evidence& evidence);
std::optional<std::string> next_step_of(const Evidence& evidence, const Verdict& verdict);
// "slow-host (b1): 81% of the lost step time, by a model."
std::string cause_headline(const verdict::Cause& cause);

// "tokens/s", "samples/s" or "steps/s".
std::string rate_name(const Verdict& verdict);
Table sides_table(const Verdict& verdict);

// One figure of the verdict beside what the policy asks of it.
struct Threshold {
  std::string name;
  std::optional<Estimate> estimate;
  double limit = 0;
  // The limit is the least that passes, rather than the most.
  bool is_floor = true;
  bool is_ratio = true;
  bool waived = false;

  // As in the verdict, a figure that is at the limit but for floating-point error meets it.
  bool passes(double value) const {
    return is_floor ? value >= limit * (1 - 1e-9) : value <= limit * (1 + 1e-9);
  }
  // Where the value and its interval lie: "met", "missed", "too close to call", ...
  std::string standing_text() const;
  // With as many digits as it takes to stay on its own side of the limit.
  std::string format(double value) const;
  std::string value_text() const;
  std::string interval_text() const;
  std::string limit_text() const;
};

std::vector<Threshold> thresholds_of(const Verdict& verdict);
Table threshold_table(const Verdict& verdict);

// The drills that ran to an answer, the candidate's first.
std::vector<const DrillResult*> finished_drills(const Evidence& evidence);

// "recovered in 2.1 s from a kill on b2; 3 steps lost".
std::string drill_in_brief(const DrillResult& drill);
// All of it, for the terminal.
std::string drill_summary(const Evidence& evidence);

}  // namespace shakedown::report
