#include "checkpoints/host/trainer_layouts.h"

#include <re2/re2.h>

#include <algorithm>

#include "checkpoints/host/names.h"
#include "checkpoints/host/pointers.h"
#include "core/json.h"
#include "core/text.h"

namespace shakedown::checkpoints {
namespace {

// Hosts' clocks differ a little, and some file systems take times from them.
constexpr double file_time_slack_s = 0.25;

std::set<std::int64_t> ranks_in_entry(const FolderEntry& entry) {
  std::set<std::int64_t> ranks;
  for (const auto& [name, file] : entry.inside) {
    if (const std::optional<std::int64_t> rank = rank_in_name(name)) ranks.insert(*rank);
  }
  return ranks;
}

bool has_file_like(const FolderEntry& entry, const RE2& pattern) {
  return std::ranges::any_of(entry.inside,
                             [&](const auto& file) { return RE2::FullMatch(file.first, pattern); });
}

// A copy that keeps no times makes its files in any order, but each of them anew.
bool was_written_again_after(const FileFacts& file, const FileFacts& last) {
  constexpr double slowest_copy_bytes_per_s = 1e6;
  const double copy_s = static_cast<double>(file.size_bytes) / slowest_copy_bytes_per_s;
  const bool were_copied = last.born_s && file.born_s && *last.born_s <= last.changed_s &&
                           *file.born_s >= *last.born_s &&
                           file.changed_s <= *file.born_s + copy_s + file_time_slack_s;
  return file.changed_s > last.changed_s + file_time_slack_s && !were_copied;
}

void conclude_by_file(const FolderEntry& entry, const std::string& file, const std::string& layout,
                      Checkpoint& checkpoint) {
  const bool has_it = entry.inside.contains(file);
  if (has_it) checkpoint.marker = checkpoint.name + "/" + file;
  conclude(checkpoint, has_it, layout, (has_it ? "it has " : "it has no ") + file);
}

}  // namespace

void judge_dcp(const FolderEntry& entry, const std::string& below, const std::string& layout,
               Checkpoint& checkpoint) {
  const auto metadata = entry.inside.find(below + ".metadata");
  if (metadata != entry.inside.end()) conclude_by_file(entry, metadata->first, layout, checkpoint);
  for (const auto& [name, file] : entry.inside) {
    if (!name.starts_with(below) || name.find('/', below.size()) != std::string::npos ||
        !(name.ends_with(".distcp") || name.ends_with(".metadata.tmp"))) {
      continue;
    }
    if (metadata == entry.inside.end()) {
      return conclude(checkpoint, false, layout, "it has no .metadata");
    }
    if (was_written_again_after(file, metadata->second)) {
      return conclude(checkpoint, false, layout, name + " is newer than its .metadata");
    }
  }
}

std::vector<const FolderEntry*> TrainerLayouts::siblings_of(const FolderEntry& entry) const {
  std::vector<const FolderEntry*> siblings;
  for (const FolderEntry& other : survey_.entries) {
    if (&other != &entry && other.shape == entry.shape) siblings.push_back(&other);
  }
  return siblings;
}

bool TrainerLayouts::a_sibling_has(const FolderEntry& entry, const std::string& file) const {
  return std::ranges::any_of(
      siblings_of(entry), [&](const FolderEntry* other) { return other->inside.contains(file); });
}

bool TrainerLayouts::is_vouched_for(const FolderEntry& entry) const {
  return rules_.vouched_for.contains(survey_.path + entry.found.name);
}

// Nothing in a checkpoint says how many ranks there are, so the one before it has to.
std::optional<std::string> TrainerLayouts::what_ranks_lack(const FolderEntry& entry) const {
  if (entry.contents.cut_off) return *entry.contents.cut_off + " lacks its end";
  if (is_vouched_for(entry)) return std::nullopt;
  const std::set<std::int64_t> ranks = ranks_in_entry(entry);
  if (!ranks.empty() && *ranks.rbegin() - *ranks.begin() >= std::ssize(ranks)) {
    return "a rank has not written its random state";
  }
  const FolderEntry* before = nullptr;
  for (const FolderEntry* other : siblings_of(entry)) {
    if (natural_less(entry.found.name, other->found.name)) return std::nullopt;
    if (before == nullptr || natural_less(before->found.name, other->found.name)) before = other;
  }
  if (before == nullptr || ranks.size() >= ranks_in_entry(*before).size()) return std::nullopt;
  return "it has the random states of fewer ranks than " + before->found.name;
}

void TrainerLayouts::by_hugging_face(const FolderEntry& entry, Checkpoint& checkpoint) const {
  static const RE2 first_file{
      R"(config\.json|adapter_.*|model.*\.safetensors|pytorch_model.*|optimizer\.pt|\.tmp.*)"};
  const std::string incomplete = "checkpoint-is-incomplete.txt";
  if (entry.inside.contains(incomplete)) {
    return conclude(checkpoint, false, "huggingface", "it has " + incomplete);
  }
  if (entry.inside.contains(trainer_state_file)) {
    conclude_by_file(entry, trainer_state_file, "huggingface", checkpoint);
    if (const auto lack = what_ranks_lack(entry)) conclude(checkpoint, false, "huggingface", *lack);
    return;
  }
  if (!entry.is_folder || entry.shape != "checkpoint-#") return;
  // Scripts without the Trainer use these names too, and never write its state.
  static const RE2 of_accelerate{R"(random_states_\d+\.pkl)"};
  const bool may_be_the_first = siblings_of(entry).empty() && !is_vouched_for(entry) &&
                                (entry.inside.empty() || has_file_like(entry, first_file)) &&
                                !has_file_like(entry, of_accelerate) &&
                                !entry.inside.contains(".metadata") && !rules_.renamed;
  if (may_be_the_first || entry.inside.contains("training_args.bin") ||
      a_sibling_has(entry, trainer_state_file)) {
    conclude_by_file(entry, trainer_state_file, "huggingface", checkpoint);
  }
}

void TrainerLayouts::by_accelerate(const FolderEntry& entry, Checkpoint& checkpoint) const {
  static const RE2 random_state{R"(random_states_\d+\.pkl)"};
  static const RE2 first_file{R"(model\.safetensors|pytorch_model.*|optimizer\.bin)"};
  const bool counts_saves = entry.is_folder && entry.shape == "checkpoint_#";
  const std::string first_rank = "random_states_0.pkl";
  if (has_file_like(entry, random_state)) {
    const std::optional<std::string> lack = what_ranks_lack(entry);
    conclude(checkpoint, !lack, "accelerate", lack.value_or("its ranks' random states are there"));
    // The first rank writes the weights, and its random state after them.
    if (!entry.inside.contains(first_rank) && !is_vouched_for(entry) &&
        (siblings_of(entry).empty() || a_sibling_has(entry, first_rank))) {
      conclude(checkpoint, false, "accelerate", "it has no " + first_rank);
    }
  } else if (a_sibling_has(entry, first_rank) ||
             (counts_saves && siblings_of(entry).empty() && has_file_like(entry, first_file) &&
              !is_vouched_for(entry) && !rules_.renamed)) {
    conclude(checkpoint, false, "accelerate", "it has no " + first_rank);
  }
  if (checkpoint.layout && counts_saves) checkpoint.step.reset();
}

void TrainerLayouts::by_lightning(const FolderEntry& entry, Checkpoint& checkpoint) const {
  static const RE2 usual_name{R"((last(-v\d+)?|(.*[-_])?(epoch|step)=\d.*)\.ckpt)"};
  const std::string& name = entry.found.name;
  // NeMo builds on Lightning, and has a marker of its own.
  if (contains(name, "--") || !name.ends_with(".ckpt")) return;
  const bool is_named_so = RE2::FullMatch(name, usual_name);
  if (!entry.is_folder) {
    if (!is_named_so && !entry.contents.lightning_step) return;
    if (entry.contents.lightning_step) checkpoint.step = entry.contents.lightning_step;
    // It moves the file from the temporary folder, which is a copy if that is another file system.
    const bool is_whole = !entry.contents.cut_off;
    return conclude(checkpoint, is_whole, "lightning",
                    is_whole ? "it has its final name" : "its file lacks its end");
  }
  if (is_named_so && entry.inside.contains("latest")) {
    return conclude_by_file(entry, "latest", "lightning", checkpoint);
  }
  const auto meta = entry.inside.find("meta.pt");
  const bool must_have_meta = is_named_so && (checkpoint.step || a_sibling_has(entry, "meta.pt"));
  if (meta == entry.inside.end() && !must_have_meta) return;
  judge_dcp(entry, "", "lightning", checkpoint);
  if (checkpoint.state == CheckpointState::unfinished || (!checkpoint.finished() && !is_named_so)) {
    return;
  }
  if (meta != entry.inside.end() && checkpoint.finished() &&
      was_written_again_after(entry.inside.at(".metadata"), meta->second)) {
    return conclude(checkpoint, false, "lightning", ".metadata is newer than its meta.pt");
  }
  conclude_by_file(entry, "meta.pt", "lightning", checkpoint);
}

// Its usual checkpoint is a plain DCP folder.
void TrainerLayouts::by_torchtitan(const FolderEntry& entry, Checkpoint& checkpoint) const {
  const std::string index = "model.safetensors.index.json";
  if (entry.shape != "step-#" || entry.inside.contains(".metadata")) return;
  if (entry.inside.contains(index) || a_sibling_has(entry, index)) {
    conclude_by_file(entry, index, "torchtitan", checkpoint);
  }
}

void TrainerLayouts::by_megatron_bridge(const FolderEntry& entry, Checkpoint& checkpoint) const {
  const std::string config = "run_config.yaml";
  const bool has_state = entry.inside.contains(bridge_state_file);
  if (entry.shape != "iter_#") return;
  if (a_sibling_has(entry, config) ||
      (has_state && (entry.inside.contains(config) || siblings_of(entry).empty()))) {
    judge_dcp(entry, "", "megatron-bridge", checkpoint);
    if (checkpoint.state == CheckpointState::unfinished && !checkpoint.marker) return;
    conclude_by_file(entry, config, "megatron-bridge", checkpoint);
  }
}

void TrainerLayouts::judge(const FolderEntry& entry, Checkpoint& checkpoint) const {
  for (const auto rule : {&TrainerLayouts::by_hugging_face, &TrainerLayouts::by_accelerate,
                          &TrainerLayouts::by_lightning, &TrainerLayouts::by_torchtitan,
                          &TrainerLayouts::by_megatron_bridge}) {
    (this->*rule)(entry, checkpoint);
    if (checkpoint.state != CheckpointState::unknown) return;
  }
}

}  // namespace shakedown::checkpoints
