#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/nccl/nccl_tests_parts.h"

// The table that nccl-tests prints, in any of its layouts.
namespace shakedown::formats {

struct NcclTestsHeader {
  bool has_redop = false;
  bool has_root = false;
  // The check column counts wrong elements. The older one holds a rounding error.
  bool counts_wrong = false;
  // From the out-of-place time to the in-place one.
  std::size_t cells_a_side = 4;
  double time_unit_us = 1;
};

std::optional<NcclTestsHeader> nccl_tests_header_in(const std::vector<std::string_view>& words);

// A row as far as it has been printed. It comes in three writes, and other lines get between them.
class NcclTestsRowText {
 public:
  // Nothing unless the words hold a size, a count and a type.
  static std::optional<NcclTestsRowText> start(const std::vector<std::string_view>& words);
  // Takes the cells with which a later line ends.
  void go_on(const std::vector<std::string_view>& words);
  // Nothing while cells are missing. Notes in `columns` what the row shows.
  std::optional<NcclTestsRow> finish(const std::optional<NcclTestsHeader>& header,
                                     NcclTestsColumns& columns) const;

 private:
  NcclTestsHeader guessed_header() const;

  std::uint64_t size_bytes_ = 0;
  bool has_redop_ = false;
  bool reduces_ = false;
  // Nothing for N/A.
  std::vector<std::optional<double>> cells_;
};

}  // namespace shakedown::formats
