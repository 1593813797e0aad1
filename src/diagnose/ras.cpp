#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "diagnose/readers.h"

namespace shakedown::diagnose {
namespace {

constexpr int nccl_unhandled_cuda_error = 1;

using ProcessPlaces = std::map<std::pair<std::string, int>, std::size_t>;

std::size_t place_of_process(RasReport& report, ProcessPlaces& places, const std::string& address,
                             int pid) {
  const auto [known, is_new] = places.emplace(std::pair{address, pid}, report.processes.size());
  if (is_new) report.processes.push_back({address, pid});
  return known->second;
}

std::optional<std::int64_t> furthest_launches(const RasReport& report) {
  if (report.mismatches.empty()) return std::nullopt;
  std::int64_t sum = 0;
  for (const RasMismatch& mismatch : report.mismatches) {
    for (const RasCohort& cohort : mismatch.cohorts) sum += cohort.launched;
  }
  return sum;
}

}  // namespace

bool is_ras_json(const Json& report) {
  return report.is_object() && report.contains("communicators");
}

RasReport read_ras_json(const Json& json) {
  RasReport report;
  ProcessPlaces places;
  std::int64_t launches = 0;
  std::map<std::size_t, std::pair<int, int>> largest_size_and_rank;
  for (const Json& communicator : json.at("communicators")) {
    const auto take = [&](const Json& rank) {
      const std::size_t place = place_of_process(report, places, rank.at("host"), rank.at("pid"));
      std::pair<int, int>& largest = largest_size_and_rank[place];
      const int size = communicator.at("size");
      if (size > largest.first) largest = {size, rank.at("rank")};
      const Json status = rank.value("status", Json::object());
      RasProcess& process = report.processes[place];
      process.is_unresponsive = process.is_unresponsive || status.value("unresponsive", false);
      process.is_dead = process.is_dead || status.value("considered_dead", false);
      if (status.value("async_error", 0) == nccl_unhandled_cuda_error)
        process.has_cuda_error = true;
      return place;
    };
    std::map<std::string, std::map<std::int64_t, std::vector<std::size_t>>> counts;
    for (const Json& rank : communicator.at("ranks")) {
      const std::size_t place = take(rank);
      for (const auto& [operation, count] : rank.at("collective_counts").items()) {
        counts[operation][count].push_back(place);
        launches += count.get<std::int64_t>();
      }
    }
    for (const Json& rank : communicator.value("missing_ranks", Json::array())) take(rank);
    for (const auto& [operation, cohorts] : counts) {
      if (cohorts.size() < 2) continue;
      RasMismatch mismatch{communicator.value("hash", ""), operation_name(operation)};
      for (const auto& [count, who] : cohorts) mismatch.cohorts.push_back({count, who.size(), who});
      report.mismatches.push_back(std::move(mismatch));
    }
  }
  for (const auto& [place, largest] : largest_size_and_rank) {
    if (largest.first >= std::ssize(report.processes))
      report.processes[place].rank = largest.second;
  }
  report.launches = launches;
  return report;
}

void RasTextReader::begin_report() {
  std::vector<RasReport> earlier = std::move(reports);
  *this = {};
  reports = std::move(earlier);
  reports.emplace_back();
}

std::size_t RasTextReader::process_at(const std::string& address, int pid) {
  return place_of_process(reports.back(), places_, address, pid);
}

void RasTextReader::read_counts(std::string_view line) {
  static const RE2 cohort{R"((?:(\d+) ranks have|Rank \d+ has) )"
                          R"((?:launched up to operation (\d+)|not launched any))"};
  static const RE2 member{R"(Rank (\d+) .*managed by process (\d+) on node (\S+))"};
  std::vector<RasCohort>& cohorts = reports.back().mismatches.back().cohorts;
  std::string size;
  std::string launched;
  if (RE2::PartialMatch(line, cohort, &size, &launched)) {
    cohorts.push_back({parse_integer(launched).value_or(0),
                       static_cast<std::size_t>(parse_integer(size).value_or(1))});
  }
  int rank = 0;
  int pid = 0;
  std::string address;
  if (cohorts.empty() || !RE2::PartialMatch(line, member, &rank, &pid, &address)) return;
  cohorts.back().processes.push_back(process_at(address, pid));
  if (is_whole_job_) reports.back().processes[process_at(address, pid)].rank = rank;
}

void RasTextReader::read(std::string_view line) {
  static const RE2 group{R"(^\s*(\d+)\s+\d+\s+\d+\s+[\d-]+\s+(\d+)\s+(\d+)\s+[A-Z]+\s+[A-Z])"};
  static const RE2 heading{R"(^\s*#(\d+)-\d+ \((\w+)\) [A-Z]+)"};
  static const RE2 counts{R"(ranks have different (\w+) operation counts)"};
  static const RE2 process{R"(Process (\d+) on node (\S+) managing)"};
  static const RE2 missing_rank{R"(The missing rank: (\d+))"};
  const std::string_view text = trim(line);
  int number = 0;
  int size = 0;
  int in_group = 0;
  std::string word;
  if (text.starts_with("Communicators...")) return begin_report();
  if (reports.empty()) {
    if (!RE2::PartialMatch(line, heading) && !text.starts_with("Group     Comms") &&
        !contains(text, "Missing communicator data") && !contains(text, "via the RAS network")) {
      return;
    }
    begin_report();
  }
  std::vector<RasProcess>& processes = reports.back().processes;
  if (RE2::PartialMatch(line, group, &number, &size, &in_group)) {
    sizes_[number] = size;
    world_ = std::max(world_, in_group);
  } else if (RE2::PartialMatch(line, heading, &number, &communicator_)) {
    is_whole_job_ = sizes_[number] >= world_;
    part_ = Part::other;
  } else if (RE2::PartialMatch(line, counts, &word)) {
    reports.back().mismatches.push_back({communicator_, operation_name(word)});
    part_ = Part::counts;
  } else if (contains(text, "Missing communicator data") && contains(text, "job process")) {
    part_ = Part::missing;
  } else if (contains(text, "considered dead")) {
    part_ = Part::dead;
  } else if (text.empty() || contains(text, "ranks have different")) {
    part_ = Part::other;
  } else if (part_ == Part::counts) {
    read_counts(line);
  } else if (part_ != Part::other && RE2::PartialMatch(line, process, &number, &word)) {
    RasProcess& missing = processes[process_at(word, number)];
    missing.is_unresponsive = true;
    missing.is_dead = missing.is_dead || part_ == Part::dead;
  } else if (is_whole_job_ && RE2::PartialMatch(line, missing_rank, &number) &&
             reports.back().silent() == 1) {
    std::ranges::find(processes, true, &RasProcess::is_unresponsive)->rank = number;
  }
}

std::optional<bool> has_advanced(const RasReport& before, const RasReport& after) {
  if (before.launches && after.launches) {
    // A rank that stops answering takes its counts along.
    if (before.silent() != after.silent()) return std::nullopt;
    return before.launches != after.launches;
  }
  if (!furthest_launches(before)) return std::nullopt;
  return furthest_launches(before) != furthest_launches(after);
}

}  // namespace shakedown::diagnose
