#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compare/offer.h"
#include "document/document.h"

// What the whole work costs on each offer, and which is the cheapest.
namespace shakedown::compare {

SHAKEDOWN_ENUM(Footing, assumed, modelled, measured)

struct MarkedEstimate {
  Flat<Estimate> estimate;
  Footing origin = Footing::assumed;
};
SHAKEDOWN_FIELDS(MarkedEstimate, estimate, origin)

struct CostedOffer {
  std::string name;
  std::string run_directory;
  int hosts = 0;
  std::optional<double> host_hour_usd;
  std::optional<MarkedEstimate> tokens_per_s;
  std::optional<MarkedEstimate> goodput;
  // Only where the goodput is modelled.
  std::optional<MarkedEstimate> recovery_s;
  std::optional<MarkedEstimate> transfer_usd;
  std::optional<MarkedEstimate> usd;
  std::optional<MarkedEstimate> days;
  // Why it has no cost, or no interval for it.
  std::optional<std::string> problem;
  std::vector<std::string> notes;
};
SHAKEDOWN_FIELDS(CostedOffer, name, run_directory, hosts, host_hour_usd, tokens_per_s, goodput,
                 recovery_s, transfer_usd, usd, days, problem, notes)

struct BreakEven {
  // The runner-up, and the offer with the lowest expected cost.
  std::string offer;
  std::string against;
  // Unknown where its transfer alone costs more.
  std::optional<Estimate> host_hour_usd;
};
SHAKEDOWN_FIELDS(BreakEven, offer, against, host_hour_usd)

struct Ranking {
  // The lowest expected cost first, and those without a cost last.
  std::vector<CostedOffer> offers;
  std::optional<std::string> cheapest;
  // Those whose intervals overlap that of the first, the first included.
  std::vector<std::string> tied;
  std::optional<BreakEven> break_even;
  MarkedEstimate tokens;
  std::vector<std::string> assumptions;
};
SHAKEDOWN_FIELDS(Ranking, offers, cheapest, tied, break_even, tokens, assumptions)

struct CostTerms {
  // Of the whole work.
  std::optional<double> tokens;
  // The rate of Llama 3's training.
  double faults_per_1000_host_days = 3.8;
};

Ranking rank(const std::vector<OfferFacts>& offers, const CostTerms& terms);

// `caveats` are what could not be checked, and stand right after the answer.
Blocks ranking_blocks(const Ranking& ranking, const std::vector<std::string>& caveats);
Document ranking_document(const Ranking& ranking, const std::vector<std::string>& caveats);

}  // namespace shakedown::compare
