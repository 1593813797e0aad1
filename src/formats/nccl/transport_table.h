#pragma once

#include <string>

#include "document/table.h"
#include "records/transport.h"

namespace shakedown::formats {

// Hosts that are alike share a row, and failed ones come first.
Table transport_table(const TransportProof& proof);
// The table with the finding, each fault's next step and the notes, for the terminal.
std::string transport_text(const TransportProof& proof);

}  // namespace shakedown::formats
