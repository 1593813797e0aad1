#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.h"

// Makers' figures, not measurements.
namespace shakedown {

struct Accelerator {
  // "H100".
  std::string name;
  std::optional<double> dense_bf16_tflops;
  std::optional<double> memory_gb;
  // One way, to the others of its fast domain.
  std::optional<double> link_gb_per_s;
  std::optional<int> nvlinks;
  std::optional<double> power_limit_w;
};

struct PublishedFabric {
  Bandwidth rate;
  // The EFA devices or adapters that carry it.
  int devices = 0;
};

struct InstanceType {
  std::string name;
  std::string accelerator;
  int accelerators = 0;
  // "efa", "infiniband", "tcpx" or "roce".
  std::string fabric;
  std::optional<PublishedFabric> published;
  // The most accelerators that NVLink or NeuronLink can join.
  int fast_domain = 0;
  // Where nothing is published: the type whose rate a plan may take as the least that this has.
  std::string forerunner;
};

const std::vector<InstanceType>& instance_types();
// Case does not matter, and the family ("p5") will do.
std::optional<InstanceType> find_instance_type(std::string_view name);
// From any text that names it, such as "NVIDIA H100 80GB HBM3".
std::optional<Accelerator> find_accelerator(std::string_view text);
// A card for a PCIe slot, or a share of a GPU. It has NVLinks only where a bridge is fitted.
bool is_gpu_card(std::string_view model);

// How many devices each of these like hosts should have. Devices come in powers of two, so the
// largest count is right if it is one, and otherwise the commonest. Zeros are left out.
std::optional<int> device_count_to_expect(const std::vector<int>& counts);

}  // namespace shakedown
