#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/run.h"
#include "core/json.h"
#include "core/text.h"
#include "os/files.h"

namespace shakedown::cli {
namespace {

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

}  // namespace shakedown::cli
