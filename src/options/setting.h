#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/fields.h"
#include "options/arguments.h"
#include "options/value.h"

// An option is declared once. Its flag, its recipe key, its errors and its help follow from that:
//
//   SettingList settings_of(NetOptions& o) {
//     return {{"streams", as_count(o.streams, 1, 128), "Connections that load a link together"}};
//   }
namespace shakedown {

// The variable that a setting fills, which may be optional. What it holds now is the default.
template <typename T>
class Target {
 public:
  Target(T& plain) : plain_(&plain) {}
  Target(std::optional<T>& optional) : optional_(&optional) {}

  std::optional<T> get() const { return plain_ ? *plain_ : *optional_; }
  void set(T value) const { (plain_ ? *plain_ : optional_->emplace()) = std::move(value); }

 private:
  T* plain_ = nullptr;
  std::optional<T>* optional_ = nullptr;
};

// A setting's type, bound to its variable.
struct Binding {
  // What the help calls the value; empty for a switch.
  std::string value_name;
  std::function<void(const OptionValue&)> set;
  // The default as the user would type it; empty where there is none.
  std::string shown_default;
  bool is_list = false;
};

Binding as_count(Target<int> target, int least = 1, int most = 1'000'000);
Binding as_number(Target<double> target, double least, double most);
Binding as_time(Target<Seconds> target, Seconds least = Seconds{0});
Binding as_positive_time(Target<Seconds> target);
Binding as_size(Target<Bytes> target);
Binding as_rate(Target<Bandwidth> target);
Binding as_text(std::string value_name, Target<std::string> target);
Binding as_texts(std::string value_name, std::vector<std::string>& target);
// A list in a recipe; after a flag, one text that is split as a shell would.
Binding as_words(std::string value_name, std::vector<std::string>& target);
// Made absolute. In a recipe, a relative one starts at the recipe's folder.
Binding as_path(std::string value_name, Target<std::string> target);
Binding as_choice(Target<std::string> target, std::vector<std::string> choices);
// Its flag is --KEY, or --no-KEY where the default is true.
Binding as_switch(bool& target);

template <HasNames Enum>
Binding as_name(Enum& target) {
  const auto set = [&target](const OptionValue& value) {
    target = named<Enum>(value.choice(names_of(Enum{}))).value();
  };
  return {"NAME", set, name_of(target)};
}

// Text that `parse` reads. Its error gets the flag, or the recipe's line.
template <typename T, typename Parse>
Binding as_parsed(std::string value_name, T& target, Parse parse, std::string shown_default = "") {
  return {std::move(value_name),
          [&target, parse](const OptionValue& value) { target = value.parsed(parse); },
          std::move(shown_default)};
}

// Any other value: `read` takes the OptionValue.
template <typename T, typename Read>
Binding as_read(std::string value_name, T& target, Read read, std::string shown_default = "") {
  return {std::move(value_name),
          [&target, read](const OptionValue& value) { target = std::invoke(read, value); },
          std::move(shown_default)};
}

enum class Scope { both, flag_only, recipe_only };

struct Setting {
  // In a recipe: hang_limit. Its flag is --hang-limit.
  std::string key;
  Binding binding;
  std::string help;
  Scope scope = Scope::both;
  // Where the flag is not named after the key.
  std::string flag;
};

// Settings are read in this order, so a later one may overrule what an earlier one implies.
using SettingList = std::vector<Setting>;

// A recipe's key that its table's reader takes itself, because it depends on others.
Setting read_apart(std::string key, std::string help, std::string shown_default = "");

std::vector<Option> flags_of(const SettingList& settings);
void read_flags(const SettingList& settings, const Arguments& arguments);
// Refuses a key that is neither a setting nor among `other_keys`.
void read_table(const SettingList& settings, const OptionValue& table,
                std::vector<std::string> other_keys = {});

// Shows `watcher` the name and the settings of each table that `read` reads.
using TableWatcher = std::function<void(const std::string&, const SettingList&)>;
void watch_tables(const TableWatcher& watcher, const std::function<void()>& read);

// For a type that has a settings_of().
template <typename Options>
std::vector<Option> flags_of() {
  Options defaults;
  return flags_of(settings_of(defaults));
}

}  // namespace shakedown
