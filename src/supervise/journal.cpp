#include "supervise/journal.h"

#include <fmt/format.h>

#include "core/json.h"
#include "core/text.h"
#include "supervise/journal_writer.h"

namespace shakedown::supervise {

bool has_journal(const os::Path& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder / journal_name, ignored);
}

JournalEvents read_journal(const os::Path& folder) {
  const std::string path = (folder / journal_name).string();
  const std::optional<std::string> text = os::read_file(path);
  if (!text) throw bad_input({path}, "cannot be read", "give the --out folder of a supervised job");
  std::vector<std::string_view> lines = split(*text, '\n');
  lines.pop_back();
  JournalEvents events;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (trim(lines[i]).empty()) continue;
    const Location where{path, i + 1};
    JournalEvent event;
    bool is_event = false;
    try {
      const Json json = parse_json_text(lines[i]);
      json.get_to(event);
      is_event = !json.at("event").get<std::string>().empty() && event.details.is_object();
    } catch (const Json::exception&) {
      is_event = false;
    }
    if (!is_event || (events.empty() && event.event != EventKind::began)) {
      throw bad_input(where, "this is no event of a supervisor's journal",
                      "mend or remove the line, or use a new --out; checkpoints are not affected");
    }
    if (event.format > journal_format) {
      throw bad_input(where,
                      fmt::format("the journal was written by shakedown {}, in a newer format",
                                  event.version.value_or("of a later release")),
                      "use that release or a later one");
    }
    events.push_back(std::move(event));
  }
  return events;
}

}  // namespace shakedown::supervise
