#include <algorithm>

#include "checkpoints/host/layouts.h"
#include "checkpoints/host/names.h"
#include "core/text.h"

namespace shakedown::checkpoints {
namespace {

bool is_named_by_megatron(const Checkpoint& checkpoint) {
  return checkpoint.name.size() >= std::string_view("iter_0000000").size() &&
         shape_of_name(checkpoint.name) == "iter_#";
}

// What the pointer would hold to name `checkpoint`, in the form that it has now.
std::string text_naming(const Checkpoint& checkpoint, const Pointer& pointer) {
  if (pointer.name == megatron_pointer || parse_integer(pointer.text)) {
    return checkpoint.step ? std::to_string(*checkpoint.step) : checkpoint.name;
  }
  const std::size_t slash = pointer.text.rfind('/');
  if (slash != std::string::npos) return pointer.text.substr(0, slash + 1) + checkpoint.name;
  return (pointer.text.starts_with(link_prefix) ? link_prefix : "") + checkpoint.name;
}

const Checkpoint* named_by(const Pointer& pointer, const CheckpointList& list) {
  const std::optional<std::int64_t> number = parse_integer(pointer.text);
  const Checkpoint* named = nullptr;
  for (const Checkpoint& each : list) {
    if (is_temporary_name(each.name)) continue;
    if (text_naming(each, pointer) == pointer.text || (number && each.step == number))
      named = &each;
    // The writer empties it only once a checkpoint is whole: the one that it changed last.
    if (pointer.text.empty() && each.step && each.files > 0 &&
        each.changed_s <= pointer.changed_s &&
        (named == nullptr || each.changed_s >= named->changed_s)) {
      named = &each;
    }
  }
  return named;
}

// One that the pointer has passed may have been cut short by an earlier start of the job.
bool is_as_whole_as(const Checkpoint& older, const Checkpoint& named) {
  return older.files >= named.files &&
         static_cast<double>(older.size_bytes) >= 0.99 * static_cast<double>(named.size_bytes) - 16;
}

void judge_by_pointer(Checkpoint& each, const Checkpoint& named, bool is_later,
                      const Pointer& pointer) {
  const bool is_of_bridge = each.layout == "megatron-bridge";
  std::string layout = pointer.name == megatron_pointer ? "megatron" : "deepspeed";
  if (is_of_bridge) layout = "megatron-bridge";
  each.pointer = pointer.name;
  each.pointer_text = text_naming(each, pointer);
  if (each.layout == "marker" && pointer.name != megatron_pointer) return;
  // Megatron-Bridge writes its last file after the pointer.
  if (is_of_bridge && !each.finished()) return;
  if (each.name == named.name) {
    conclude(each, true, layout,
             pointer.name + (pointer.text.empty() ? " was emptied to name it" : " names it"));
  } else if (is_later) {
    conclude(each, false, layout, pointer.name + " names an earlier one");
  } else if (each.state != CheckpointState::unknown) {
    each.layout = layout;
  } else if (is_as_whole_as(each, named)) {
    conclude(each, true, layout, pointer.name + " names a later one of the same size");
  } else {
    each.evidence = "it is smaller than the one that " + pointer.name + " names";
  }
}

}  // namespace

void follow_pointer(const std::optional<Pointer>& pointer, CheckpointList& list) {
  const Checkpoint* found = pointer ? named_by(*pointer, list) : nullptr;
  if (!pointer || found == nullptr) {
    for (Checkpoint& each : list) {
      if (!is_named_by_megatron(each) || each.layout == "marker") continue;
      each.pointer = megatron_pointer;
      each.pointer_text = std::to_string(each.step.value_or(0));
      if (each.layout == "megatron-bridge") continue;
      conclude(each, false, "megatron", megatron_pointer + " does not name it");
    }
    return;
  }
  const Checkpoint named = *found;
  for (Checkpoint& each : list) {
    if (shape_of_name(each.name) == shape_of_name(named.name) || is_named_by_megatron(each)) {
      judge_by_pointer(each, named, &each > found, *pointer);
    }
  }
}

}  // namespace shakedown::checkpoints
