#include <algorithm>

#include "core/text.h"
#include "diagnose/readers.h"
#include "formats/log_line.h"

namespace shakedown::diagnose {
namespace {

constexpr int most_logged_ranks = 1 << 22;
// The line that tells of a timeout does not name its group. The next one does, in later releases.
const std::string unnamed_group = "?";

std::string host_before(std::string_view line) {
  const std::string_view host = formats::split_line_prefixes(line, false).label;
  // The labels of srun and torchrun name no host.
  const bool is_host =
      !host.empty() && !parse_integer(host) && !contains(line, "[" + std::string(host) + "]");
  return is_host ? std::string(host) : "";
}

}  // namespace

std::optional<int> rank_by(std::string_view line, const RE2& pattern) {
  int number = 0;
  const bool is_found = RE2::PartialMatch(line, pattern, &number) && number < most_logged_ranks;
  return is_found ? std::optional(number) : std::nullopt;
}

void WatchdogReader::note_identity(std::string_view line, std::optional<int> rank) {
  static const RE2 nccl{R"(([\w.-]+):\d+:\d+ \[\d+\] NCCL INFO .* rank (\d+) n[rR]anks (\d+))"};
  static const RE2 size{R"((?i)world[ _]size\W{1,3}(\d+))"};
  std::string host;
  int number = 0;
  int ranks = 0;
  if (RE2::PartialMatch(line, nccl, &host, &number, &ranks) && ranks < most_logged_ranks) {
    // Only the largest communicator numbers the ranks as the job does.
    if (ranks > world_) hosts_.clear();
    if (ranks >= world_) hosts_.emplace(number, host);
    world_ = std::max(world_, ranks);
  }
  world_ = std::max({world_, rank_by(line, size).value_or(0), rank.value_or(-1) + 1});
  if (!rank || hosts_.contains(*rank)) return;
  if (host = host_before(line); !host.empty()) hosts_[*rank] = host;
}

GroupPlace& WatchdogReader::place_of(int rank, const std::string& group) {
  ranks_[rank].rank = rank;
  world_ = std::max(world_, rank + 1);
  std::vector<GroupPlace>& places = ranks_[rank].groups;
  const auto known = std::ranges::find(places, group, &GroupPlace::group);
  return known != places.end() ? *known : places.emplace_back(GroupPlace{.group = group});
}

bool WatchdogReader::read(std::string_view line, std::optional<int> files_rank) {
  static const RE2 in_job{R"(\[rank(\d+)\])"};
  static const RE2 in_group{R"(Rank (\d+)\])"};
  static const RE2 group_name{R"(\[PG (?:ID \d+ PG GUID )?(\w+))"};
  static const RE2 timeout{R"(collective operation timeout: WorkNCCL\(SeqNum=(\d+), )"
                           R"(OpType=(\w+)(?:, NumelIn=(\d+))?)"};
  static const RE2 counts{R"([Ll]ast enqueued (?:NCCL )?work: (-?\d+), )"
                          R"(last completed (?:NCCL )?work: (-?\d+))"};
  const std::optional<int> labelled = rank_by(line, in_job);
  const std::optional<int> global = labelled ? labelled : files_rank;
  note_identity(line, global);
  const std::optional<int> local = rank_by(line, in_group);
  std::string group = "0";
  RE2::PartialMatch(line, group_name, &group);
  if (!local || (!RE2::PartialMatch(line, timeout) && !RE2::PartialMatch(line, counts)))
    return false;
  if (group != "0" || global.value_or(*local) != *local) has_subgroups_ = true;
  if (!global && group != "0") return false;
  const int rank = global.value_or(*local);

  Call call;
  std::string elements;
  if (RE2::PartialMatch(line, timeout, &call.number, &call.operation, &elements)) {
    note_identity(line, rank);
    // The exception that follows repeats these words.
    const auto has_call = [&](const GroupPlace& place) {
      return std::ranges::count(place.calls, call.number, &Call::number) > 0;
    };
    if (std::ranges::any_of(ranks_[rank].groups, has_call)) return true;
    call.operation = operation_name(call.operation);
    if (call.operation == "all-reduce" && !elements.empty()) call.shape = elements + " elements";
    GroupPlace& place = place_of(rank, unnamed_group);
    place.awaits_peer =
        call.operation == "send" || call.operation == "recv" || call.operation == "coalesced";
    place.entered = std::max(place.entered, call.number);
    if (!place.awaits_peer) place.open = std::min(call.number, place.open.value_or(call.number));
    place.calls.push_back(call);
    return true;
  }
  std::int64_t entered = 0;
  std::int64_t finished = 0;
  if (!RE2::PartialMatch(line, counts, &entered, &finished)) return false;
  entered = std::max<std::int64_t>(entered, 0);
  finished = std::max<std::int64_t>(finished, 0);
  place_of(rank, group);
  std::vector<GroupPlace>& places = ranks_[rank].groups;
  const auto timed_out = std::ranges::find(places, unnamed_group, &GroupPlace::group);
  if (timed_out != places.end() && !contains(line, "dump signal")) {
    GroupPlace named = *timed_out;
    named.group = group;
    places.erase(timed_out);
    place_of(rank, group) = named;
  }
  GroupPlace& place = place_of(rank, group);
  place.entered = entered;
  if (finished < entered && !place.open && !place.awaits_peer) place.open = finished + 1;
  return true;
}

std::optional<std::string> WatchdogReader::host_of(int rank) const {
  return hosts_.contains(rank) ? std::optional(hosts_.at(rank)) : std::nullopt;
}

Scene WatchdogReader::scene() const {
  Scene scene{.world = world_, .is_roll_call = !ranks_.empty() && !has_subgroups_};
  for (const auto& [number, rank] : ranks_) {
    for (GroupPlace& place : scene.ranks.emplace_back(rank).groups) {
      if (place.group != unnamed_group) continue;
      // Among several groups, it must not be compared with those of other ranks.
      place.group = has_subgroups_ ? unnamed_group + std::to_string(number) : "0";
    }
  }
  return scene;
}

}  // namespace shakedown::diagnose
