#include "checkpoints/check_options.h"
#include "checkpoints/commands.h"
#include "checkpoints/flags.h"
#include "checkpoints/host/names.h"
#include "checkpoints/owner.h"
#include "checkpoints/resume.h"
#include "core/json.h"
#include "core/text.h"
#include "document/cells.h"
#include "document/table.h"

namespace shakedown::checkpoints {
namespace {

struct CheckpointRow {
  Checkpoint checkpoint;
  // "folder", "set aside" or "store".
  std::string place;
  std::optional<bool> durable;
};

std::vector<CheckpointRow> checkpoint_rows(const FolderView& view,
                                           const std::optional<std::vector<StoredCopy>>& stored) {
  std::vector<StoredCopy> elsewhere = stored.value_or(std::vector<StoredCopy>{});
  std::vector<CheckpointRow> rows;
  for (const Checkpoint& each : view.checkpoints) {
    const auto copies = std::erase_if(elsewhere, [&](const StoredCopy& copy) {
      return each.finished() && copy.checkpoint.name == each.name &&
             copy.checkpoint.size_bytes == each.size_bytes &&
             // A name without a step may have been written again since.
             (step_in_name(each.name) || each.changed_s <= copy.checkpoint.changed_s + 1);
    });
    rows.push_back({each, "folder", stored ? std::optional(copies > 0) : std::nullopt});
  }
  for (const Checkpoint& each : view.set_aside) rows.push_back({each, "set aside", std::nullopt});
  for (const StoredCopy& copy : elsewhere) rows.push_back({copy.checkpoint, "store", true});
  sort_oldest_first(rows, &CheckpointRow::checkpoint);
  return rows;
}

void show_checkpoint_rows(const std::vector<CheckpointRow>& rows, Reply& reply) {
  Table table{{"checkpoint", "step", "size", "state", "in", "durable", "layout", "why"}};
  reply.json["checkpoints"] = Json::array();
  for (const auto& [each, place, durable] : rows) {
    reply.json["checkpoints"].push_back({{"name", each.name},
                                         {"step", each.step},
                                         {"state", each.state},
                                         {"place", place},
                                         {"durable", durable},
                                         {"layout", each.layout},
                                         {"evidence", each.evidence},
                                         {"files", each.files},
                                         {"size_bytes", each.size_bytes}});
    const char* is_durable = durable == true ? "yes" : "no";
    table.rows.push_back({printable(each.name), each.step ? std::to_string(*each.step) : unknown,
                          format_size(Bytes{each.size_bytes}), Json(each.state), place,
                          durable ? is_durable : unknown, each.layout.value_or(unknown),
                          printable(each.evidence)});
  }
  if (!rows.empty()) reply.text += to_terminal(table);
}

void copy_newest_checkpoints(const CheckpointOptions& options, Folder& folder,
                             std::vector<StoredCopy>& stored, Reply& reply) {
  const CheckpointList local = folder.look(Look::afresh).checkpoints;
  const CheckpointList needed = resumable(local);
  if (needed.empty()) {
    throw bad_input({options.folder}, "has no checkpoint that is known to be finished",
                    "run this without --copy to see why");
  }
  const CopyOwner owner = find_own_copies(stored, local, options).owner;
  for (const Checkpoint& each : needed) {
    Upload upload{folder, options.durable.value_or(DurableOptions{}), each};
    upload.describe(Holding::not_at_all);
    if (!upload.send(owner)) {
      throw could_not_run(each.name + " changed while it was copied", "run this again");
    }
    stored.push_back(upload.copy());
    reply.text += "Copied " + each.name + ".\n";
  }
}

void restore_newest_checkpoint(CheckpointOptions options, Folder& folder, Reply& reply) {
  // Whoever asks for a restore has said whose the copies are.
  if (options.durable) options.durable->claim = true;
  Notes notes;
  Copier copier{options, std::make_unique<Folder>(options), notes};
  Resumer{options, folder, &copier, notes}.restore_newest();
  for (const CheckpointNote& note : notes.take()) {
    if (note.is_warning) reply.warnings.push_back(note.text);
    if (!note.is_warning) reply.text += note.text + "\n";
  }
}

Reply answer_checkpoints(const Arguments& arguments) {
  CheckpointOptions options = checkpoint_options_from(arguments);
  options.folder = arguments.parsed("DIR", checkpoint_path);
  check_checkpoint_options(options);
  if ((arguments.has("--copy") || arguments.has("--restore")) && !options.durable) {
    throw bad_input({"--durable"}, "is needed to copy or restore", "give it: s3://bucket/run");
  }
  Reply reply{.json = {{"folder", options.folder}}};
  Folder folder{options};
  Site& site = folder.site();
  if (arguments.has("--put-back")) {
    const std::vector<std::string> names =
        site.call("put_checkpoints_back", {{"folder", options.folder}, {"most", SIZE_MAX}});
    reply.text += "Put back " + (names.empty() ? "nothing" : list_briefly(names)) + ".\n";
  }
  std::optional<std::vector<StoredCopy>> stored;
  if (options.durable) {
    stored = Store{*options.durable, site}.list();
    if (arguments.has("--copy")) copy_newest_checkpoints(options, folder, *stored, reply);
    if (arguments.has("--restore")) restore_newest_checkpoint(options, folder, reply);
  }
  const FolderView view = folder.look(Look::afresh);
  if (!view.exists && !stored) {
    throw bad_input({options.folder}, "does not exist",
                    "give the folder that the job saves to, on a machine that sees it");
  }
  if (view.fault) reply.warnings.push_back("nothing can be written there: " + *view.fault);
  const std::optional<Checkpoint> newest = newest_finished(view.checkpoints);
  reply.json["newest"] = newest ? Json(newest->name) : Json();
  show_checkpoint_rows(checkpoint_rows(view, stored), reply);
  reply.text += newest ? "The newest finished one in the folder is " + newest->name + ".\n"
                       : "None in the folder is known to be finished. If one is, see "
                         "--checkpoint-marker and --checkpoint-renamed.\n";
  return reply;
}

}  // namespace

Command checkpoints_command() {
  return {.name = "checkpoints",
          .summary = "Show which checkpoints are finished, unfinished and durable",
          .example = "checkpoints /fsx/run7 --durable s3://bucket/run7",
          .options = with_checkpoint_layout_options(
              {{.name = "DIR", .help = "The folder that the job saves to", .required = true},
               {"--copy", "", "Copy the newest finished one to --durable"},
               {"--restore", "", "Fetch the newest durable one, unless the folder has it"},
               {"--put-back", "", "Bring back what supervise set aside; not while the job runs"}}),
          .answer = answer_checkpoints};
}

}  // namespace shakedown::checkpoints
