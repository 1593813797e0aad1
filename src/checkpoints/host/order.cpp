#include "checkpoints/host/order.h"

#include <cmath>
#include <set>

#include "checkpoints/host/names.h"

namespace shakedown::checkpoints {

CheckpointOrder::CheckpointOrder(const CheckpointList& all) {
  for (const Checkpoint& each : all) {
    if ((each.step || step_in_name(each.name)) && !epoch_in_name(each.name)) by_epoch_ = false;
  }
  for (const Checkpoint& each : all) {
    const std::optional<Progress> progress = progress_of(each);
    if (progress && each.state != CheckpointState::unfinished) {
      saves_.emplace_back(each.changed_s, *progress);
    }
  }
}

// Accelerate's names count saves, which are no steps but rise with them.
std::optional<CheckpointOrder::Progress> CheckpointOrder::progress_of(
    const Checkpoint& checkpoint) const {
  const auto step = checkpoint.step ? checkpoint.step : step_in_name(checkpoint.name);
  if (!step) return std::nullopt;
  return Progress{by_epoch_ ? epoch_in_name(checkpoint.name).value_or(0) : 0, *step};
}

std::pair<CheckpointOrder::Progress, std::optional<double>> CheckpointOrder::place_of(
    const Checkpoint& checkpoint) const {
  if (const std::optional<Progress> own = progress_of(checkpoint)) return {*own, std::nullopt};
  Progress reached{-1, -1};
  for (const auto& [at_s, progress] : saves_) {
    if (at_s <= checkpoint.changed_s) reached = std::max(reached, progress);
  }
  return {reached, checkpoint.changed_s};
}

bool CheckpointOrder::is_older(const Checkpoint& left, const Checkpoint& right) const {
  return place_of(left) < place_of(right);
}

bool CheckpointOrder::operator()(const Checkpoint& left, const Checkpoint& right) const {
  const auto left_place = place_of(left);
  const auto right_place = place_of(right);
  return std::tie(left_place, left.changed_s, left.name) <
         std::tie(right_place, right.changed_s, right.name);
}

std::optional<Checkpoint> newest_finished(const CheckpointList& list) {
  const auto found = std::find_if(list.rbegin(), list.rend(), std::mem_fn(&Checkpoint::finished));
  return found == list.rend() ? std::nullopt : std::optional(*found);
}

CheckpointList resumable(const CheckpointList& list) {
  CheckpointList found;
  std::set<std::string> taken;
  std::optional<std::pair<std::optional<std::int64_t>, std::int64_t>> highest;
  for (std::size_t i = list.size(); i-- > 0;) {
    const Checkpoint& each = list[i];
    if (!each.finished()) continue;
    const std::optional<std::int64_t> step = step_in_name(each.name);
    if (step && !highest) highest = {epoch_in_name(each.name), *step};
    if (step && highest != std::pair{epoch_in_name(each.name), *step}) continue;
    if (taken.insert(step ? each.name : shape_of_name(each.name)).second) {
      found.insert(found.begin(), each);
    }
  }
  return found;
}

CheckpointList cut_off_in_the_way(const CheckpointList& list) {
  // Their own files show that they are cut off. Of others, only a finished one beside them does.
  static const std::set<std::string> telling = {"huggingface", "accelerate", "lightning",
                                                "torchtitan", "dcp"};
  // Their writers know an unfinished one, and clear it away.
  static const std::set<std::string> tidy = {"orbax", "nemo", "renamed"};
  const CheckpointOrder order{list};
  const std::optional<Checkpoint> newest = newest_finished(list);
  std::set<std::string> finished_shapes;
  for (const Checkpoint& each : list) {
    if (each.finished()) finished_shapes.insert(shape_of_name(each.name));
  }
  CheckpointList found;
  for (const Checkpoint& each : list) {
    const std::string layout = each.layout.value_or("");
    if (each.state != CheckpointState::unfinished || each.pointer || tidy.contains(layout) ||
        (newest && order.is_older(each, *newest))) {
      continue;
    }
    const bool is_shown =
        newest ? telling.contains(layout) || finished_shapes.contains(shape_of_name(each.name))
               // Only a job's first one is cut off with none before it.
               : telling.contains(layout) &&
                     std::ranges::count(list, each.layout, &Checkpoint::layout) == 1;
    if (is_shown) found.push_back(each);
  }
  return found;
}

// A restore sets the files' times, and some file systems round them.
bool is_same(const Checkpoint& left, const Checkpoint& right) {
  return std::tie(left.name, left.files, left.size_bytes) ==
             std::tie(right.name, right.files, right.size_bytes) &&
         std::abs(left.changed_s - right.changed_s) < 1e-5;
}

bool lists(const CheckpointList& list, const Checkpoint& checkpoint) {
  return std::ranges::any_of(list, [&](const auto& each) { return is_same(each, checkpoint); });
}

}  // namespace shakedown::checkpoints
