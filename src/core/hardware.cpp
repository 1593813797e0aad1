#include "core/hardware.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <iterator>
#include <map>

#include "core/text.h"

namespace shakedown {
namespace {

bool names_model(std::string_view text, std::string_view model) {
  const std::size_t at = text.find(model);
  if (at == std::string_view::npos) return false;
  const auto is_word_at = [&](std::size_t index) {
    return index < text.size() && std::isalnum(static_cast<unsigned char>(text[index])) != 0;
  };
  return (at == 0 || !is_word_at(at - 1)) && !is_word_at(at + model.size());
}

}  // namespace

const std::vector<InstanceType>& instance_types() {
  static const std::vector<InstanceType> types = {
      {"p4d.24xlarge", "A100", 8, "efa", {{{400e9}, 4}}, 8},
      {"p4de.24xlarge", "A100 80GB", 8, "efa", {{{400e9}, 4}}, 8},
      {"p5.48xlarge", "H100", 8, "efa", {{{3200e9}, 32}}, 8},
      {"p5.4xlarge", "H100", 1, "efa", {{{100e9}, 1}}, 1},
      {"p5e.48xlarge", "H200", 8, "efa", {{{3200e9}, 32}}, 8},
      {"p5en.48xlarge", "H200", 8, "efa", {{{3200e9}, 16}}, 8},
      {"p6-b200.48xlarge", "B200", 8, "efa", {{{3200e9}, 8}}, 8},
      {"p6-b300.48xlarge", "B300", 8, "efa", {{{6400e9}, 16}}, 8},
      {"p6e-gb200.36xlarge", "GB200", 4, "efa", {{{1600e9}, 4}}, 72},
      {"p6e-gb300.36xlarge", "GB300", 4, "efa", std::nullopt, 72, "p6e-gb200"},
      {"trn1.32xlarge", "Trainium", 16, "efa", {{{800e9}, 8}}, 16},
      {"trn1n.32xlarge", "Trainium", 16, "efa", {{{1600e9}, 16}}, 16},
      {"trn2.48xlarge", "Trainium2", 16, "efa", {{{3200e9}, 16}}, 16},
      {"trn2u.48xlarge", "Trainium2", 16, "efa", {{{3200e9}, 16}}, 64},
      {"a3-highgpu-8g", "H100", 8, "tcpx", {{{800e9}, 4}}, 8},
      {"a3-megagpu-8g", "H100", 8, "tcpx", {{{1600e9}, 8}}, 8},
      {"a3-ultragpu-8g", "H200", 8, "roce", {{{3200e9}, 8}}, 8},
      {"a4-highgpu-8g", "B200", 8, "roce", {{{3200e9}, 8}}, 8},
      {"ND96isr_H100_v5", "H100", 8, "infiniband", {{{3200e9}, 8}}, 8}};
  return types;
}

std::optional<InstanceType> find_instance_type(std::string_view name) {
  const std::string wanted = replace_all(to_lower(name), "standard_", "");
  for (const InstanceType& type : instance_types()) {
    const std::string known = to_lower(type.name);
    if (wanted == known || wanted == known.substr(0, known.find('.'))) return type;
  }
  return std::nullopt;
}

std::optional<Accelerator> find_accelerator(std::string_view text) {
  static const std::vector<Accelerator> accelerators = {{"A100", 312, 40, 300, 12, 400},
                                                        {"H100", 989, 80, 450, 18, 700},
                                                        {"H200", 989, 141, 450, 18, 700},
                                                        {"B200", 2250, 180, 900, 18, 1000},
                                                        {"B300", 2250, std::nullopt, 900, 18},
                                                        {"GB200", 2500, 185, 900, 18},
                                                        {"GB300", 2500, std::nullopt, 900, 18},
                                                        {"Trainium", 190, 32},
                                                        {"Trainium2", 667, 96}};
  // Cards of the same name have fewer links, or none.
  if (is_gpu_card(text)) return std::nullopt;
  const std::string lower = to_lower(text);
  for (Accelerator accelerator : accelerators) {
    if (!names_model(lower, to_lower(accelerator.name))) continue;
    if (names_model(lower, "80gb")) accelerator.memory_gb = 80;
    return accelerator;
  }
  return std::nullopt;
}

bool is_gpu_card(std::string_view model) {
  const std::string lower = to_lower(model);
  return std::ranges::any_of(
      split_words("pcie nvl grid geforce quadro rtx t4 a2 a10 a10g a16 a30 a40 l4 l20 l40 l40s"),
      [&](std::string_view word) { return names_model(lower, word); });
}

std::optional<int> device_count_to_expect(const std::vector<int>& counts) {
  std::map<int, std::size_t, std::greater<>> tally;
  for (const int count : counts) {
    if (count > 0) ++tally[count];
  }
  if (tally.empty()) return std::nullopt;
  const int largest = tally.begin()->first;
  if (std::has_single_bit(static_cast<unsigned>(largest))) return largest;
  const int commonest =
      std::ranges::max_element(tally, {}, [](const auto& entry) { return entry.second; })->first;
  // A few adapters more may be for storage, but a majority may have lost most of its own.
  const auto full = static_cast<int>(std::bit_floor(static_cast<unsigned>(largest)));
  return commonest >= full ? commonest : std::prev(tally.upper_bound(full))->first;
}

}  // namespace shakedown
