#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/worksheet.h"
#include "records/run_directory.h"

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

}  // namespace shakedown::compare
