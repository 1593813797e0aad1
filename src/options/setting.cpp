#include "options/setting.h"

#include <fmt/format.h>

#include <cmath>

#include "core/text.h"

namespace shakedown {
namespace {

thread_local TableWatcher table_watcher;

bool is_on_by_default(const Binding& binding) {
  return binding.value_name.empty() && binding.shown_default == "true";
}

std::string flag_of(const Setting& setting) {
  if (!setting.flag.empty()) return setting.flag;
  return (is_on_by_default(setting.binding) ? "--no-" : "--") + replace_all(setting.key, "_", "-");
}

// In the largest of the units in which it is a whole number.
std::string as_typed(double value, std::initializer_list<std::pair<double, const char*>> units) {
  for (const auto& [size, name] : units) {
    if (value != 0 && std::fmod(value, size) == 0) return fmt::format("{:g}{}", value / size, name);
  }
  return value == 0 ? "0" : fmt::format("{:g}{}", value, std::rbegin(units)->second);
}

}  // namespace

Binding as_count(Target<int> target, int least, int most) {
  return {
      "N",
      [=](const OptionValue& value) { target.set(static_cast<int>(value.integer(least, most))); },
      target.get() ? std::to_string(*target.get()) : ""};
}

Binding as_number(Target<double> target, double least, double most) {
  return {"X", [=](const OptionValue& value) { target.set(value.number(least, most)); },
          target.get() ? fmt::format("{:g}", *target.get()) : ""};
}

Binding as_time(Target<Seconds> target, Seconds least) {
  const auto set = [=](const OptionValue& value) {
    const Seconds time = value.duration();
    if (time < least) throw value.wrong("is too short", "give at least " + format_duration(least));
    target.set(time);
  };
  const std::optional<Seconds> now = target.get();
  return {"TIME", set, now ? as_typed(now->count(), {{3600, "h"}, {60, "min"}, {1, "s"}}) : ""};
}

Binding as_positive_time(Target<Seconds> target) {
  return {"TIME", [=](const OptionValue& value) { target.set(value.positive_duration()); },
          as_time(target).shown_default};
}

Binding as_size(Target<Bytes> target) {
  const std::optional<Bytes> now = target.get();
  return {"SIZE", [=](const OptionValue& value) { target.set(value.size()); },
          now ? as_typed(static_cast<double>(now->count),
                         {{1 << 30, "GiB"}, {1 << 20, "MiB"}, {1 << 10, "KiB"}, {1, "B"}})
              : ""};
}

Binding as_rate(Target<Bandwidth> target) {
  const std::optional<Bandwidth> now = target.get();
  return {"RATE", [=](const OptionValue& value) { target.set(value.parsed(parse_bandwidth)); },
          now ? as_typed(now->bits_per_s, {{1e9, "Gbit"}, {1e6, "Mbit"}, {1, "bit"}}) : ""};
}

Binding as_text(std::string value_name, Target<std::string> target) {
  return {std::move(value_name), [=](const OptionValue& value) { target.set(value.text()); },
          target.get().value_or("")};
}

Binding as_texts(std::string value_name, std::vector<std::string>& target) {
  return {std::move(value_name), [&target](const OptionValue& value) { target = value.texts(); },
          join(target, ","), true};
}

Binding as_words(std::string value_name, std::vector<std::string>& target) {
  return as_read(std::move(value_name), target, [](const OptionValue& value) {
    return value.is_flag() ? value.parsed(shell_words) : value.texts();
  });
}

Binding as_path(std::string value_name, Target<std::string> target) {
  return {std::move(value_name), [=](const OptionValue& value) { target.set(value.path()); },
          target.get().value_or("")};
}

Binding as_choice(Target<std::string> target, std::vector<std::string> choices) {
  return {"NAME",
          [target, choices = std::move(choices)](const OptionValue& value) {
            target.set(value.choice(choices));
          },
          target.get().value_or("")};
}

Binding as_switch(bool& target) {
  return {"", [&target](const OptionValue& value) { target = value.boolean(); },
          target ? "true" : "false"};
}

Setting read_apart(std::string key, std::string help, std::string shown_default) {
  return {std::move(key),
          {"", [](const OptionValue&) {}, std::move(shown_default)},
          std::move(help),
          Scope::recipe_only};
}

void watch_tables(const TableWatcher& watcher, const std::function<void()>& read) {
  table_watcher = watcher;
  read();
  table_watcher = nullptr;
}

std::vector<Option> flags_of(const SettingList& settings) {
  std::vector<Option> flags;
  for (const Setting& setting : settings) {
    if (setting.scope == Scope::recipe_only) continue;
    const Binding& binding = setting.binding;
    flags.push_back({.name = flag_of(setting),
                     .value = binding.value_name,
                     .help = is_on_by_default(binding) ? "Turn off: " + setting.help : setting.help,
                     .fallback = binding.value_name.empty() ? "" : binding.shown_default,
                     .many = binding.is_list});
  }
  return flags;
}

void read_flags(const SettingList& settings, const Arguments& arguments) {
  for (const Setting& setting : settings) {
    const std::string flag = flag_of(setting);
    if (setting.scope == Scope::recipe_only || !arguments.has(flag)) continue;
    std::vector<std::string> words = arguments.all(flag);
    if (setting.binding.value_name.empty()) words = {flag.starts_with("--no-") ? "false" : "true"};
    located({flag}, [&] { setting.binding.set(OptionValue(flag, words)); });
  }
}

void read_table(const SettingList& settings, const OptionValue& table,
                std::vector<std::string> other_keys) {
  for (const Setting& setting : settings) {
    if (setting.scope != Scope::flag_only) other_keys.push_back(setting.key);
  }
  table.allow_only(other_keys);
  if (table_watcher) table_watcher(table.name(), settings);
  for (const Setting& setting : settings) {
    const std::optional<OptionValue> value = table.find(setting.key);
    if (!value || setting.scope == Scope::flag_only) continue;
    located(value->where(), [&] { setting.binding.set(*value); });
  }
}

}  // namespace shakedown
