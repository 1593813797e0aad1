#include <algorithm>
#include <filesystem>
#include <variant>

#include "core/json.h"
#include "core/text.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/prefixed_document.h"
#include "formats/steps/step_log_reader.h"
#include "inspect/commands.h"
#include "inspect/kinds.h"

namespace shakedown::inspect {
namespace {

struct InspectAnswer {
  std::string kind;
  // Each kind has its own record.
  Json::object_t summary;
};
SHAKEDOWN_FIELDS(InspectAnswer, kind, summary)

struct InspectedFile : InspectAnswer {
  std::string file;
};
SHAKEDOWN_FIELDS(InspectedFile, file, kind, summary)

struct UnreadFile {
  std::string file;
  std::optional<std::size_t> line;
  std::string cause;
  std::string next_step;
};
SHAKEDOWN_FIELDS(UnreadFile, file, line, cause, next_step)

struct FolderSummary {
  std::vector<InspectedFile> files;
  std::vector<UnreadFile> unread;
};
SHAKEDOWN_FIELDS(FolderSummary, files, unread)

struct KindAndInspection {
  std::string kind;
  Inspection inspection;

  InspectAnswer record() const {
    Json summary;
    inspection.summary.write(summary);
    return {kind, std::move(summary.get_ref<Json::object_t&>())};
  }
};

KindAndInspection read_as_kind(const std::string& kind, TextSource& text) {
  if (kind == formats::nccl_log_kind) {
    const std::variant<NcclLog, StepLog> log = formats::read_nccl_or_step_log(text);
    if (const auto* steps = std::get_if<StepLog>(&log))
      return {step_log_kind, inspection_of(*steps)};
    return {kind, inspection_of(std::get<NcclLog>(log))};
  }
  try {
    return {kind, inspect_as(kind, text)};
  } catch (const Error& error) {
    // Whatever no format claims is tried as a step log, so that is where an unknown file ends.
    if (!std::string_view(error.what()).ends_with(formats::no_step_line)) throw;
    throw bad_input(
        error.where, "the file is of no known kind, and " + formats::no_step_line,
        "the kinds are " + join(known_kinds(), ", ") + "; for a step log, " + error.next_step);
  }
}

KindAndInspection inspect_file(const std::string& path, const Arguments& arguments) {
  TextSource text = formats::open_document(path);
  if (const std::optional<std::string> pattern = arguments.find("--pattern")) {
    return {step_log_kind, inspection_of(formats::read_step_log(text, pattern))};
  }
  const std::optional<std::string> given = arguments.find("--kind");
  const FileKinds found = given ? FileKinds{*given, {}} : kinds_of_file(path, text);
  KindAndInspection read = read_as_kind(found.kind, text);
  if (!found.others.empty()) {
    read.inspection.warnings.push_back(text.where().file + " also holds output of the kind " +
                                       join(found.others, ", ") +
                                       ", which this answer leaves out: read it with --kind " +
                                       join(found.others, ", then --kind "));
  }
  return read;
}

// Hidden entries are passed over, and so are pipes and devices, which may never end.
void find_files_to_inspect(const std::filesystem::path& folder, std::vector<std::string>& files) {
  std::error_code fault;
  std::filesystem::directory_iterator entry(folder, fault);
  for (; !fault && entry != std::filesystem::directory_iterator(); entry.increment(fault)) {
    std::error_code ignored;
    if (entry->path().filename().string().starts_with('.')) continue;
    if (entry->is_directory(ignored)) {
      if (!entry->is_symlink(ignored)) find_files_to_inspect(entry->path(), files);
    } else if (!entry->is_other(ignored)) {
      files.push_back(entry->path().string());
    }
  }
  // Reading it gives the reason.
  if (fault) files.push_back(folder.string());
}

// Its first paragraph, on one line.
std::string gist_of(const Inspection& inspection) {
  constexpr std::size_t enough = 80;
  const std::string text = to_terminal(inspection.shown);
  std::string gist;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.empty() || gist.size() > enough) break;
    gist += (gist.empty() ? "" : "; ") + join({words.begin(), words.end()}, " ");
  }
  return inspection.lead + gist;
}

Inspection inspect_folder(const std::string& folder, const Arguments& arguments) {
  std::vector<std::string> paths;
  find_files_to_inspect(folder, paths);
  std::ranges::sort(paths, natural_less);
  FolderSummary summary;
  std::vector<std::string> warnings;
  Table found;
  Table refused;
  for (const std::string& path : paths) {
    const std::string name = std::filesystem::path(path).lexically_relative(folder).string();
    try {
      if (name.ends_with(".md")) {
        throw bad_input({path}, "a note in Markdown may only quote a log",
                        "inspect it by its name if it holds one");
      }
      const KindAndInspection one = inspect_file(path, arguments);
      summary.files.push_back({one.record(), name});
      found.rows.push_back({name, one.kind, gist_of(one.inspection)});
      for (const std::string& warning : one.inspection.warnings) {
        warnings.push_back(contains(warning, name) ? warning : name + ": " + warning);
      }
    } catch (const Error& error) {
      const std::size_t line = error.where.line;
      summary.unread.push_back(
          {name, line == 0 ? std::nullopt : std::optional(line), error.what(), error.next_step});
      refused.rows.push_back({to_string(Location{name, line}), error.what()});
    }
  }
  if (summary.files.empty()) {
    throw bad_input(
        {folder},
        paths.empty() ? "the folder has no files"
                      : "no file in the folder could be read; " + join(refused.rows.front(), ": "),
        "name a folder of logs, or inspect one file to see what is read");
  }
  Blocks shown = {found};
  if (!refused.rows.empty()) shown.insert(shown.end(), {Subheading{"Not read:"}, refused});
  return {std::move(summary), shown, warnings};
}

Answer<InspectAnswer> inspect_path(const Arguments& arguments) {
  if (arguments.has("--kind")) arguments.choice("--kind", known_kinds());
  const std::string path = arguments.text("FILE");
  std::error_code ignored;
  if (path != "-" && std::filesystem::is_directory(path, ignored)) {
    const KindAndInspection all{"folder", inspect_folder(path, arguments)};
    return {all.record(), all.inspection.shown, all.inspection.warnings};
  }
  KindAndInspection one = inspect_file(path, arguments);
  one.inspection.shown.insert(one.inspection.shown.begin(), Subheading{one.kind});
  return {one.record(), one.inspection.shown, one.inspection.warnings};
}

}  // namespace

Command inspect_command() {
  return {
      .name = "inspect",
      .summary = "Show what kind of file this is, and what was understood of it",
      .example = "inspect train.log",
      .options =
          {{.name = "FILE", .help = "A file, a folder, or - for standard input", .required = true},
           {"--kind", "KIND", "Read it as this kind, where a file holds several tools' output"},
           {"--pattern", "REGEX", "Read the steps by this regular expression's named groups"}},
      .answer = inspect_path};
}

}  // namespace shakedown::inspect
