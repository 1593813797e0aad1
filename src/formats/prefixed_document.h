#pragma once

#include <string>

#include "text/text_source.h"

namespace shakedown::formats {

// Gives back a JSON document or a topology whose lines gained labels, timestamps or colour. Other
// text stays as it is: step logs take their times from the prefixes, and tools their hosts.
TextSource without_document_prefixes(TextSource text);

inline TextSource open_document(const std::string& path) {
  return without_document_prefixes(TextSource(path));
}

}  // namespace shakedown::formats
