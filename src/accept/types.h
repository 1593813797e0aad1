#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "verdict/acceptance/records.h"

namespace shakedown::acceptance {

// A GPU or an instance type.
struct TypeEntry {
  std::string name;
  stage::Expected expected;
  std::optional<int> accelerators;
  std::vector<std::string> sources;
  bool is_users = false;
};

// What each type should reach: the shipped figures, with the user's files laid over them.
class TypeTable {
 public:
  explicit TypeTable(const std::vector<std::string>& files);

  const TypeEntry* find_type(const std::string& name) const;
  // By the model that nvidia-smi gives.
  const TypeEntry* find_gpu(const std::string& model) const;
  std::vector<std::string> type_names() const;

  // Fills in the expected figures and their sources, from the agreement's type and from what the
  // hosts were seen to have.
  void complete(Agreement& agreement, const std::string& gpu_model, std::optional<int> gpus) const;

 private:
  void read(const std::string& file, std::string_view text, bool is_users);

  // By name, in lower case.
  std::map<std::string, TypeEntry> gpus_;
  std::map<std::string, TypeEntry> types_;
};

// "NVIDIA A100-SXM4-80GB" has every word of "A100 80GB".
bool model_is(const std::string& model, const std::string& gpu);

}  // namespace shakedown::acceptance
