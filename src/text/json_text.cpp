#include "text/json_text.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace shakedown {
namespace {

constexpr const char* save_json_again = "save the JSON again, whole and unedited";

Location json_line_at(const JsonDocument& document, std::size_t offset) {
  const std::string_view before = std::string_view(document.text).substr(0, offset);
  return {document.where.file,
          document.where.line + static_cast<std::size_t>(std::ranges::count(before, '\n'))};
}

// The library's words, without its prefix and without the file's own bytes.
std::string json_fault(std::string_view message) {
  const std::size_t dash = message.find(" - ");
  if (dash != std::string_view::npos) message.remove_prefix(dash + 3);
  return std::string(message.substr(0, message.find("; last read")));
}

}  // namespace

Location JsonDocument::where_is(std::string_view key_or_value, std::size_t skip) const {
  const std::string quoted = '"' + std::string(key_or_value) + '"';
  std::size_t at = text.find(quoted);
  for (; skip > 0 && at != std::string::npos; --skip) at = text.find(quoted, at + 1);
  return at == std::string::npos ? where : json_line_at(*this, at);
}

void JsonGatherer::add(std::string_view& line, std::size_t line_number) {
  if (is_open()) {
    text_ += '\n';
  } else {
    first_line_ = line_number;
  }
  bool in_string = false;
  std::size_t at = 0;
  for (bool ended = false; at < line.size() && !ended; ++at) {
    const char letter = line[at];
    if (in_string) {
      if (letter == '\\' && at + 1 < line.size()) ++at;
      in_string = letter != '"';
    } else if (letter == '"') {
      in_string = true;
    } else if (letter == ',') {
      closable_ = text_.size() + at;
    } else if (letter == '{' || letter == '[') {
      closers_ += letter == '{' ? '}' : ']';
      closable_ = text_.size() + at + 1;
      if (closers_.size() > deepest_nesting) {
        throw bad_input({file_, line_number}, "the JSON is nested too deeply",
                        "check that this is the right file");
      }
    } else if (letter == '}' || letter == ']') {
      closers_.pop_back();
      closable_ = text_.size() + at + 1;
      ended = closers_.empty();
    }
  }
  text_ += line.substr(0, at);
  line.remove_prefix(at);
}

void JsonGatherer::close() {
  text_.resize(closable_);
  text_.append(closers_.rbegin(), closers_.rend());
}

JsonDocument JsonGatherer::take() {
  JsonDocument document{{}, {file_, first_line_}, std::exchange(text_, {})};
  closers_.clear();
  try {
    document.value = JsonValue::parse(document.text);
  } catch (const JsonValue::parse_error& error) {
    const bool ran_out = error.byte > document.text.size();
    throw bad_input(json_line_at(document, error.byte - 1),
                    ran_out ? "the JSON is cut off" : "broken JSON: " + json_fault(error.what()),
                    save_json_again);
  } catch (const JsonValue::out_of_range&) {
    throw bad_input(document.where, "the JSON holds a number that is too large", save_json_again);
  }
  return document;
}

std::optional<JsonDocument> JsonText::next() {
  while ((rest_ = trim(rest_)).empty()) {
    const auto line = source_.next_line();
    if (!line) {
      source_.require_whole_gzip();
      return std::nullopt;
    }
    rest_ = *line;
  }
  if (!starts_like_json(rest_)) {
    throw bad_input(source_.where(), "expected JSON, but found " + in_quotes(rest_),
                    "remove the text that is not JSON");
  }
  JsonGatherer document(source_.where().file);
  document.add(rest_, source_.line_number());
  while (document.is_open()) {
    const auto line = source_.next_line();
    if (!line) break;
    rest_ = *line;
    document.add(rest_, source_.line_number());
  }
  return document.take();
}

JsonDocument read_json(TextSource& source) {
  JsonText documents(source);
  std::optional<JsonDocument> first = documents.next();
  if (!first) throw bad_input({source.where().file}, "the file is empty", save_json_again);
  if (const auto second = documents.next()) {
    throw bad_input(second->where, "a second JSON document starts here",
                    "keep one document in each file");
  }
  return std::move(*first);
}

bool starts_like_json(std::string_view head) {
  head = trim(head);
  return head.starts_with('{') || head.starts_with('[');
}

const JsonValue& member(const JsonValue& value, std::string_view key) {
  static const JsonValue absent;
  const auto found = value.find(key);
  return found == value.end() ? absent : *found;
}

std::optional<std::string> text_member(const JsonValue& value, std::string_view key) {
  const auto* text = member(value, key).get_ptr<const std::string*>();
  if (text == nullptr || text->empty()) return std::nullopt;
  return *text;
}

std::optional<double> number_member(const JsonValue& value, std::string_view key) {
  const JsonValue& number = member(value, key);
  return number.is_number() ? std::optional(number.get<double>()) : std::nullopt;
}

std::optional<double> numeric_member(const JsonValue& value, std::string_view key) {
  const std::optional<std::string> text = text_member(value, key);
  return text ? parse_finite(trim(*text)) : number_member(value, key);
}

const JsonValue& array_member(const JsonValue& value, std::string_view key) {
  static const JsonValue none = JsonValue::array();
  const JsonValue& array = member(value, key);
  return array.is_array() ? array : none;
}

}  // namespace shakedown
