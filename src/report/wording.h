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
// The decision in a sentence.
std::string headline(const Evidence& evidence, const Verdict& verdict);
// The reasons that name a slow or suspect host stand apart, right after the headline.
bool names_a_host(const Reason& reason);
std::optional<std::string> host_notice(const Verdict& verdict);
// How rare a failure the candidate's runs could have missed, where none failed.
std::optional<std::string> missed_failures(const Verdict& verdict);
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

}  // namespace shakedown::report
