#include "formats/trace/trace_reader.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "core/text.h"
#include "formats/prefixed_document.h"
#include "formats/trace/trace_tally.h"
#include "os/files.h"
#include "text/json_cursor.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// Hands out a document piece by piece, holding only the piece at hand.
class TraceStream {
 public:
  explicit TraceStream(TextSource& text) : text_(text) {}

  // Runs `read` on what comes next, and again with more text whenever that runs out.
  template <typename Read>
  auto next(const Read& read) {
    while (true) {
      JsonCursor cursor(std::string_view(held_).substr(start_));
      try {
        const auto result = read(cursor);
        start_ = held_.size() - cursor.rest().size();
        return result;
      } catch (const JsonCursor::RanOut&) {
        if (!read_on()) throw;
      } catch (const JsonCursor::Malformed& fault) {
        throw bad_input(place_of(held_.size() - cursor.rest().size()),
                        fmt::format("the trace is not JSON: {} should come here", fault.expected),
                        "export the trace again, one rank a file");
      }
    }
  }

  bool take(char mark) {
    return next([&](JsonCursor& cursor) { return cursor.take(mark); });
  }

  bool has_more() {
    try {
      return next([](JsonCursor& cursor) { return cursor.peek(); }) != '\0';
    } catch (const JsonCursor::RanOut&) {
      return false;
    }
  }

  Location where() const { return place_of(start_); }

 private:
  Location place_of(std::size_t offset) const {
    const std::string_view before = std::string_view(held_).substr(0, offset);
    std::size_t line = first_line_;
    for (std::size_t at = 0; (at = before.find('\n', at)) != std::string_view::npos; ++at) ++line;
    return {text_.where().file, line};
  }

  bool read_on() {
    first_line_ = where().line;
    held_.erase(0, start_);
    start_ = 0;
    const std::size_t before = held_.size();
    if (before > TextSource::longest_line_bytes) {
      throw bad_input(where(), "one event or value of the trace is longer than 64 MiB",
                      "check that this is a PyTorch profiler trace, and export it again");
    }
    // Doubling keeps the repeated attempts at a long value linear.
    while (held_.size() <= 2 * before) {
      const std::string_view block = text_.next_block();
      if (block.empty()) break;
      held_ += block;
    }
    return held_.size() > before;
  }

  TextSource& text_;
  std::string held_;
  std::size_t start_ = 0;
  std::size_t first_line_ = 1;
};

// False at the end of the list.
bool read_trace_event(JsonCursor& cursor, TraceTally& tally) {
  cursor.take(',');
  if (cursor.take(']')) return false;
  TraceEvent event;
  cursor.members([&](std::string_view key, std::string_view value) {
    if (key == "ph") event.phase = value;
    if (key == "cat") event.category = value;
    if (key == "name") event.name = value;
    if (key == "ts") event.start = value;
    if (key == "dur") event.duration = value;
    if (key == "args") event.args = value;
  });
  if (event.phase == "X") tally.add(event);
  return true;
}

void read_trace_events(TraceStream& stream, TraceTally& tally) {
  while (stream.next([&](JsonCursor& cursor) { return read_trace_event(cursor, tally); })) {
  }
}

// False if it has no events.
bool read_trace_object(TraceStream& stream, TraceTally& tally, TraceSummary& summary) {
  bool has_events = false;
  while (!stream.take('}')) {
    const std::string key(stream.next([](JsonCursor& cursor) { return cursor.key(); }));
    if (key == "traceEvents" && stream.take('[')) {
      has_events = true;
      read_trace_events(stream, tally);
    } else {
      stream.next([&](JsonCursor& cursor) {
        if (key != "distributedInfo" || cursor.peek() != '{') return !cursor.value().empty();
        cursor.members([&](std::string_view name, std::string_view value) {
          if (name == "rank") summary.rank = parse_integer(value);
          if (name == "world_size") summary.world_size = parse_integer(value);
        });
        return true;
      });
    }
    stream.take(',');
  }
  return has_events;
}

std::vector<std::string> trace_files_at(const std::string& path) {
  std::error_code unreadable;
  if (!std::filesystem::is_directory(path, unreadable)) return {path};
  std::vector<std::string> files = os::files_under(path);
  std::erase_if(files, [](const std::string& file) {
    try {
      return !is_trace(open_document(file).head());
    } catch (const Error&) {
      return true;
    }
  });
  if (files.empty()) {
    throw bad_input({path}, "there is no PyTorch profiler trace in this folder",
                    "name the folder or the files that export_chrome_trace wrote");
  }
  return files;
}

}  // namespace

bool is_trace(std::string_view head) {
  // The list of process groups can push the events beyond the head.
  static const Regex start(
      R"re((?s)^\s*(?:\{.*"(?:traceEvents"\s*:\s*\[|(?:distributedInfo|deviceProperties)"\s*:))re"
      R"re(|\[\s*\{[^\[]{0,400}"ph"\s*:\s*"\w"))re");
  return start.is_in(head);
}

TraceSummary read_trace(TextSource& text) {
  TraceSummary summary{.source = text.where().file};
  TraceStream stream(text);
  TraceTally tally;
  bool has_events = false;
  try {
    if (stream.take('[')) {
      has_events = true;
      read_trace_events(stream, tally);
    } else if (stream.take('{')) {
      has_events = read_trace_object(stream, tally, summary);
    }
  } catch (const JsonCursor::RanOut&) {
    has_events = !tally.empty();
    summary.complete = false;
  } catch (Error& error) {
    if (error.where.file.empty()) error.where = stream.where();
    throw;
  }
  if (!has_events) {
    throw bad_input(stream.where(), "no events of a PyTorch profiler trace were found",
                    "give the whole file that export_chrome_trace wrote");
  }
  if (summary.complete && stream.has_more()) {
    throw bad_input(stream.where(), "more text follows the end of the trace",
                    "keep each rank's trace in a file of its own");
  }
  if (!summary.complete) {
    summary.warnings.push_back(to_string(stream.where()) +
                               ": the trace is cut off, so its figures lack the later events");
  }
  tally.finish(summary);
  return summary;
}

std::vector<TraceSummary> read_traces(const std::vector<std::string>& paths) {
  std::vector<TraceSummary> traces;
  std::set<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    for (const std::string& file : trace_files_at(path)) {
      if (!seen.insert(std::filesystem::absolute(file).lexically_normal()).second) continue;
      TextSource text = open_document(file);
      traces.push_back(read_trace(text));
    }
  }
  return traces;
}

}  // namespace shakedown::formats
