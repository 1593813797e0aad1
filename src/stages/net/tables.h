#pragma once

#include <string>
#include <vector>

#include "document/table.h"
#include "records/net.h"

namespace shakedown::net {

// A row for each link, between zones or between hosts. A figure that no link has gets no column.
Table net_table(const std::vector<Link>& links);

struct TitledTable {
  std::string title;
  Table table;
};

// The zones first and the hosts last. A table without rows is left out.
std::vector<TitledTable> net_tables(const NetResult& result);

}  // namespace shakedown::net
