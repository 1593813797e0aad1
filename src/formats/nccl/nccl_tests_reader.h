#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "records/nccl_log.h"
#include "text/text_source.h"

namespace shakedown::formats {

inline const std::string nccl_tests_kind = "nccl-tests";

bool claims_nccl_tests(std::string_view head);
// Text in any layout, or JSON. Throws if it holds no run.
NcclTests read_nccl_tests(TextSource& text);

// The rest is what the readers of its text and its JSON share.

// What a run's columns say of its collective.
struct NcclTestsColumns {
  bool has_redop = false;
  bool has_root = false;
  // Of its rows.
  bool reduces = false;
  bool is_rooted = false;
  bool redop_is_blank = false;
};

// From "./build/alltoall_perf".
std::optional<std::string> collective_of_program(std::string_view program);
// By the columns and the ratio of busbw to algbw, where they settle it.
std::optional<std::string> collective_of_table(const NcclTestsRun& run,
                                               const NcclTestsColumns& columns);
// Nothing for a cell that is no count.
std::optional<std::uint64_t> nccl_tests_count(std::optional<double> cell);

NcclTests read_nccl_tests_text(TextSource& text);
bool is_nccl_tests_json(std::string_view head);

}  // namespace shakedown::formats
