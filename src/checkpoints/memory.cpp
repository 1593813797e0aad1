#include "checkpoints/memory.h"

#include "checkpoints/deadline.h"
#include "core/json.h"
#include "os/clock.h"
#include "os/files.h"

namespace shakedown::checkpoints {
namespace {

os::Path memory_file(const std::string& out) { return os::Path(out) / "checkpoints.json"; }

}  // namespace

CheckpointMemory recall_checkpoints(const std::string& out, const DeadlineOptions& options) {
  CheckpointMemory memory;
  try {
    memory =
        parse_json_text(os::read_file(memory_file(out)).value_or("{}")).get<CheckpointMemory>();
  } catch (const Json::exception&) {
    memory = {};
  }
  const double now_s = os::wall_clock_s();
  const auto still_counts = [&] {
    const std::optional<Reclaiming> earlier =
        planned_reclaiming({.at = options.at}, memory.began_s);
    return earlier && earlier->at_s > now_s;
  };
  if (memory.deadline != options.at || !still_counts()) memory.began_s = now_s;
  memory.deadline = options.at;
  return memory;
}

void remember_checkpoints(const std::string& out, const CheckpointMemory& memory) {
  try {
    os::write_file_atomically(memory_file(out), to_text(memory, 1) + "\n");
  } catch (const Error&) {
    return;
  }
}

}  // namespace shakedown::checkpoints
