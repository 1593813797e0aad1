#include "checkpoints/cut_off.h"

#include <set>

#include "checkpoints/host/names.h"
#include "checkpoints/host/order.h"

namespace shakedown::checkpoints {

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

}  // namespace shakedown::checkpoints
