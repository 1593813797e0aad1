#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/units.h"
#include "options/arguments.h"
#include "os/files.h"
#include "text/toml_document.h"

namespace shakedown {

// What the user gave: a table, list or value in a recipe, or what was typed after a flag. Each way
// to read it throws a bad-input Error with its line or its flag when it is something else.
class OptionValue {
 public:
  // The document must outlive it.
  explicit OptionValue(const TomlDocument& document) : OptionValue(document, document.values, "") {}

  // Of a flag that was given several times, the last word is the value and all are the items.
  OptionValue(std::string flag, std::vector<std::string> words)
      : name_(std::move(flag)), words_(std::move(words)) {}

  bool is_flag() const { return document_ == nullptr; }
  // In a recipe only.
  const Json& json() const { return *json_; }
  // "job.replay", or a flag.
  const std::string& name() const;
  Location where() const;
  // `cause` goes on from the value's name: "is empty".
  Error wrong(const std::string& cause, std::string next_step) const;

  // A table has no other keys than these.
  void allow_only(const std::vector<std::string>& keys) const;
  std::optional<OptionValue> find(const std::string& key) const;
  OptionValue need(const std::string& key, const std::string& example) const;
  std::vector<std::pair<std::string, OptionValue>> members() const;
  // A single value counts as a list of one. A flag's words are split at commas.
  std::vector<OptionValue> items() const;

  std::string text() const;
  std::vector<std::string> texts() const;
  std::string choice(const std::vector<std::string>& choices) const;
  bool boolean() const;
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  int count(int least = 1) const;
  double number(double least, double most) const;
  double positive_number() const;
  Seconds duration() const;
  Seconds positive_duration() const;
  Bytes size() const;
  // Absolute; a relative one starts at the recipe's folder.
  os::Path path() const;

  // The text as `parse` reads it.
  template <typename Parse>
  auto parsed(const Parse& parse) const {
    return located(where(), [&] { return parse(text()); });
  }

 private:
  OptionValue(const TomlDocument& document, const Json& json, std::string name)
      : document_(&document), json_(&json), name_(std::move(name)) {}
  Error is_not(const std::string& kind, std::string next_step) const;
  Arguments as_arguments() const;
  void require_table() const;

  const TomlDocument* document_ = nullptr;
  const Json* json_ = nullptr;
  std::string name_;
  std::vector<std::string> words_;
};

// "did you mean ...?", or else the choices.
std::string suggest(const std::string& typed, const std::vector<std::string>& choices);

}  // namespace shakedown
