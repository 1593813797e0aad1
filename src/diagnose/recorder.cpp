#include <algorithm>
#include <map>

#include "core/json.h"
#include "core/text.h"
#include "diagnose/readers.h"

namespace shakedown::diagnose {
namespace {

using Entries = std::vector<const Json*>;

constexpr std::ptrdiff_t calls_kept_before = 4;
constexpr std::ptrdiff_t calls_kept_after = 12;

std::int64_t number_of_entry(const Json& entry) {
  return entry.value("collective_seq_id", entry.value("seq_id", std::int64_t{0}));
}

std::string profiling_name_of(const Json& entry) { return entry.value("profiling_name", ""); }

bool is_point_to_point(const Json* entry) {
  const std::string name = profiling_name_of(*entry);
  return entry->value("is_p2p", false) || contains(name, ":send") || contains(name, ":recv");
}

bool is_over(const Json* entry) {
  const bool is_gloo = profiling_name_of(*entry).starts_with("gloo");
  // NCCL also retires a collective that has timed out.
  return entry->value("state", "") == "completed" || (is_gloo && entry->value("retired", false));
}

Call call_of(const Json& entry) {
  Call call{number_of_entry(entry), operation_name(profiling_name_of(entry))};
  // The others may rightly differ from rank to rank.
  const bool has_one_shape = call.operation == "all-reduce" || call.operation == "broadcast" ||
                             call.operation == "reduce" ||
                             contains(profiling_name_of(entry), "_base");
  if (has_one_shape && entry.contains("input_sizes")) {
    const Json& sizes = entry.at("input_sizes");
    call.shape = to_text(sizes.size() == 1 ? sizes.at(0) : sizes);
    const Json types = entry.value("input_dtypes", Json::array());
    if (!types.empty()) call.shape += " " + types.at(0).get<std::string>();
  }
  if (entry.contains("frames")) call.site = site_of(stack_of_frames(entry.at("frames")));
  call.has_started = entry.value("state", "") != "scheduled";
  return call;
}

// The JSON has these as text, and none is -1.
std::int64_t count_in(const Json& status, const char* key) {
  const Json count = status.value(key, Json(0));
  return std::max<std::int64_t>(count.is_string()
                                    ? parse_integer(count.get<std::string>()).value_or(0)
                                    : count.get<std::int64_t>(),
                                0);
}

// PyTorch writes a group's ranks as a list inside a string.
std::string members_of(const Json& config, const std::string& group) {
  const auto found = config.find(group);
  if (found == config.end() || !found->contains("ranks")) return "";
  const Json& ranks = found->at("ranks");
  return ranks.is_string() ? ranks.get<std::string>() : to_text(ranks);
}

// The names are "nccl:send 0->1" and "nccl:recv 1<-0", by places in the group.
std::optional<int> peer_of(const Json& entry, const std::string& members) {
  static const RE2 ends{R"( \d+(?:->|<-)(\d+))"};
  std::size_t place = 0;
  if (!RE2::PartialMatch(profiling_name_of(entry), ends, &place)) return std::nullopt;
  const Json ranks = try_json_text(members);
  if (!ranks.is_array() || place >= ranks.size()) return std::nullopt;
  return ranks[place].get<int>();
}

GroupPlace place_in_group(const std::string& group, Entries entries, const Json& config) {
  GroupPlace place{.group = group};
  const bool is_gloo = profiling_name_of(*entries.back()).starts_with("gloo");
  // A stream finishes its work in order, and the parts of a batch are never marked as finished.
  const auto first_open = [&] {
    return is_gloo ? std::ranges::find_if_not(entries, is_over)
                   : std::find_if(entries.rbegin(), entries.rend(), is_over).base();
  };
  if (const auto open = first_open(); open != entries.end() && is_point_to_point(*open)) {
    place.awaits_peer = true;
    place.peer = peer_of(**open, members_of(config, group));
  }
  for (const Json* entry : entries)
    place.entered = std::max(place.entered, number_of_entry(*entry));
  auto open = first_open();
  if (open != entries.end() && !place.awaits_peer) place.open = number_of_entry(**open);
  place.may_have_failed = is_gloo;
  const auto last = open + std::min(calls_kept_after, entries.end() - open);
  for (open -= std::min(calls_kept_before, open - entries.begin()); open != last; ++open) {
    if (!is_point_to_point(*open)) place.calls.push_back(call_of(**open));
  }
  return place;
}

}  // namespace

std::string operation_name(std::string_view name) {
  std::string plain = to_lower(name.substr(name.find(':') + 1));
  std::erase(plain, '_');
  if (contains(plain, "barrier")) return "barrier";
  for (const char* known : {"all-reduce", "all-gather", "reduce-scatter", "all-to-all"}) {
    if (plain.starts_with(replace_all(known, "-", ""))) return known;
  }
  return plain.empty() ? "collective" : plain;
}

bool is_recorder_dump(const Json& dump) {
  return dump.is_object() &&
         (dump.contains("pg_config") || (dump.contains("entries") && dump.contains("version")));
}

void add_recorder_dump(const Json& dump, RankView& rank) {
  static const Json nothing = Json::object();
  const Json& config = dump.contains("pg_config") ? dump.at("pg_config") : nothing;
  const Json& entries = dump.contains("entries") ? dump.at("entries") : nothing;
  std::map<std::string, Entries> groups;
  for (const Json& entry : entries) {
    const Json& group = entry.at("process_group");
    const Json& name = group.is_array() ? group.at(0) : group;
    groups[name.is_string() ? name.get<std::string>() : to_text(name)].push_back(&entry);
  }
  for (const auto& [name, its_entries] : groups) {
    rank.groups.push_back(place_in_group(name, its_entries, config));
  }
  // Only the default group has the same number in pg_status on every rank.
  const Json status = dump.value("pg_status", nothing).value("0", nothing);
  if (!groups.contains("0") && !status.empty()) {
    GroupPlace& place =
        rank.groups.emplace_back(GroupPlace{"0", count_in(status, "last_enqueued_collective")});
    const std::int64_t finished = count_in(status, "last_completed_collective");
    if (finished < place.entered) place.open = finished + 1;
    groups["0"];
  }
  // Only while the ring buffer has dropped nothing does a group without entries have no calls.
  const bool is_whole = entries.empty() || entries.front().value("record_id", 1) == 0;
  for (const auto& [name, group] : config.items()) {
    const std::string members = members_of(config, name);
    if (members.size() > 2) {
      rank.world = std::max(rank.world, static_cast<int>(std::ranges::count(members, ',')) + 1);
    }
    // Gloo lists one group, without its name.
    const std::string known_as = name.empty() && entries.empty() ? "0" : name;
    if (is_whole && !known_as.empty() && !groups.contains(known_as)) {
      rank.groups.push_back({.group = known_as, .may_have_failed = name.empty()});
    }
  }
}

}  // namespace shakedown::diagnose
