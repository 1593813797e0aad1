#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "cli/commands.h"
#include "core/json.h"
#include "core/secrets.h"
#include "core/text.h"
#include "job/srun/own_allocation.h"
#include "options/parse.h"
#include "os/descriptor.h"
#include "os/files.h"
#include "os/progress.h"

namespace shakedown::cli {
namespace {

struct ErrorDetails {
  std::optional<std::string> file;
  std::optional<std::size_t> line;
  std::string cause;
  std::string next_step;
};
SHAKEDOWN_FIELDS(ErrorDetails, file, line, cause, next_step)

// "shakedown.plan.cost/1".
std::string schema_name(const std::string& command) {
  return "shakedown." + replace_all(command, " ", ".") + "/1";
}

struct Schemas {
  std::map<std::string, Json> schemas;
};
SHAKEDOWN_FIELDS(Schemas, schemas)

Json schema_of_command(const Command& command) {
  Json definitions = Json::object();
  Json forms = Json::array();
  // Without a record, it is the form of a command that failed before it had found anything.
  const auto add_form = [&](Shape::Of record) {
    Shape keys = make_shape(Shape::Kind::record);
    keys.add_field("schema", "", shape_of<std::string>, true);
    if (record != nullptr) keys.add_fields_of(record);
    keys.add_field("error", "", shape_of<ErrorDetails>, record == nullptr);
    keys.add_field("warnings", "", shape_of<std::vector<std::string>>, true);
    write_schema(forms.emplace_back(), keys, definitions);
    forms.back()["properties"]["schema"] = {{"const", schema_name(command.name)}};
  };
  const Shape::Of of = command.answer.shape;
  const Shape shape = of();
  for (const Shape::Of each : shape.kind == Shape::Kind::forms ? shape.inner : std::vector{of}) {
    add_form(each);
  }
  add_form(nullptr);
  return {{"$schema", "https://json-schema.org/draft/2020-12/schema"},
          {"title", schema_name(command.name)},
          {"anyOf", forms},
          {"$defs", definitions}};
}

// A line for each key of a record, so that a change to one is a change to one line.
std::string schema_text(const Json& value, const std::string& indent = "") {
  std::string flat = to_text(value);
  if (!contains(flat, "\"properties\":") && (flat.size() <= 90 || !value.is_object())) return flat;
  std::vector<std::string> lines;
  for (const auto& item : value.items()) {
    lines.push_back(fmt::format("{}  {}{}", indent,
                                value.is_object() ? to_text(item.key()) + ": " : "",
                                schema_text(item.value(), indent + "  ")));
  }
  return fmt::format("{}\n{}\n{}{}", flat.front(), join(lines, ",\n"), indent, flat.back());
}

Answer<Schemas> answer_schema(const Arguments& arguments) {
  std::map<std::string, Json> schemas;
  const std::string wanted = join(arguments.all("COMMAND"), " ");
  for (const Command& command : all_commands()) {
    const std::string& name = command.name;
    if (!command.answer.run || command.internal) continue;
    if (wanted.empty() || name == wanted) schemas[name] = schema_of_command(command);
  }
  const std::optional<std::string> folder = arguments.find("--out");
  if (schemas.empty() || (wanted.empty() && !folder)) {
    throw bad_input({},
                    wanted.empty() ? "no command is named"
                                   : in_quotes(wanted) + " is no command that takes --json",
                    "name one, as in `shakedown schema plan cost`, or write all with --out DIR");
  }
  Answer<Schemas> answer{{schemas}};
  for (const auto& [name, schema] : schemas) {
    const std::string text = schema_text(schema) + "\n";
    if (folder)
      os::write_file_atomically(os::Path(*folder) / (replace_all(name, " ", ".") + ".json"), text);
    answer.shown = {Preformatted{
        folder ? fmt::format("Wrote {} to {}\n", counted(schemas.size(), "schema"), *folder)
               : text}};
  }
  return answer;
}

void print_error(const Error& error) {
  const std::string place = error.where.file.empty() ? "" : to_string(error.where) + ": ";
  os::progress::note(fmt::format("error: {}{}\n  next: {}", place, error.what(), error.next_step));
}

ErrorDetails details_of(const Error& error) {
  ErrorDetails details{.cause = error.what(), .next_step = error.next_step};
  if (!error.where.file.empty()) details.file = error.where.file;
  if (error.where.line != 0) details.line = error.where.line;
  return details;
}

void print_answer(std::string_view text) {
  os::progress::clear();
  if (!os::write_all(STDOUT_FILENO, text) && errno != EPIPE) {
    throw os::system_error("write the answer", "check where standard output leads");
  }
}

const Command& command_named(const std::vector<std::string>& words,
                             const std::vector<Command>& commands) {
  const std::string two_words = words.size() > 1 ? words[0] + " " + words[1] : words[0];
  for (const std::string& name : {two_words, words[0]}) {
    const auto command = std::ranges::find(commands, name, &Command::name);
    if (command != commands.end()) return *command;
  }
  std::vector<std::string> names(commands.size());
  std::ranges::transform(commands, names.begin(), &Command::name);
  const std::optional<std::string> meant = closest(words[0], names);
  throw bad_input({}, "there is no command " + in_quotes(words[0]),
                  meant ? "did you mean `shakedown " + *meant + "`?" : "see `shakedown --help`");
}

std::string json_text(const Command& command, const Answer<AnyRecord>& answer) {
  Json object = {{"schema", schema_name(command.name)}};
  answer.record.write(object);
  if (answer.error) object["error"] = details_of(*answer.error);
  object["warnings"] = answer.warnings;
  return to_text(object, 2) + "\n";
}

int run_command(const Command& command, const std::vector<std::string>& words) {
  own_secrets::learn_command(words);
  const auto name_length = static_cast<std::ptrdiff_t>(split_words(command.name).size());
  const auto parsed = parse_arguments(command, {words.begin() + name_length, words.end()});
  if (!parsed) {
    print_answer(help_of(command));
    return 0;
  }
  const Arguments& arguments = *parsed;
  if (command.pass_through) return command.pass_through(arguments);

  // A host that vanishes must be an error that names it, not the end of this process.
  std::signal(SIGPIPE, SIG_IGN);
  Answer<AnyRecord> answer;
  try {
    answer = command.answer.run(arguments);
  } catch (const Error& error) {
    answer.error = error;
  }
  if (answer.error) print_error(*answer.error);
  print_answer(arguments.has("--json") ? json_text(command, answer) : to_terminal(answer.shown));
  for (const std::string& warning : answer.warnings) os::progress::warn(warning);
  return static_cast<int>(answer.error ? answer.error->code : answer.exit);
}

int dispatch(const std::vector<std::string>& words) {
  const std::vector<Command> commands = all_commands();
  if (words.size() > 1 && words[0] == "help" && !words[1].starts_with('-')) {
    std::vector<std::string> asked(words.begin() + 1, words.end());
    asked.emplace_back("--help");
    return run_command(command_named(asked, commands), asked);
  }
  if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    print_answer(overview());
    return static_cast<int>(words.empty() ? ExitCode::bad_input : ExitCode::done);
  }
  if (words[0] == "--version") {
    print_answer("shakedown " SHAKEDOWN_VERSION "\n");
    return 0;
  }
  return run_command(command_named(words, commands), words);
}

}  // namespace

Command schema_command() {
  return {.name = "schema",
          .summary = "Print the JSON Schema of a command's --json answer",
          .example = "schema plan cost",
          .options =
              {{.name = "COMMAND", .help = "The command (default with --out: all)", .many = true},
               {.name = "--out", .value = "DIR", .help = "Write a file for each command there"}},
          .answer = answer_schema};
}

int run(const std::vector<std::string>& words) {
  try {
    if (std::string_view(program_invocation_short_name) == "srun") job::run_as_srun(words);
    return dispatch(words);
  } catch (const Error& error) {
    print_error(error);
    return static_cast<int>(error.code);
  } catch (const std::exception& error) {
    print_error(could_not_run(error.what(), "this is a bug in shakedown; please report it"));
    return static_cast<int>(ExitCode::could_not_run);
  }
}

}  // namespace shakedown::cli
