#pragma once

#include <optional>
#include <string>

#include "core/json.h"

namespace shakedown {

// A file that was found on one side of a comparison, other than a repetition's step log.
struct ImportedFile {  // NOLINT(bugprone-exception-escape): Json's destructor allocates.
  std::string placement;
  std::string file;
  // As `inspect` gives them. Unknown where the file was passed over.
  std::optional<std::string> kind;
  Json summary;
  std::string text;
  // Why it was passed over. Never quotes the file.
  std::optional<std::string> passed_over;
};
SHAKEDOWN_FIELDS(ImportedFile, placement, file, kind, summary, passed_over)

}  // namespace shakedown
