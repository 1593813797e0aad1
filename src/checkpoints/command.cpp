#include "checkpoints/commands.h"
#include "checkpoints/host/names.h"
#include "checkpoints/resume.h"
#include "checkpoints/store.h"
#include "core/text.h"
#include "document/cells.h"
#include "document/table.h"

namespace shakedown::checkpoints {
namespace {

struct CheckpointRow : Checkpoint {
  // "folder", "set aside" or "store".
  std::string place;
  std::optional<bool> durable;
};
SHAKEDOWN_FIELDS(CheckpointRow, name, step, state, place, durable, layout, evidence, files,
                 size_bytes)

struct CheckpointListing {
  std::string folder;
  std::optional<std::string> newest;
  std::vector<CheckpointRow> checkpoints;
};
SHAKEDOWN_FIELDS(CheckpointListing, folder, newest, checkpoints)

std::vector<CheckpointRow> checkpoint_rows(const FolderView& view,
                                           const std::optional<std::vector<StoredCopy>>& stored) {
  std::vector<StoredCopy> elsewhere = stored.value_or(std::vector<StoredCopy>{});
  std::vector<CheckpointRow> listed;
  for (const Checkpoint& each : view.checkpoints) {
    const auto copies = std::erase_if(elsewhere, [&](const StoredCopy& copy) {
      return each.finished() && copy.checkpoint.name == each.name &&
             copy.checkpoint.size_bytes == each.size_bytes &&
             // A name without a step may have been written again since.
             (step_in_name(each.name) || each.changed_s <= copy.checkpoint.changed_s + 1);
    });
    listed.push_back({each, "folder", stored ? std::optional(copies > 0) : std::nullopt});
  }
  for (const Checkpoint& each : view.set_aside) listed.push_back({each, "set aside", std::nullopt});
  for (const StoredCopy& copy : elsewhere) listed.push_back({copy.checkpoint, "store", true});
  sort_oldest_first(listed);
  return listed;
}

Table checkpoints_table(const std::vector<CheckpointRow>& rows) {
  Table table{{"checkpoint", "step", "size", "state", "in", "durable", "layout", "why"}};
  for (const CheckpointRow& row : rows) {
    const char* is_durable = row.durable == true ? "yes" : "no";
    table.rows.push_back({printable(row.name), row.step ? std::to_string(*row.step) : unknown,
                          format_size({row.size_bytes}), name_of(row.state), row.place,
                          row.durable ? is_durable : unknown, row.layout.value_or(unknown),
                          printable(row.evidence)});
  }
  return table;
}

void copy_newest_checkpoints(const CheckpointOptions& options, Folder& folder,
                             std::vector<StoredCopy>& stored, Lines& done) {
  const CheckpointList local = folder.look(Look::afresh).checkpoints;
  const CheckpointList needed = resumable(local);
  if (needed.empty()) {
    throw bad_input({options.folder}, "has no checkpoint that is known to be finished",
                    "run this without --copy to see why");
  }
  const CopyOwner owner = find_own_copies(stored, local, options).owner;
  for (const Checkpoint& each : needed) {
    Upload upload{folder, options.durable, each};
    upload.describe(Holding::not_at_all);
    if (!upload.send(owner)) {
      throw could_not_run(each.name + " changed while it was copied", "run this again");
    }
    stored.push_back(upload.copy());
    done.items.push_back("Copied " + each.name + ".");
  }
}

void restore_newest_checkpoint(CheckpointOptions options, Folder& folder, Lines& done,
                               std::vector<std::string>& warnings) {
  // Whoever asks for a restore has said whose the copies are.
  options.durable.claim = true;
  Notes notes;
  Copier copier{options, std::make_unique<Folder>(options), notes};
  Resumer{options, folder, &copier, notes}.restore_newest();
  for (const JournalEvent& note : notes.take()) {
    (has_warning_mark(note) ? warnings : done.items).push_back(note.text);
  }
}

Answer<CheckpointListing> answer_checkpoints(const Arguments& arguments) {
  CheckpointOptions options;
  read_flags(layout_settings(options), arguments);
  options.folder = arguments.parsed("DIR", checkpoint_path);
  check_checkpoint_options(options);
  if ((arguments.has("--copy") || arguments.has("--restore")) && !options.durable.is_wanted()) {
    throw bad_input({"--durable"}, "is needed to copy or restore", "give it: s3://bucket/run");
  }
  Answer<CheckpointListing> answer{.record = {.folder = options.folder}};
  Lines done;
  Folder folder{options};
  Site& site = folder.site();
  if (arguments.has("--put-back")) {
    const std::vector<std::string> names =
        site.call("put_checkpoints_back", {{"folder", options.folder}, {"most", SIZE_MAX}});
    done.items.push_back("Put back " + (names.empty() ? "nothing" : list_briefly(names)) + ".");
  }
  std::optional<std::vector<StoredCopy>> stored;
  if (options.durable.is_wanted()) {
    stored = Store{options.durable, site}.list();
    if (arguments.has("--copy")) copy_newest_checkpoints(options, folder, *stored, done);
    if (arguments.has("--restore"))
      restore_newest_checkpoint(options, folder, done, answer.warnings);
  }
  const FolderView view = folder.look(Look::afresh);
  if (!view.exists && !stored) {
    throw bad_input({options.folder}, "does not exist",
                    "give the folder that the job saves to, on a machine that sees it");
  }
  if (view.fault) answer.warnings.push_back("nothing can be written there: " + *view.fault);
  const std::optional<Checkpoint> newest = newest_finished(view.checkpoints);
  if (newest) answer.record.newest = newest->name;
  const std::vector<CheckpointRow>& rows = answer.record.checkpoints =
      checkpoint_rows(view, stored);
  done.items.push_back(newest ? "The newest finished one in the folder is " + newest->name + "."
                              : "None in the folder is known to be finished. If one is, see "
                                "--checkpoint-marker and --checkpoint-renamed.");
  answer.shown = {done};
  if (!rows.empty()) answer.shown.emplace_back(checkpoints_table(rows));
  return answer;
}

}  // namespace

Command checkpoints_command() {
  std::vector<Option> options = {
      {.name = "DIR", .help = "The folder that the job saves to", .required = true},
      {"--copy", "", "Copy the newest finished one to --durable"},
      {"--restore", "", "Fetch the newest durable one, unless the folder has it"},
      {"--put-back", "", "Bring back what supervise set aside; not while the job runs"}};
  CheckpointOptions defaults;
  std::ranges::move(flags_of(layout_settings(defaults)), std::back_inserter(options));
  return {.name = "checkpoints",
          .summary = "Show which checkpoints are finished, unfinished and durable",
          .example = "checkpoints /fsx/run7 --durable s3://bucket/run7",
          .options = options,
          .answer = answer_checkpoints};
}

}  // namespace shakedown::checkpoints
