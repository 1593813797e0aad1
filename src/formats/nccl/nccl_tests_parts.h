#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "records/nccl_tests.h"
#include "text/text_source.h"

// What the readers of nccl-tests' text and JSON share.
namespace shakedown::formats {

constexpr std::size_t most_nccl_tests_entries = 1'000'000;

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
NcclTests read_nccl_tests_json(TextSource& text);

}  // namespace shakedown::formats
