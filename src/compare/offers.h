#pragma once

#include <optional>
#include <string>
#include <vector>

#include "document/document.h"
#include "models/worksheet.h"
#include "records/run_directory.h"

// What each offer has shown, what the whole work costs on it, and which is the cheapest.
namespace shakedown::compare {

// One placement of a pilot or an acceptance.
struct Source {
  std::string name;
  std::string folder;
  // That placement stands as the candidate, and there is no baseline.
  Evidence evidence;
  FrozenInputs frozen;
  // The first that an acceptance has confirmed.
  std::optional<std::string> fault;
};

// `typed` is DIR, with NAME= before it or :baseline after it where wanted.
Source read_source(const std::string& typed);

// What its runs have shown, and what it costs.
struct OfferFacts {
  std::string name;
  std::string run_directory;
  int hosts = 0;
  std::optional<Estimate> tokens_per_s;
  // Why it cannot be ranked.
  std::optional<std::string> problem;
  // Between zones, with headers. Unknown where it was not counted.
  std::optional<models::Range> wire_bytes_per_token;
  bool has_zones = true;
  // From a fault until the job works again, in its drill.
  std::optional<Seconds> restart;
  std::optional<double> given_goodput;
  std::optional<double> host_hour_usd;
  Tariff tariff;
  std::vector<std::string> notes;
};

// `tokens_per_step` is for a job that logs none.
OfferFacts facts_of(const Source& source, const std::optional<Tariff>& tariff,
                    const std::optional<double>& tokens_per_step);

// Throws a bad-input Error unless the two did the same work, apart from what `allowed` names.
// Hardware may change how the work is split, and with what software. Returns what else differs.
std::vector<std::string> require_like_work(const Source& one, const Source& other,
                                           const std::vector<std::string>& allowed);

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
  // What could not be checked. It stands right after the answer.
  std::vector<std::string> caveats;
  // The page's absolute path, where one was written.
  Sometimes<std::string> report;
};
SHAKEDOWN_FIELDS(Ranking, offers, cheapest, tied, break_even, tokens, assumptions, caveats, report)

struct CostTerms {
  // Of the whole work.
  std::optional<double> tokens;
  // The rate of Llama 3's training.
  double faults_per_1000_host_days = 3.8;
};

Ranking rank(const std::vector<OfferFacts>& offers, const CostTerms& terms);

Blocks ranking_blocks(const Ranking& ranking);
Document ranking_document(const Ranking& ranking);

}  // namespace shakedown::compare
