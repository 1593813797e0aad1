#include <algorithm>
#include <cctype>

#include "accept/order.h"
#include "core/embedded.h"
#include "core/hardware.h"
#include "core/text.h"
#include "options/setting.h"
#include "text/text_source.h"

namespace shakedown::acceptance {
namespace {

std::vector<std::string> words_of_model(const std::string& model) {
  std::string text = to_lower(model);
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  const std::vector<std::string_view> words = split_words(text);
  return {words.begin(), words.end()};
}

void read_type_entry(const OptionValue& table, bool is_type, TypeEntry& entry) {
  stage::Expected& expected = entry.expected;
  const auto least = [](std::optional<double>& figure) { return as_number(figure, 0, 1e6); };
  SettingList settings = {{"tflops", least(expected.tflops)},
                          {"memory_gb_per_s", least(expected.memory_gb_per_s)},
                          {"host_copy_gb_per_s", least(expected.host_copy_gb_per_s)},
                          {"peer_copy_gb_per_s", least(expected.peer_copy_gb_per_s)},
                          {"host_busbw_gb_per_s", least(expected.host_busbw_gb_per_s)}};
  if (is_type) {
    settings.insert(settings.end(), {{"gpu", as_text("NAME", expected.gpu)},
                                     {"accelerators", as_count(entry.accelerators, 0, 1024)},
                                     {"adapters", as_count(expected.adapters, 1, 1024)},
                                     {"network", as_rate(expected.network)}});
  }
  read_table(settings, table, {"source"});
  // A provider will ask where a figure comes from.
  entry.sources.push_back(entry.name + ": " +
                          table.need("source", R"(source = "the order form")").text());
}

}  // namespace

bool model_is(const std::string& model, const std::string& gpu) {
  const std::vector<std::string> has = words_of_model(model);
  return std::ranges::all_of(words_of_model(gpu), [&](const std::string& word) {
    return std::ranges::count(has, word) > 0;
  });
}

TypeTable::TypeTable(const std::vector<std::string>& files) {
  for (const InstanceType& type : instance_types()) {
    TypeEntry& entry = types_[to_lower(type.name)];
    entry.name = type.name;
    entry.expected.gpu = type.accelerator;
    entry.accelerators = type.accelerators;
    entry.sources = {type.name + ": its provider's published GPUs"};
    if (!type.published) continue;
    entry.expected.adapters = type.published->devices;
    entry.expected.network = type.published->rate;
    entry.sources.back() += ", adapters and line rate";
  }
  const std::string shipped = "src/accept/types.toml";
  read(shipped, embedded_file(shipped), false);
  for (const std::string& file : files) read(file, read_text(file), true);
}

void TypeTable::read(const std::string& file, std::string_view text, bool is_users) {
  const TomlDocument document = parse_toml(file, text);
  const OptionValue top(document);
  top.allow_only({"gpus", "types"});
  for (const auto& [kind, tables] : top.members()) {
    const bool is_type = kind == "types";
    for (const auto& [name, table] : tables.members()) {
      const TypeEntry* known = is_type ? find_type(name) : nullptr;
      const std::string own_name = known != nullptr ? known->name : name;
      TypeEntry& entry = (is_type ? types_ : gpus_)[to_lower(own_name)];
      entry.name = own_name;
      entry.is_users = is_users;
      read_type_entry(table, is_type, entry);
    }
  }
}

const TypeEntry* TypeTable::find_type(const std::string& name) const {
  const std::optional<InstanceType> shipped = find_instance_type(name);
  const auto found = types_.find(to_lower(shipped ? shipped->name : name));
  return found == types_.end() ? nullptr : &found->second;
}

const TypeEntry* TypeTable::find_gpu(const std::string& model) const {
  const TypeEntry* best = nullptr;
  for (const auto& [name, entry] : gpus_) {
    // A card has less power than the board of the same name, and often no NVLink.
    const bool is_board_for_card = is_gpu_card(model) && !is_gpu_card(name);
    if (!model_is(model, name) || is_board_for_card) continue;
    if (best == nullptr || name.size() > best->name.size()) best = &entry;
  }
  return best;
}

std::vector<std::string> TypeTable::type_names() const {
  std::vector<std::string> names;
  names.reserve(types_.size());
  for (const auto& [key, entry] : types_) names.push_back(entry.name);
  return names;
}

void TypeTable::complete(Agreement& agreement, const std::string& gpu_model,
                         std::optional<int> gpus) const {
  stage::Terms& terms = agreement.terms;
  const TypeEntry* found = find_type(agreement.instance_type.value_or(""));
  const TypeEntry type = found != nullptr ? *found : TypeEntry{};
  if (found != nullptr) agreement.instance_type = type.name;
  if (terms.accelerators) gpus = terms.accelerators;
  stage::Expected& expected = terms.expected;
  expected = type.expected;
  agreement.sources = type.sources;
  if (gpus && type.accelerators && gpus != type.accelerators) {
    // A part of a host has a part of its fabric, and without its GPUs none of the type applies.
    expected.network.reset();
    expected.adapters.reset();
    if (gpus == 0) expected = {};
    if (gpus == 0) agreement.sources.clear();
  }
  // The contract overrules the catalogue.
  if (terms.promised) expected.network.reset();
  const TypeEntry* gpu = find_gpu(gpu_model.empty() ? expected.gpu.value_or("") : gpu_model);
  if (gpu == nullptr || gpus == 0) return;
  using Expected = stage::Expected;
  for (const auto figure : {&Expected::tflops, &Expected::memory_gb_per_s,
                            &Expected::host_copy_gb_per_s, &Expected::peer_copy_gb_per_s}) {
    if (!(expected.*figure)) expected.*figure = gpu->expected.*figure;
  }
  // A GPU's figures for its links hold on a board of eight.
  if (gpus.value_or(8) == 8 || gpu->is_users) {
    if (!expected.host_busbw_gb_per_s)
      expected.host_busbw_gb_per_s = gpu->expected.host_busbw_gb_per_s;
  } else {
    expected.peer_copy_gb_per_s = type.expected.peer_copy_gb_per_s;
  }
  if (!expected.gpu) expected.gpu = gpu->name;
  agreement.sources.insert(agreement.sources.end(), gpu->sources.begin(), gpu->sources.end());
}

}  // namespace shakedown::acceptance
