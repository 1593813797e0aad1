#include "checkpoints/shards.h"

#include <cmath>

#include "checkpoints/host/names.h"
#include "checkpoints/host/order.h"

namespace shakedown::checkpoints {
namespace {

using CheckpointParts = std::vector<std::optional<Checkpoint>>;

// It takes its state from the first part that is finished.
Checkpoint sum_of_parts(const CheckpointParts& parts) {
  Checkpoint whole;
  for (const std::optional<Checkpoint>& part : parts) {
    if (part && (whole.name.empty() || part->state > whole.state)) whole = *part;
  }
  whole.files = whole.size_bytes = 0;
  for (const std::optional<Checkpoint>& part : parts) {
    if (!part) continue;
    whole.files += part->files;
    whole.size_bytes += part->size_bytes;
    whole.began_s = std::min(whole.began_s, part->began_s);
    whole.changed_s = std::max(whole.changed_s, part->changed_s);
  }
  return whole;
}

// These write their last file once every rank is done.
bool waits_for_all_ranks(const Checkpoint& checkpoint) {
  static const std::set<std::string> layouts = {"dcp",      "lightning",       "torchtitan",
                                                "megatron", "megatron-bridge", "deepspeed"};
  return layouts.contains(checkpoint.layout.value_or(""));
}

std::optional<std::string> what_hosts_lack(const CheckpointParts& parts,
                                           const CheckpointParts& before,
                                           const std::vector<std::string>& hosts) {
  std::optional<std::string> unchanged;
  bool one_changed = false;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::optional<Checkpoint>& part = parts[i];
    const std::optional<Checkpoint>& earlier = before[i];
    if (!earlier) continue;
    if (!part) return hosts[i] + " has no part of it";
    if (earlier->finished() && !part->finished()) return hosts[i] + "'s part is not finished";
    // A name without a step is written again and again.
    if (step_in_name(part->name) || !earlier->finished()) continue;
    if (is_same(*part, *earlier)) unchanged = hosts[i];
    one_changed = one_changed || !is_same(*part, *earlier);
  }
  if (unchanged && one_changed) return *unchanged + " still has its earlier part";
  return std::nullopt;
}

}  // namespace

std::optional<Checkpoint> part_named(const FolderView& view, const std::string& name) {
  const auto found = std::ranges::find(view.checkpoints, name, &Checkpoint::name);
  return found == view.checkpoints.end() ? std::nullopt : std::optional(*found);
}

void ShardJoiner::learn(const StoredCopy& copy, std::size_t host_count) {
  if (copy.parts.size() != host_count) {
    if (!copy.owner.id.empty()) given_to_all_.push_back(copy.checkpoint);
    return;
  }
  Parts parts;
  for (const Manifest& part : copy.parts) {
    parts.push_back(part.key.empty() ? std::nullopt : std::optional(part.checkpoint));
  }
  last_whole_[shape_of_name(copy.checkpoint.name)] = parts;
}

void ShardJoiner::judge(Checkpoint& whole, const Parts& parts,
                        const std::vector<std::string>& hosts, bool is_over) {
  const bool was_given_to_all = std::ranges::any_of(given_to_all_, [&](const Checkpoint& copy) {
    return copy.name == whole.name && std::abs(copy.changed_s - whole.changed_s) < 1e-5;
  });
  Parts all_alike(parts.size(), whole);
  Parts& before = was_given_to_all ? all_alike : last_whole_[shape_of_name(whole.name)];
  if (before.size() == parts.size()) {
    if (const std::optional<std::string> lack = what_hosts_lack(parts, before, hosts)) {
      whole.state = CheckpointState::unfinished;
      whole.evidence = *lack;
      return;
    }
  } else if (!is_over && !std::ranges::all_of(parts, [&](const std::optional<Checkpoint>& part) {
               return part && (part->finished() || waits_for_all_ranks(whole));
             })) {
    whole.state = CheckpointState::unknown;
    whole.evidence = "not every host has a finished part of it";
    return;
  }
  before = parts;
}

FolderView ShardJoiner::join(const std::vector<FolderView>& parts,
                             const std::vector<std::string>& hosts,
                             const std::set<std::string>& vouched_for) {
  FolderView view;
  std::map<std::string, Parts> by_name;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const FolderView& part = parts[i];
    view.exists = view.exists || part.exists;
    view.set_aside.insert(view.set_aside.end(), part.set_aside.begin(), part.set_aside.end());
    if (part.fault && !view.fault) view.fault = "on " + hosts[i] + ", " + *part.fault;
    for (const Checkpoint& each : part.checkpoints) {
      by_name.try_emplace(each.name, parts.size()).first->second[i] = each;
    }
  }
  for (const auto& [name, found] : by_name) view.checkpoints.push_back(sum_of_parts(found));
  sort_oldest_first(view.checkpoints);
  for (Checkpoint& each : view.checkpoints) {
    if (each.finished()) judge(each, by_name[each.name], hosts, vouched_for.contains(each.name));
  }
  return view;
}

}  // namespace shakedown::checkpoints
