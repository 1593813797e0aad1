#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shakedown {

// Each form of nvidia-smi's output gives only some of this. Unknown text is empty.
struct SmiGpu {
  // The launcher's label on its lines, if any.
  std::string host;
  std::optional<int> index;
  std::string uuid;
  // As "0000:4a:00", like an Xid's.
  std::string pci_address;
  std::string model;
  // Since the driver was loaded, in SRAM and DRAM.
  std::optional<std::int64_t> uncorrected_ecc;
  std::optional<bool> remap_pending;
  std::optional<bool> remap_failed;
  // A memory page, a memory channel or a TPC is taken out of use at the next reset.
  std::optional<bool> repair_pending;
  std::optional<bool> sram_past_threshold;
  std::optional<bool> unrepairable;
  // The driver asks for a reset or a reboot.
  std::optional<bool> needs_reset;
  // Its clocks are held down by the hardware, by heat or by the power brake.
  std::optional<bool> slowed_down;
  std::optional<double> power_limit_w;
  std::optional<double> default_power_limit_w;
  // In lanes. An idle GPU may give some up.
  std::optional<int> pcie_width;
  std::optional<int> full_pcie_width;
  // It may drop to an earlier generation too.
  std::optional<int> pcie_generation;
  std::optional<int> full_pcie_generation;
  std::optional<bool> idle;
  std::optional<bool> ecc_is_off;
  std::optional<bool> mig_is_on;
  // Those that compute on it, as "python (4711)". Unknown where they were not listed.
  std::optional<std::vector<std::string>> processes;
  // Whether it belongs to an NVSwitch fabric, and what is wrong with its place there.
  std::optional<bool> has_fabric;
  std::string fabric_fault;
  // Fields that read ERR!, or that the GPU is lost.
  int err_fields = 0;
  // `nvlink -s` listed this GPU.
  bool nvlinks_listed = false;
  // By link number, one way. An inactive link has no speed.
  std::map<int, std::optional<double>> nvlink_gb_per_s;

  int nvlinks_up() const;
  // Phrases such as "has a row remapping pending".
  std::vector<std::string> memory_faults() const;
  // "has a PCIe link of 4 lanes, not 16", or nothing.
  std::optional<std::string> narrow_pcie_link() const;
  // The driver's default, or else the maker's figure.
  std::optional<double> full_power_w() const;
  // "GPU 3", or by its address where the index is unknown; after its host, if it has one.
  std::string name() const;
};

// Several outputs in one text, such as `-q` and then `nvlink -s`, are merged GPU by GPU.
struct SmiReport {
  std::string driver_version;
  std::string cuda_version;
  // The count that `-q` and XML state, summed over hosts.
  std::optional<int> attached_gpus;
  std::vector<SmiGpu> gpus;
  // The lines that say that a GPU has no device handle. Such a GPU is not in `gpus`.
  std::vector<std::string> lost_gpus;
  // Lines such as "Failed to initialize NVML: Driver/library version mismatch".
  std::vector<std::string> errors;
  // False where the text is seen to stop early, or describes fewer GPUs than are attached.
  bool complete = false;
};

}  // namespace shakedown
