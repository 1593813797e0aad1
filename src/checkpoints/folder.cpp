#include "checkpoints/folder.h"

#include <cmath>

#include "checkpoints/host/names.h"
#include "checkpoints/host/tools.h"
#include "os/random_token.h"

namespace shakedown::checkpoints {
namespace {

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

struct Sighted {
  bool seen = false;
  bool has_parent = false;
};
SHAKEDOWN_FIELDS(Sighted, seen, has_parent)

std::vector<Sighted> look_for_file_from(Site& writer, const std::vector<Site*>& readers,
                                        const std::string& folder) {
  const std::string name = ".shakedown-probe-" + os::random_token(12);
  const auto probe = [&](Site& site, const char* action) {
    return site.call("probe_checkpoint_folder",
                     {{"folder", folder}, {"name", name}, {"do", action}});
  };
  probe(writer, "leave");
  std::vector<Sighted> found;
  try {
    for (Site* reader : readers) found.push_back(probe(*reader, "look"));
  } catch (const Error&) {
    probe(writer, "remove");
    throw;
  }
  probe(writer, "remove");
  return found;
}

// By whether the folder, or its parent, exists here.
Sharing guess_sharing(const CheckpointOptions& options, const Hosts& hosts) {
  const os::Path folder = options.folder;
  std::error_code ignored;
  const bool seems_here = std::filesystem::exists(folder, ignored) ||
                          (folder.parent_path().has_relative_path() &&
                           std::filesystem::exists(folder.parent_path(), ignored));
  const bool here =
      options.seen_from == SeenFrom::auto_ ? seems_here : options.seen_from == SeenFrom::here;
  return here || hosts.empty() ? Sharing::here : Sharing::hosts;
}

// Leaves a file on one machine and looks for it on others. Nothing if it cannot be written.
std::optional<Sharing> probe_sharing(const CheckpointOptions& options,
                                     const fleet::Launcher& launcher, const Hosts& hosts) {
  const Sharing guess = guess_sharing(options, hosts);
  const bool all_run_here = launcher.prefix.empty() && launcher.wrap.empty();
  if (options.seen_from == SeenFrom::here || all_run_here || hosts.empty()) return guess;
  // The two ends of the rank order stand for all.
  Site first{launcher, {hosts.front()}};
  Site last{launcher, {hosts.back()}};
  std::vector<Site*> ends = {&first};
  if (hosts.size() > 1) ends.push_back(&last);
  try {
    if (guess == Sharing::here) {
      Site here;
      const std::vector<Sighted> found = look_for_file_from(here, ends, options.folder);
      // A container may know the folder by another path.
      if (std::ranges::all_of(found, &Sighted::seen) ||
          std::ranges::none_of(found, &Sighted::has_parent)) {
        return Sharing::here;
      }
    }
    if (hosts.size() == 1) return Sharing::hosts;
    const bool is_shared = look_for_file_from(first, {&last}, options.folder).at(0).seen;
    return is_shared ? Sharing::hosts : Sharing::none;
  } catch (const Unreachable&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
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
  CheckpointParts parts;
  for (const Manifest& part : copy.parts) {
    parts.push_back(part.key.empty() ? std::nullopt : std::optional(part.checkpoint));
  }
  last_whole_[shape_of_name(copy.checkpoint.name)] = parts;
}

void ShardJoiner::judge(Checkpoint& whole, const CheckpointParts& parts,
                        const std::vector<std::string>& hosts, bool is_over) {
  const bool was_given_to_all = std::ranges::any_of(given_to_all_, [&](const Checkpoint& copy) {
    return copy.name == whole.name && std::abs(copy.changed_s - whole.changed_s) < 1e-5;
  });
  CheckpointParts all_alike(parts.size(), whole);
  CheckpointParts& before = was_given_to_all ? all_alike : last_whole_[shape_of_name(whole.name)];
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
  std::map<std::string, CheckpointParts> by_name;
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

Folder::Folder(CheckpointOptions options, fleet::Launcher launcher, const Hosts& hosts)
    : options_(std::move(options)),
      launcher_(std::move(launcher)),
      sharing_(guess_sharing(options_, hosts)) {
  move_to(hosts, sharing_);
}

void Folder::locate(const Hosts& hosts) {
  const std::optional<Sharing> found =
      is_located_ ? sharing_ : probe_sharing(options_, launcher_, hosts);
  is_located_ = found.has_value();
  move_to(hosts, found.value_or(sharing_));
}

void Folder::move_to(const Hosts& hosts, Sharing sharing) {
  const bool stays = !sites_.empty() && sharing == sharing_;
  if (hosts.empty() && !sites_.empty()) return;
  if (stays && sharing != Sharing::none) return site().move_to(hosts);
  // The sites that go are ended after the lock is given up.
  std::vector<std::unique_ptr<Site>> before;
  const std::scoped_lock lock{mutex_};
  before.swap(sites_);
  if (sharing == Sharing::here) sites_.push_back(std::make_unique<Site>());
  if (sharing == Sharing::hosts) sites_.push_back(std::make_unique<Site>(launcher_, hosts));
  for (const Host& host : sharing == Sharing::none ? hosts : Hosts{}) {
    const auto kept = std::ranges::find(hosts_, host.name);
    sites_.push_back(stays && kept != hosts_.end()
                         ? std::move(before.at(static_cast<std::size_t>(kept - hosts_.begin())))
                         : std::make_unique<Site>(launcher_, Hosts{host}));
  }
  for (const std::unique_ptr<Site>& each : sites_) each->cancel(cancelled_);
  hosts_ = names_of(hosts);
  sharing_ = sharing;
  views_.assign(sites_.size(), {});
}

void Folder::cancel(bool cancelled) {
  const std::scoped_lock lock{mutex_};
  cancelled_ = cancelled;
  for (const std::unique_ptr<Site>& each : sites_) each->cancel(cancelled);
}

void Folder::on_each_site(const std::function<void(std::size_t, Site&)>& work) {
  if (sites_.size() == 1) return work(0, site());
  constexpr std::size_t most_at_once = 64;
  side_by_side(sites_.size(), most_at_once, [&](std::size_t i) { work(i, site(i)); });
}

FolderView Folder::look(Look look) {
  LayoutRules rules{options_.markers, options_.renamed};
  for (const Checkpoint& each : vouched_for_) rules.vouched_for.insert(each.name);
  Json arguments = rules;
  arguments["folder"] = options_.folder;
  arguments["afresh"] = look != Look::quick;
  arguments["try_writing"] = look == Look::trying_to_write;
  on_each_site(
      [&](std::size_t i, Site& at) { views_[i] = at.call("list_checkpoints", arguments); });
  FolderView view =
      sharing_ == Sharing::none ? joiner_.join(views_, hosts_, rules.vouched_for) : views_.at(0);
  // One that has changed since is judged again without that word.
  const auto has_changed = [&](const Checkpoint& each) { return !lists(view.checkpoints, each); };
  return std::erase_if(vouched_for_, has_changed) > 0 ? this->look(look) : view;
}

void Folder::vouch_for(const CheckpointList& checkpoints) {
  for (const Checkpoint& each : checkpoints) {
    if (!lists(vouched_for_, each)) vouched_for_.push_back(each);
  }
}

std::optional<Error> fault_of(const FolderView& view, const CheckpointOptions& options) {
  if (!view.fault) return std::nullopt;
  return could_not_run(
      "no checkpoint can be written to " + options.folder + ": " + *view.fault,
      "make room there, or make it writable, and run this again; no checkpoint was touched. If "
      "only the hosts can write there, add --checkpoints-on hosts");
}

}  // namespace shakedown::checkpoints
