#include "diagnose/host/busy_gpus.h"

#include <algorithm>
#include <map>

#include "core/text.h"
#include "os/files.h"
#include "os/process.h"
#include "stages/monitor/host/gpus.h"

namespace shakedown::diagnose {
namespace {

constexpr Seconds clock_query_limit{10};
constexpr double least_busy_percent = 50;

std::string smi_csv(const std::string& query) {
  if (!os::find_program("nvidia-smi")) return "";
  const os::Finished done =
      os::run({{"nvidia-smi", query, "--format=csv,noheader,nounits"}}, clock_query_limit);
  return done.succeeded() ? done.output : "";
}

std::optional<int> rank_on_gpu(std::string_view uuid, const std::string& processes,
                               const std::vector<RankToTime>& ranks, bool& is_the_jobs) {
  std::vector<int> users;
  for (const std::string_view line : split(processes, '\n')) {
    const std::vector<std::string_view> fields = split(line, ',');
    if (fields.size() != 2 || trim(fields[1]) != uuid) continue;
    for (const RankToTime& rank : ranks) {
      if (parse_integer(trim(fields[0])) == rank.pid) users.push_back(rank.rank);
    }
  }
  is_the_jobs = is_the_jobs || !users.empty();
  return users.size() == 1 ? std::optional(users[0]) : std::nullopt;
}

}  // namespace

std::string ask_for_gpu_clocks() {
  const std::string query = "--query-gpu=index,uuid,utilization.gpu,clocks.sm,temperature.gpu,";
  const std::string text = smi_csv(query + "clocks_event_reasons.active");
  return text.empty() ? smi_csv(query + "clocks_throttle_reasons.active") : text;
}

std::string ask_for_gpu_processes() { return smi_csv("--query-compute-apps=pid,gpu_uuid"); }

std::vector<GpuAtWork> gpus_at_work(const std::vector<std::string>& readings,
                                    const std::string& processes,
                                    const std::vector<RankToTime>& ranks) {
  struct Tally {
    GpuAtWork gpu{.is_throttled = true};
    std::size_t busy_readings = 0;
  };
  std::map<std::string_view, Tally> by_uuid;
  for (const std::string& reading : readings) {
    for (const std::string_view line : split(reading, '\n')) {
      const std::vector<std::string_view> fields = split(line, ',');
      if (fields.size() != 6) continue;
      auto& [gpu, busy_readings] = by_uuid[trim(fields[1])];
      const std::optional<double> clock_mhz = parse_finite(trim(fields[3]));
      if (clock_mhz && parse_finite(trim(fields[2])) >= least_busy_percent) ++busy_readings;
      gpu.index = static_cast<int>(parse_integer(trim(fields[0])).value_or(0));
      gpu.clock_mhz = std::max(gpu.clock_mhz, clock_mhz.value_or(0));
      gpu.temperature_c = std::max(gpu.temperature_c, parse_finite(trim(fields[4])));
      gpu.is_throttled = gpu.is_throttled && monitor::is_gpu_throttled(trim(fields[5])) == 1;
    }
  }
  std::vector<GpuAtWork> gpus;
  for (auto& [uuid, tally] : by_uuid) {
    // In a container, nvidia-smi knows the processes by other numbers.
    bool is_the_jobs = ranks.size() >= by_uuid.size();
    tally.gpu.rank = rank_on_gpu(uuid, processes, ranks, is_the_jobs);
    if (is_the_jobs && tally.busy_readings == readings.size()) gpus.push_back(tally.gpu);
  }
  return gpus;
}

}  // namespace shakedown::diagnose
