#include "checkpoints/host/layouts.h"

#include <algorithm>
#include <iterator>

#include "checkpoints/host/names.h"
#include "checkpoints/host/order.h"
#include "core/text.h"

namespace shakedown::checkpoints {
namespace {

constexpr std::string_view nemo_suffix = "-unfinished";
const std::string orbax_commit = "commit_success.txt";

// Where a marker beside a checkpoint splits into that one's name and its own.
std::optional<std::size_t> marker_suffix_in(const std::string& name, const LayoutRules& rules) {
  for (std::size_t at = name.find_first_of("._-", 1); at != std::string::npos;
       at = name.find_first_of("._-", at + 1)) {
    if (is_marker_name(name.substr(at + 1), rules.markers)) return at;
  }
  return std::nullopt;
}

class Recogniser {
 public:
  Recogniser(const FolderSurvey& survey, const LayoutRules& rules)
      : survey_(survey), rules_(rules) {
    for (const FolderEntry& entry : survey.entries) {
      const std::string& name = entry.found.name;
      names_.insert(name);
      uses_nemo_ |= name.ends_with(nemo_suffix);
      const std::optional<std::size_t> at = marker_suffix_in(name, rules);
      if (at && !entry.is_folder) beside_[name.substr(0, *at)] = name;
      if (!is_temporary_name(name) && entry.inside.contains(orbax_commit)) {
        first_committed_s_ = std::min(first_committed_s_, entry.found.began_s);
      }
    }
    for (const FolderEntry& entry : survey.entries) {
      if (marker_of(entry)) marked_shapes_.insert(entry.shape);
      if (entry.inside.contains(".metadata")) dcp_shapes_.insert(entry.shape);
    }
  }

  bool is_checkpoint(const FolderEntry& entry) const {
    const std::string& name = entry.found.name;
    if (!entry.is_folder && (name.ends_with(nemo_suffix) || marker_suffix_in(name, rules_))) {
      return false;
    }
    if (name == bridge_pointer || name == "training_args.bin") return false;
    return may_be_checkpoint(name, entry.is_folder) || marker_of(entry) ||
           entry.inside.contains(".metadata") || entry.inside.contains(trainer_state_file) ||
           entry.inside.contains("random_states_0.pkl");
  }

  Checkpoint judge(const FolderEntry& entry) const {
    Checkpoint checkpoint = entry.found;
    checkpoint.step = step_in_name(checkpoint.name);
    checkpoint.evidence = "nothing says whether it is finished";
    for (const auto rule :
         {&Recogniser::by_name, &Recogniser::by_marker, &Recogniser::by_trainer,
          &Recogniser::by_dcp, &Recogniser::by_orbax, &Recogniser::by_final_name}) {
      (this->*rule)(entry, checkpoint);
      if (checkpoint.state != CheckpointState::unknown) break;
    }
    return checkpoint;
  }

 private:
  std::optional<std::string> marker_of(const FolderEntry& entry) const {
    const std::string& name = entry.found.name;
    for (const auto& [file, facts] : entry.inside) {
      if (is_marker_name(file, rules_.markers)) return name + "/" + file;
    }
    for (const std::string& stem : {name, std::filesystem::path(name).stem().string()}) {
      const auto found = beside_.find(stem);
      if (found != beside_.end() && found->second != name) return found->second;
    }
    return std::nullopt;
  }

  void by_name(const FolderEntry& entry, Checkpoint& checkpoint) const {
    std::string stem = entry.found.name;
    for (const std::string_view suffix : {".nemo", ".ckpt", "-EMA"}) {
      if (stem.ends_with(suffix)) stem.resize(stem.size() - suffix.size());
    }
    stem += nemo_suffix;
    if (names_.contains(stem)) {
      conclude(checkpoint, false, "nemo", stem + " is beside it");
    } else if (contains(checkpoint.name, orbax_suffix)) {
      conclude(checkpoint, false, "orbax", "its name is temporary");
    } else if (is_temporary_name(checkpoint.name)) {
      conclude(checkpoint, false, "renamed", "its name is temporary");
    }
  }

  void by_marker(const FolderEntry& entry, Checkpoint& checkpoint) const {
    checkpoint.marker = marker_of(entry);
    if (checkpoint.marker) {
      conclude(checkpoint, true, "marker", *checkpoint.marker + " exists");
    } else if (!rules_.markers.empty() || marked_shapes_.contains(entry.shape)) {
      conclude(checkpoint, false, "marker", "it has no marker");
    }
  }

