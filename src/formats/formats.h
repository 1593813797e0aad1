#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/text_source.h"

namespace shakedown::formats {

inline const std::string step_log_kind = "step-log";

std::vector<std::string> known_kinds();

// Told from the head of the text, which stays unread, so a pipe will do.
std::string kind_of(const TextSource& text);

// Whether `head` starts a topology, or the JSON of a trace, nccl-tests, capacity or faults.
bool is_document_kind(std::string_view head);

struct FileKinds {
  std::string kind;
  // The other tools whose output the file holds, and which the reader of `kind` passes over.
  std::vector<std::string> others;
};

// As kind_of, but where `path` can be read twice, a tool's output is searched beyond its head.
FileKinds kinds_of_file(const std::string& path, const TextSource& text);

}  // namespace shakedown::formats
