#pragma once

#include <string>

#include "document/document.h"
#include "records/transport.h"

namespace shakedown::formats {

// Hosts that are alike share a row, and failed ones come first.
Table transport_table(const TransportProof& proof);
// The finding, each fault with its next step, and the notes.
Lines transport_findings(const TransportProof& proof);
// Both, for the terminal.
std::string transport_text(const TransportProof& proof);

}  // namespace shakedown::formats
