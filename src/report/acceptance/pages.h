#pragma once

#include <string>
#include <vector>

#include "document/document.h"
#include "options/command.h"
#include "verdict/acceptance/judge.h"

// What is shown of a judged acceptance. Nothing here analyses it again.
namespace shakedown::acceptance {

// With its summary, its warnings and its exit code.
Answer<JudgedCluster> cluster_answer(const Evidence& evidence, const JudgedCluster& judged);
Document cluster_document(const Evidence& evidence, const JudgedCluster& judged);
// For the provider. It holds only what a second measurement confirmed.
Document claim_document(const Evidence& evidence, const JudgedCluster& judged);

// What all three say, so that they never disagree.
std::string cluster_headline(const JudgedCluster& judged);
std::string cluster_next_step(const JudgedCluster& judged);
// That the hosts are not real, or that the code which measured them is untried.
std::optional<std::string> cluster_notice(const Evidence& evidence, const JudgedCluster& judged);
std::string yardstick_text(stage::Yardstick yardstick);
// What the hosts were held against, as names and values.
Table terms_table(const JudgedCluster& judged);
std::string soak_text(const SoakSummary& soak);
std::string job_text(const JudgedCluster& judged, const JobSummary& job);

}  // namespace shakedown::acceptance
