#include <filesystem>

#include "core/json.h"
#include "core/text.h"
#include "formats/formats.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/steps/step_log_reader.h"
#include "inspect/commands.h"
#include "inspect/inspections.h"

namespace shakedown::inspect {
namespace {

// Whatever no reader claims is tried as a step log, so that is where an unknown file ends.
Reply inspect_or_name_kinds(const std::string& kind, TextSource& text) {
  try {
    return inspect_as(kind, text);
  } catch (const Error& error) {
    if (!std::string_view(error.what()).ends_with("no line gives a step time")) throw;
    throw bad_input(error.where, "the file is of no known kind, and no line gives a step time",
                    "the kinds are " + join(formats::known_kinds(), ", ") + "; for a step log, " +
                        error.next_step);
  }
}

Reply inspect_file(const std::string& path, const Arguments& arguments) {
  TextSource text(path);
  const std::optional<std::string> pattern = arguments.find("--pattern");
  const std::optional<std::string> given =
      pattern ? formats::step_log_kind : arguments.find("--kind");
  const formats::FileKinds found =
      given ? formats::FileKinds{*given, {}} : formats::kinds_of_file(path, text);
  std::string kind = found.kind;
  Reply reply;
  if (kind == formats::nccl_log_kind) {
    const std::variant<NcclLog, StepLog> log = formats::read_nccl_or_step_log(text);
    if (std::holds_alternative<StepLog>(log)) kind = formats::step_log_kind;
    reply = std::visit([](const auto& read) { return inspection_of(read); }, log);
  } else {
    reply = pattern ? inspection_of(formats::read_step_log(text, pattern))
                    : inspect_or_name_kinds(kind, text);
  }
  if (!found.others.empty()) {
    reply.warnings.push_back(text.where().file + " also holds output of the kind " +
                             join(found.others, ", ") +
                             ", which this answer leaves out: read it with --kind " +
                             join(found.others, ", then --kind "));
  }
  reply.json = Json{{"kind", kind}, {"summary", reply.json}};
  reply.text = kind + "\n" + reply.text;
  return reply;
}

Reply inspect_path(const Arguments& arguments) {
  if (arguments.has("--kind")) arguments.choice("--kind", formats::known_kinds());
  const std::string path = arguments.text("FILE");
  const auto inspect_one = [&](const std::string& file) { return inspect_file(file, arguments); };
  std::error_code ignored;
  const bool is_folder = path != "-" && std::filesystem::is_directory(path, ignored);
  return is_folder ? inspect_folder(path, inspect_one) : inspect_one(path);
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
