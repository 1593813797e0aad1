#pragma once

#include <optional>
#include <string>

namespace shakedown::kubernetes {

struct Options {
  // The nodes' labels. Without it: those that have GPUs.
  std::optional<std::string> selector;
  std::optional<std::string> image;
  // A manifest with a pod in it, such as the job's own.
  std::optional<std::string> pod_template;
  // The labels of pods that exist already, to be used as they are.
  std::optional<std::string> pods;
  std::optional<std::string> name_space;

  bool operator==(const Options&) const = default;
};

}  // namespace shakedown::kubernetes
