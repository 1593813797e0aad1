#include "checkpoints/resume.h"

#include <fmt/format.h>

#include "checkpoints/host/names.h"
#include "checkpoints/host/order.h"
#include "core/json.h"
#include "core/text.h"

namespace shakedown::checkpoints {
namespace {

// If three in a row do not load, the fault is the job's.
constexpr std::size_t most_fallbacks = 2;

std::optional<Checkpoint> finished_before(CheckpointList list, const Checkpoint& newest) {
  const CheckpointOrder order{list};
  std::erase_if(list, [&](const Checkpoint& each) { return !order.is_older(each, newest); });
  return newest_finished(list);
}

bool was_set_aside(const Checkpoint& copy, const FolderView& view) {
  return std::ranges::any_of(view.set_aside, [&](const Checkpoint& aside) {
    return aside.finished() && aside.name == copy.name && copy.changed_s <= aside.changed_s + 1;
  });
}

bool is_spoiled(const Checkpoint& copy, const CheckpointOptions& options) {
  return std::ranges::any_of(options.spoiled, [&](const SpoiledSaves& saves) {
    return copy.step >= saves.first_step && copy.changed_s >= saves.from_s &&
           copy.changed_s <= saves.until_s;
  });
}

// Some file systems keep whole seconds, and the store's first layout dated a folder by itself.
bool has_as_new_a(const Checkpoint& copy, const FolderView& view) {
  const std::optional<Checkpoint> own = part_named(view, copy.name);
  if (!own || !own->finished()) return false;
  if (own->step && copy.step) return own->step >= copy.step;
  const bool is_alike = own->files == copy.files && own->size_bytes == copy.size_bytes;
  return copy.changed_s <= own->changed_s + (is_alike ? 1 : 0);
}

}  // namespace

std::vector<StoredCopy> Resumer::known_copies() const {
  if (copier_ == nullptr) return {};
  return copier_->status()->stored.value_or(std::vector<StoredCopy>{});
}

FolderView Resumer::look(Look look) {
  folder_.vouch_for(checkpoints_in(known_copies(), &StoredCopy::checkpoint));
  return folder_.look(look);
}

std::vector<StoredCopy> Resumer::stored(const FolderView& view) {
  if (copier_ == nullptr) return {};
  const bool can_do_without = newest_finished(view.checkpoints).has_value();
  try {
    if (!(listing_failed_ && can_do_without)) copier_->read_store(folder_.site(), view.checkpoints);
  } catch (const Unreachable&) {
    throw;
  } catch (const Error& error) {
    if (error.code == ExitCode::bad_input) throw;
    if (!can_do_without) {
      throw could_not_run(fmt::format("{} has no finished checkpoint, and whether durable storage "
                                      "has one is unknown: {}",
                                      options_.folder, error.what()),
                          error.next_step);
    }
    listing_failed_ = true;
    notes_.warn("durable storage does not answer, so the local checkpoint is used", error);
  }
  return known_copies();
}

bool Resumer::fetch(const StoredCopy& copy) {
  const DurableOptions& durable = options_.durable;
  const Seconds began = os::steady_now();
  if (const std::optional<std::string> damage = download(folder_, durable, copy.key)) {
    damaged_.insert(copy.key);
    notes_.warn(fmt::format("the durable copy {} is damaged and not used: {}", copy.key, *damage));
    return false;
  }
  folder_.learn(copy);
  const Seconds took = os::steady_now() - began;
  const Checkpoint& restored = copy.checkpoint;
  notes_.tell(EventKind::checkpoint_restored,
              fmt::format("restored {} from {} in {}", restored.name, shown_url(durable),
                          format_duration(took)),
              {{"name", restored.name}, {"step", restored.step}, {"took_s", took.count()}});
  return true;
}

bool Resumer::restore(const FolderView& view, const std::optional<Checkpoint>& before) {
  std::vector<StoredCopy> copies = stored(view);
  CheckpointList all = checkpoints_in(copies, &StoredCopy::checkpoint);
  all.insert(all.end(), view.checkpoints.begin(), view.checkpoints.end());
  const CheckpointOrder order{all};
  std::ranges::stable_sort(copies, std::cref(order), &StoredCopy::checkpoint);
  const std::optional<Checkpoint> newest = newest_finished(view.checkpoints);
  const auto is_misplaced = [&](const StoredCopy& copy) {
    return lists(view.checkpoints, copy.checkpoint) && !has_parts_in_place(folder_, copy);
  };
  const auto is_lacking = [&](const StoredCopy& copy) {
    return !has_as_new_a(copy.checkpoint, view) || is_misplaced(copy);
  };
  std::erase_if(copies, [&](const StoredCopy& copy) {
    return was_set_aside(copy.checkpoint, view) || damaged_.contains(copy.key) ||
           (before && (!order.is_older(copy.checkpoint, *before) || !is_lacking(copy)));
  });
  for (; !copies.empty(); copies.pop_back()) {
    const StoredCopy& last = copies.back();
    const bool is_further = before || !newest || order.is_older(*newest, last.checkpoint) ||
                            (is_same(*newest, last.checkpoint) && is_misplaced(last));
    if (!is_further || !is_lacking(last)) return false;
    if (is_spoiled(last.checkpoint, options_)) {
      notes_.warn("the durable copy " + last.key + " was saved with a NaN loss, and is not used");
      continue;
    }
    if (fetch(last)) break;
  }
  if (copies.empty()) return false;
  // The job may go by another name, as Lightning does by last.ckpt or by the best.
  const CheckpointList needed = resumable(checkpoints_in(copies, &StoredCopy::checkpoint));
  const Checkpoint restored = copies.back().checkpoint;
  copies.pop_back();
  for (const StoredCopy& copy : copies) {
    const Checkpoint& other = copy.checkpoint;
    // Fetching one moves its pointer.
    const bool shares_pointer = other.pointer && other.pointer == restored.pointer;
    if (is_spoiled(other, options_)) continue;
    if (lists(needed, other) && is_lacking(copy) && !shares_pointer) fetch(copy);
  }
  return true;
}

bool Resumer::restore_newest() {
  FolderView view = look(Look::trying_to_write);
  if (const std::optional<Error> fault = fault_of(view, options_)) throw Error(*fault);
  const std::vector<StoredCopy> copies = stored(view);
  if (!has_prepared_ && !copies.empty()) {
    // They say which hosts a whole checkpoint has parts on.
    for (const StoredCopy& copy : copies) folder_.learn(copy);
    view = look(Look::afresh);
  }
  if (restore(view, std::nullopt)) return true;
  if (!newest_finished(view.checkpoints) && !damaged_.empty()) {
    throw could_not_run(
        options_.folder + " has no finished checkpoint, and every durable copy is damaged",
        "repair the copies, or give another --durable to start from the beginning");
  }
  return false;
}

void Resumer::move_aside(const Checkpoint& checkpoint, const std::optional<Checkpoint>& instead,
                         const std::string& why) {
  std::vector<std::string> places(folder_.site_count());
  on_trial_.resize(places.size());
  folder_.on_each_site([&](std::size_t i, Site& site) {
    std::optional<Checkpoint> part = part_named(folder_.view_from(i), checkpoint.name);
    if (!part) return;
    part->state = checkpoint.state;
    auto other = instead ? part_named(folder_.view_from(i), instead->name) : std::nullopt;
    if (other && !other->finished()) other.reset();
    site.call("set_checkpoint_aside",
              {{"folder", options_.folder}, {"checkpoint", part}, {"instead", other}})
        .get_to(places[i]);
    ++on_trial_[i];
    // A job that finds no last.ckpt would start from the beginning.
    if (other && other->layout == part->layout && !part->pointer &&
        last_part_of(part->name).starts_with("last")) {
      site.call_until_done(
          "duplicate_checkpoint",
          {{"folder", options_.folder}, {"checkpoint", other}, {"name", part->name}},
          limit_for_copying(*other));
    }
  });
  notes_.warn(
      fmt::format("{} {}, so it is moved to {}; `shakedown checkpoints {} --put-back` "
                  "undoes that",
                  checkpoint.name, why, std::ranges::max(places), shell_quote(options_.folder)),
      EventKind::checkpoint_set_aside);
}

void Resumer::mend_pointers() {
  folder_.on_each_site([&](std::size_t i, Site& site) {
    const FolderView& view = folder_.view_from(i);
    const std::optional<Checkpoint> newest = newest_finished(view.checkpoints);
    if (!view.pointer_is_stale || !newest || !newest->pointer) return;
    site.call("point_at_checkpoint", {{"folder", options_.folder}, {"checkpoint", *newest}});
    notes_.warn(fmt::format("{} was left empty or at an unfinished checkpoint, and now names {}",
                            *newest->pointer, newest->name));
  });
}

bool Resumer::clear_cut_off(const FolderView& view) {
  const std::optional<Checkpoint> newest = newest_finished(view.checkpoints);
  const CheckpointList cut_off = cut_off_in_the_way(view.checkpoints);
  for (const Checkpoint& each : cut_off) {
    // Only its files' times speak against it, and we did not see it being written.
    if (!newest && !has_prepared_ && each.marker && contains(each.evidence, is_newer_than_its)) {
      throw could_not_run(
          fmt::format("{} is the only checkpoint in {}, and may mix two saves: {}", each.name,
                      options_.folder, each.evidence),
          "if it is whole, as after a copy that kept no times, touch its .metadata and any "
          "meta.pt; otherwise move it away to start from the beginning");
    }
    move_aside(each, newest,
               fmt::format("was cut off ({}){}", each.evidence,
                           newest ? "" : " and there is no finished one to resume from"));
    // The job has made steps since any trial, and this one is never of use again.
    keep_aside();
  }
  return !cut_off.empty();
}

void Resumer::fall_back(const FolderView& view) {
  const std::optional<Checkpoint> newest = newest_finished(view.checkpoints);
  if (!newest) return;
  const CheckpointOrder order{view.checkpoints};
  bool has_cleared_one = false;
  // A job without a pointer may simply take the last name, of whatever form.
  for (const Checkpoint& each : view.checkpoints) {
    if (!newest->pointer && each.state == CheckpointState::unfinished &&
        order.is_older(*newest, each)) {
      move_aside(each, std::nullopt, "was cut off, and the job may have tried to load it");
      has_cleared_one = true;
    }
  }
  if (has_cleared_one || fallbacks_ == most_fallbacks) return;
  std::optional<Checkpoint> before = finished_before(view.checkpoints, *newest);
  if (!before && restore(view, newest)) {
    before = finished_before(look(Look::afresh).checkpoints, *newest);
  }
  if (!before) {
    notes_.warn("the job does not start from " + newest->name + ", and there is no earlier one");
    return;
  }
  ++fallbacks_;
  // NeMo and Lightning keep two of one step.
  for (const Checkpoint& each : view.checkpoints) {
    if (each.finished() && !order.is_older(each, *newest)) {
      move_aside(each, before, "may be why the job keeps failing");
    }
  }
}

FolderView Resumer::prepare(bool did_not_load) {
  if (!did_not_load) put_back();
  const bool restored = restore_newest();
  FolderView view = look(Look::quick);
  mend_pointers();
  const bool cleared = clear_cut_off(view);
  if (did_not_load && !restored && !cleared) fall_back(view);
  if (cleared || did_not_load) view = look(Look::afresh);
  has_prepared_ = true;
  return view;
}

void Resumer::adopt() {
  has_prepared_ = true;
  if (copier_ == nullptr) return;
  try {
    copier_->read_store(folder_.site(), folder_.look(Look::afresh).checkpoints);
  } catch (const Unreachable&) {
    throw;
  } catch (const Error& error) {
    notes_.warn("durable storage cannot be used for now", error);
  }
  for (const StoredCopy& copy : known_copies()) folder_.learn(copy);
}

void Resumer::keep_aside() {
  on_trial_.clear();
  fallbacks_ = 0;
}

void Resumer::put_back() {
  if (on_trial_.empty()) return;
  on_trial_.resize(folder_.site_count());
  std::vector<std::vector<std::string>> by_site(on_trial_.size());
  folder_.on_each_site([&](std::size_t i, Site& site) {
    site.call("put_checkpoints_back", {{"folder", options_.folder}, {"most", on_trial_[i]}})
        .get_to(by_site[i]);
  });
  keep_aside();
  const std::vector<std::string> names = std::ranges::max(by_site);
  if (names.empty()) return;
  notes_.tell(EventKind::checkpoint_put_back,
              "put back " + list_briefly(names) + ", as falling back did not help",
              {{"names", names}});
}

}  // namespace shakedown::checkpoints
