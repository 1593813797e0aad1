
#include <re2/re2.h>

#include <algorithm>

#include "checkpoints/host/layouts.h"
#include "checkpoints/host/names.h"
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

// What is known of an entry from outside it.
struct Surroundings {
  // The others whose names differ only in their numbers.
  std::vector<const FolderEntry*> siblings;
  bool is_vouched_for = false;
  bool is_renamed = false;

  bool a_sibling_has(const std::string& file) const {
    return std::ranges::any_of(siblings, [&](auto* other) { return other->inside.contains(file); });
  }
};

// Nothing in a checkpoint says how many ranks there are, so the one before it has to.
std::optional<std::string> what_ranks_lack(const FolderEntry& entry, const Surroundings& around) {
  if (entry.contents.cut_off) return *entry.contents.cut_off + " lacks its end";
  if (around.is_vouched_for) return std::nullopt;
  const std::set<std::int64_t> ranks = ranks_in_entry(entry);
  if (!ranks.empty() && *ranks.rbegin() - *ranks.begin() >= std::ssize(ranks)) {
    return "a rank has not written its random state";
  }
  const FolderEntry* before = nullptr;
  for (const FolderEntry* other : around.siblings) {
    if (natural_less(entry.found.name, other->found.name)) return std::nullopt;
    if (before == nullptr || natural_less(before->found.name, other->found.name)) before = other;
  }
  if (before == nullptr || ranks.size() >= ranks_in_entry(*before).size()) return std::nullopt;
  return "it has the random states of fewer ranks than " + before->found.name;
}

void by_hugging_face(const FolderEntry& entry, const Surroundings& around, Checkpoint& checkpoint) {
  static const RE2 first_file{
      R"(config\.json|adapter_.*|model.*\.safetensors|pytorch_model.*|optimizer\.pt|\.tmp.*)"};
  const std::string incomplete = "checkpoint-is-incomplete.txt";
  if (entry.inside.contains(incomplete)) {
    return conclude(checkpoint, false, "huggingface", "it has " + incomplete);
  }
  if (entry.inside.contains(trainer_state_file)) {
    conclude_by_file(entry, trainer_state_file, "huggingface", checkpoint);
    if (const auto lack = what_ranks_lack(entry, around))
      conclude(checkpoint, false, "huggingface", *lack);
    return;
  }
  if (!entry.is_folder || entry.shape != "checkpoint-#") return;
  // Scripts without the Trainer use these names too, and never write its state.
  static const RE2 of_accelerate{R"(random_states_\d+\.pkl)"};
  const bool may_be_the_first = around.siblings.empty() && !around.is_vouched_for &&
                                (entry.inside.empty() || has_file_like(entry, first_file)) &&
                                !has_file_like(entry, of_accelerate) &&
                                !entry.inside.contains(".metadata") && !around.is_renamed;
  if (may_be_the_first || entry.inside.contains("training_args.bin") ||
      around.a_sibling_has(trainer_state_file)) {
    conclude_by_file(entry, trainer_state_file, "huggingface", checkpoint);
  }
}

void by_accelerate(const FolderEntry& entry, const Surroundings& around, Checkpoint& checkpoint) {
  static const RE2 random_state{R"(random_states_\d+\.pkl)"};
  static const RE2 first_file{R"(model\.safetensors|pytorch_model.*|optimizer\.bin)"};
  const bool counts_saves = entry.is_folder && entry.shape == "checkpoint_#";
  const std::string first_rank = "random_states_0.pkl";
  if (has_file_like(entry, random_state)) {
    const std::optional<std::string> lack = what_ranks_lack(entry, around);
    conclude(checkpoint, !lack, "accelerate", lack.value_or("its ranks' random states are there"));
    // The first rank writes the weights, and its random state after them.
    if (!entry.inside.contains(first_rank) && !around.is_vouched_for &&
        (around.siblings.empty() || around.a_sibling_has(first_rank))) {
      conclude(checkpoint, false, "accelerate", "it has no " + first_rank);
    }
  } else if (around.a_sibling_has(first_rank) ||
             (counts_saves && around.siblings.empty() && has_file_like(entry, first_file) &&
              !around.is_vouched_for && !around.is_renamed)) {
    conclude(checkpoint, false, "accelerate", "it has no " + first_rank);
  }
  if (checkpoint.layout && counts_saves) checkpoint.step.reset();
}

void by_lightning(const FolderEntry& entry, const Surroundings& around, Checkpoint& checkpoint) {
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
  const bool must_have_meta = is_named_so && (checkpoint.step || around.a_sibling_has("meta.pt"));
  if (meta == entry.inside.end() && !must_have_meta) return;
  judge_dcp(entry, "", "lightning", checkpoint);
  if (checkpoint.state == CheckpointState::unfinished || (!checkpoint.finished() && !is_named_so)) {
    return;
  }
  if (meta != entry.inside.end() && checkpoint.finished() &&
      was_written_again_after(entry.inside.at(".metadata"), meta->second)) {
    return conclude(checkpoint, false, "lightning", ".metadata" + is_newer_than_its + "meta.pt");
  }
  conclude_by_file(entry, "meta.pt", "lightning", checkpoint);
}

// Its usual checkpoint is a plain DCP folder.
void by_torchtitan(const FolderEntry& entry, const Surroundings& around, Checkpoint& checkpoint) {
  const std::string index = "model.safetensors.index.json";
  if (entry.shape != "step-#" || entry.inside.contains(".metadata")) return;
  if (entry.inside.contains(index) || around.a_sibling_has(index)) {
    conclude_by_file(entry, index, "torchtitan", checkpoint);
  }
}

void by_megatron_bridge(const FolderEntry& entry, const Surroundings& around,
                        Checkpoint& checkpoint) {
  const std::string config = "run_config.yaml";
  const bool has_state = entry.inside.contains(bridge_state_file);
  if (entry.shape != "iter_#") return;
  if (around.a_sibling_has(config) ||
      (has_state && (entry.inside.contains(config) || around.siblings.empty()))) {
    judge_dcp(entry, "", "megatron-bridge", checkpoint);
    if (checkpoint.state == CheckpointState::unfinished && !checkpoint.marker) return;
    conclude_by_file(entry, config, "megatron-bridge", checkpoint);
  }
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
      return conclude(checkpoint, false, layout, name + is_newer_than_its + ".metadata");
    }
  }
}

void judge_by_trainer(const FolderSurvey& survey, const LayoutRules& rules,
                      const FolderEntry& entry, Checkpoint& checkpoint) {
  Surroundings around{
      {}, rules.vouched_for.contains(survey.path + entry.found.name), rules.renamed};
  for (const FolderEntry& other : survey.entries) {
    if (&other != &entry && other.shape == entry.shape) around.siblings.push_back(&other);
  }
  for (const auto rule :
       {by_hugging_face, by_accelerate, by_lightning, by_torchtitan, by_megatron_bridge}) {
    rule(entry, around, checkpoint);
    if (checkpoint.state != CheckpointState::unknown) return;
  }
}

}  // namespace shakedown::checkpoints
