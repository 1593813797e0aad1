#include "formats/rank_lines.h"

#include <re2/re2.h>

#include "core/text.h"
#include "formats/nccl/nccl_log_reader.h"

namespace shakedown::formats {

std::vector<topology::SeenRank> probed_ranks_in(std::string_view text) {
  static const RE2 pattern{R"(shakedown-rank (\d{1,7}) of (\d{1,7}) on ([^\s"]+))"};
  std::vector<topology::SeenRank> seen;
  if (!contains(text, "shakedown-rank ")) return seen;
  re2::StringPiece rest{text};
  int rank = 0;
  int size = 0;
  for (std::string names; RE2::FindAndConsume(&rest, pattern, &rank, &size, &names);) {
    seen.push_back({rank, size > 0 ? std::optional(size) : std::nullopt, {}});
    for (const std::string_view name : split(names, ',')) seen.back().host_names.emplace_back(name);
  }
  return seen;
}

RankSightings read_rank_sightings(const std::vector<std::string>& paths) {
  RankSightings sightings;
  NcclLogReader nccl{list_briefly(paths)};
  for (const std::string& path : paths) {
    TextSource text{path};
    while (const std::optional<std::string_view> line = text.next_line()) {
      nccl.feed(*line);
      for (topology::SeenRank& rank : probed_ranks_in(*line))
        sightings.probed.push_back(std::move(rank));
    }
    nccl.note_end_of(text);
  }
  const NcclLog log = nccl.log();
  sightings.logged = topology::ranks_in(log);
  if (!log.processes.empty()) sightings.warnings = log.warnings;
  return sightings;
}

}  // namespace shakedown::formats
