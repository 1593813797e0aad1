#pragma once

#include <string>
#include <vector>

#include "formats/format.h"
#include "records/nccl_log.h"
#include "records/step_log.h"
#include "text/text_source.h"

// Tells what kind a file is of, and inspects it as that.
namespace shakedown::inspect {

using formats::Format;
using formats::Inspection;

inline const std::string step_log_kind = "step-log";

std::vector<std::string> known_kinds();

// Told from the head of the text, which stays unread, so a pipe will do.
std::string kind_of(const TextSource& text);

struct FileKinds {
  std::string kind;
  // The other tools whose output the file holds, and which the reader of `kind` passes over.
  std::vector<std::string> others;
};

bool can_be_read_again(const std::string& path);
// As kind_of, but where `path` can be read again, a tool's output is searched beyond its head.
FileKinds kinds_of_file(const std::string& path, const TextSource& text);

Inspection inspect_as(const std::string& kind, TextSource& text);
// For a caller that has read the file itself.
Inspection inspection_of(const StepLog& log);
Inspection inspection_of(const NcclLog& log);
Inspection inspection_of(const NcclTests& tests);

}  // namespace shakedown::inspect
