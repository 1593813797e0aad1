#pragma once

#include <string>
#include <vector>

#include "document/table.h"
#include "records/net.h"

namespace shakedown::net {

// A figure by which host pairs are ranked and mapped.
struct PairFigure {
  std::string title;
  std::optional<double> (*of)(const Link&);
  // Microseconds, of which more is worse; or else a rate.
  bool is_time;
};
const std::vector<PairFigure>& pair_figures();

struct TitledTable {
  std::string title;
  Table table;
};

// The zones first and the hosts last. A table without rows is left out.
std::vector<TitledTable> net_tables(const NetResult& result);

}  // namespace shakedown::net
