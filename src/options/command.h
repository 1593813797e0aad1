#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/record_json.h"
#include "document/document.h"
#include "options/arguments.h"
#include "options/shape.h"

namespace shakedown {

// What a command found. `record` is its JSON, and gives its schema; a std::variant of records
// gives a schema with several forms.
template <typename Record>
struct Answer {
  Record record;
  // For the terminal.
  Blocks shown;
  std::vector<std::string> warnings;
  ExitCode exit = ExitCode::done;
  // It failed midway. What was measured until then is still shown.
  std::optional<Error> error;
};

// A command's function, whatever its record.
struct Answerer {
  Answerer() = default;
  template <typename Record>
  Answerer(Answer<Record> (*answer)(const Arguments&))
      : run([answer](const Arguments& arguments) -> Answer<AnyRecord> {
          Answer<Record> found = answer(arguments);
          return {AnyRecord{std::move(found.record)}, std::move(found.shown),
                  std::move(found.warnings), found.exit, found.error};
        }),
        shape(shape_of<Record>) {}

  std::function<Answer<AnyRecord>(const Arguments&)> run;
  Shape::Of shape = nullptr;
};

struct Command {
  // One word or two: "net", "lab exec".
  std::string name;
  std::string summary;
  // What follows "shakedown" in the help's example.
  std::string example;
  std::vector<Option> options;
  Answerer answer;
  // Instead of `answer`, for a command whose output and exit code are another program's. It
  // takes no --json.
  std::function<int(const Arguments&)> pass_through;
  // Needs "-- COMMAND..." at the end.
  bool takes_command = false;
  bool command_is_optional = false;
  // Started by shakedown itself, so left out of the help.
  bool internal = false;
};

}  // namespace shakedown
