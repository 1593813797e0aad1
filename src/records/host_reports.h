#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// What the tools of a host report: nvidia-smi, the kernel's Xids, DCGM and libfabric.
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

enum class XidClass {
  // The host is sound.
  application,
  harmless,
  follows_another,
  // The host is unfit until then.
  needs_reset,
  needs_reboot,
  // Not in our list, or an NVLink error whose line does not say whether it is fatal.
  unknown,
};

struct XidEvent {
  // 0 where the driver reports a lost GPU without an Xid.
  int number = 0;
  // An NVSwitch's SXid, which has numbers of its own.
  bool from_switch = false;
  XidClass xid_class = XidClass::unknown;
  // The launcher's label or the system log's host name, if any.
  std::string host;
  // As "0000:4a:00".
  std::string pci_address;
  // What follows the number.
  std::string message;
};

struct XidLog {
  // In file order, with repeats.
  std::vector<XidEvent> events;
};

XidClass class_of_xid(int number, bool from_switch, const std::string& message);
bool condemns_host(XidClass xid_class);
// "application", "needs_reset".
std::string to_string(XidClass xid_class);
// "Xid 79", "SXid 12028" or "a driver error".
std::string name_of(const XidEvent& event);
// "the GPU has fallen off the bus". Empty where we have no words for it.
std::string meaning_of(const XidEvent& event);
// "reset the GPU, or replace the host".
std::string remedy_for(XidClass xid_class);

// From best to worst. A pass that carries a warning is `warn`.
enum class DcgmStatus { pass, skip, warn, fail };

struct DcgmTest {
  std::string name;
  // The worst over its GPUs, and over the runs and hosts in the file.
  DcgmStatus status = DcgmStatus::pass;
  // Sorted. Empty where the result names none.
  std::vector<int> failed_gpus;
  // The launcher's labels of the hosts where it failed, if the lines have any.
  std::vector<std::string> failed_on;
  // Its warnings and errors.
  std::vector<std::string> messages;
  // It failed, but only over a setting or something to watch, such as persistence mode.
  bool failure_is_mild = false;
};

// What `dcgmi diag` found. With no tests, nothing is known.
struct DcgmReport {
  std::vector<DcgmTest> tests;
  // Why it could not run, or not to its end.
  std::vector<std::string> runtime_errors;
  // Empty where not printed.
  std::string driver_version;
  // Every table or JSON document reaches its end, and there is no runtime error.
  bool complete = false;
};

// One entry of fi_info. Unknown text is empty.
struct FabricEntry {
  // As printed: "efa", "tcp;ofi_rxm".
  std::string provider;
  // The device: "rdmap197s0-rdm".
  std::string domain;
};

struct PingpongRow {
  // fi_pingpong rounds it to a tenth of its unit.
  std::uint64_t size_bytes = 0;
  double gb_per_s = 0;
  // One way.
  double transfer_us = 0;
};

struct LibfabricReport {
  // "fi_info", or "fi_pingpong" if the text has any of its output.
  std::string tool;
  std::vector<FabricEntry> entries;
  std::vector<PingpongRow> rows;
  // From `fi_info --version`. Empty where not printed.
  std::string libfabric_version;
  // Lines such as "fi_getinfo: -61", which means that no provider fits.
  std::vector<std::string> errors;
  // False where the text is seen to stop early.
  bool complete = false;
};

}  // namespace shakedown
