#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "records/nccl_tests.h"
#include "records/transport.h"

namespace shakedown::formats {

// The bus bandwidth that some hardware allows, by its maker's figure.
struct MakerFigure {
  std::string hardware;
  double gb_per_s = 0;
  // The run's peak over that figure.
  std::optional<double> peak_share;
};
SHAKEDOWN_FIELDS(MakerFigure, hardware, gb_per_s, peak_share)

// The faster of a row's two results.
struct NcclTestsPoint {
  std::uint64_t size_bytes = 0;
  double time_us = 0;
  double algbw_gb_per_s = 0;
  double busbw_gb_per_s = 0;
  std::optional<std::uint64_t> wrong;
};
SHAKEDOWN_FIELDS(NcclTestsPoint, size_bytes, time_us, algbw_gb_per_s, busbw_gb_per_s, wrong)

struct NcclTestsCurve {
  std::optional<std::string> collective;
  bool complete = false;
  std::vector<NcclTestsPoint> points;
  // One for each kind of host that the run may have had.
  std::vector<MakerFigure> maker_figures;
};
SHAKEDOWN_FIELDS(NcclTestsCurve, collective, complete, points, maker_figures)

struct NcclTestsSummary {
  // Unknown also where the runs differ.
  std::optional<std::string> collective;
  std::size_t runs = 0;
  std::optional<int> ranks;
  std::optional<std::size_t> hosts;
  std::size_t rows = 0;
  std::optional<std::uint64_t> max_size_bytes;
  std::optional<double> peak_busbw_gb_per_s;
  std::optional<std::uint64_t> wrong;
  bool complete = true;
  // One a run.
  std::vector<NcclTestsCurve> curves;
  // What a reader of the last line alone would miss.
  std::vector<std::string> doubts;
};
SHAKEDOWN_FIELDS(NcclTestsSummary, collective, runs, ranks, hosts, rows, max_size_bytes,
                 peak_busbw_gb_per_s, wrong, complete, curves)

NcclTestsSummary summarise_nccl_tests(const NcclTests& tests);

}  // namespace shakedown::formats