  void by_trainer(const FolderEntry& entry, Checkpoint& checkpoint) const {
    judge_by_trainer(survey_, rules_, entry, checkpoint);
  }

  // NeMo keeps the weights of a checkpoint in a folder of their own.
  void by_dcp(const FolderEntry& entry, Checkpoint& checkpoint) const {
    judge_dcp(entry, "", uses_nemo_ ? "nemo" : "dcp", checkpoint);
    if (!checkpoint.layout) judge_dcp(entry, "weights/", "nemo", checkpoint);
    if (!checkpoint.layout && entry.inside.empty() && dcp_shapes_.contains(entry.shape)) {
      conclude(checkpoint, false, "dcp", "it has no .metadata");
    }
  }

  // Where it cannot rename, Orbax writes under the final name, and its commit file decides.
  void by_orbax(const FolderEntry& entry, Checkpoint& checkpoint) const {
    if (!entry.is_folder) return;
    const auto is_of_orbax = [](const auto& file) { return file.first.ends_with("_METADATA"); };
    if (entry.inside.contains(orbax_commit)) {
      checkpoint.marker = checkpoint.name + "/" + orbax_commit;
      conclude(checkpoint, true, "orbax", *checkpoint.marker + " exists");
    } else if (std::ranges::any_of(entry.inside, [](const auto& file) {
                 return contains(file.first, orbax_suffix);
               })) {
      conclude(checkpoint, false, "orbax", "a part of it has a temporary name");
    } else if (checkpoint.step && checkpoint.began_s >= first_committed_s_) {
      conclude(checkpoint, false, "orbax", "it has no " + orbax_commit);
    } else if ((survey_.uses_orbax && checkpoint.step) ||
               std::ranges::any_of(entry.inside, is_of_orbax)) {
      conclude(checkpoint, true, "orbax", "it has its final name");
    }
  }

  void by_final_name(const FolderEntry& entry, Checkpoint& checkpoint) const {
    const std::string& name = entry.found.name;
    // As in "gpt--val_loss=1.20-step=500-consumed_samples=4000.0-last.ckpt".
    const bool named_by_nemo = contains(name, "--") && contains(name, "=");
    if (entry.contents.cut_off && checkpoint.size_bytes > 0) {
      conclude(checkpoint, false, "torch", "its file lacks its end");
    } else if (rules_.renamed) {
      conclude(checkpoint, true, "renamed", "it has its final name");
    } else if (checkpoint.files > 0 && (named_by_nemo || (uses_nemo_ && checkpoint.step))) {
      conclude(checkpoint, true, "nemo", "no -unfinished marker is beside it");
    }
  }

  const FolderSurvey& survey_;
  const LayoutRules& rules_;
  std::set<std::string> names_;
  // From a checkpoint's name, or its stem, to its marker.
  std::map<std::string, std::string> beside_;
  std::set<std::string> marked_shapes_;
  std::set<std::string> dcp_shapes_;
  bool uses_nemo_ = false;
  double first_committed_s_ = std::numeric_limits<double>::infinity();
};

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

// Megatron and DeepSpeed name their newest finished checkpoint in a file. `list` is in order.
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

}  // namespace

CheckpointList recognise_checkpoints(const FolderSurvey& survey, const LayoutRules& rules) {
  const Recogniser recogniser{survey, rules};
  CheckpointList list;
  for (const FolderEntry& entry : survey.entries) {
    if (recogniser.is_checkpoint(entry) ||
        (survey.pointer && survey.pointer->text == entry.found.name)) {
      list.push_back(recogniser.judge(entry));
    }
  }
  sort_oldest_first(list);
  follow_pointer(survey.pointer, list);
  for (Checkpoint& each : list) {
    each.name.insert(0, survey.path);
    if (each.marker) each.marker->insert(0, survey.path);
    if (each.pointer) each.pointer->insert(0, survey.path);
  }
  for (const FolderSurvey& below : survey.below) {
    std::ranges::move(recognise_checkpoints(below, rules), std::back_inserter(list));
  }
  sort_oldest_first(list);
  return list;
}

}  // namespace shakedown::checkpoints
