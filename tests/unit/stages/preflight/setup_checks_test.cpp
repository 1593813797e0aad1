#include <fmt/format.h>

#include "stages/preflight/health/judge.h"
#include "support/support.h"

namespace shakedown::preflight {
namespace {

using testing::StartsWith;

// "warn: ...", for a host with one GPU and an InfiniBand adapter, on which `tool` said `text`.
std::string set_up_result(const std::string& check, const std::string& tool,
                          const std::string& text, bool is_acceptance = true) {
  const HostOutput host{
      .host = {"a1"},
      .notes = HostNotes{.survey = HostSurvey{.nvidia_pci_devices = 1, .rdma_devices = 1}},
      .tools = {{.tool = tool, .exit_code = 0, .text = text}}};
  const auto checks = judge_hosts({host}, {.is_acceptance = is_acceptance}).hosts.at(0).checks;
  const CheckResult& result = *std::ranges::find(checks, check, &CheckResult::name);
  return name_of(result.state) + ": " + result.detail;
}

std::string gpu_set_up_result(const std::string& check, const std::string& fields,
                              bool is_acceptance = true) {
  return set_up_result(check, "nvidia-smi",
                       "====NVSMI LOG====\nAttached GPUs : 1\nGPU 00000000:10:00.0\n"
                       "    Product Name : NVIDIA H100 80GB HBM3\n" +
                           fields,
                       is_acceptance);
}

std::string smi_modes(const std::string& mig, const std::string& ecc) {
  return fmt::format(
      "MIG Mode\n Current : {}\n Pending : Disabled\nDriver Model\n Current : N/A\n"
      "ECC Mode\n Current : {}\n Pending : Enabled\nDRAM Encryption Mode\n Current : Disabled\n",
      mig, ecc);
}

TEST(SetUp, FailsEccOffAndMigOnOnlyWhereHostsAreAccepted) {
  EXPECT_THAT(gpu_set_up_result("ecc-mode", smi_modes("Disabled", "Enabled")), StartsWith("pass"));
  EXPECT_THAT(gpu_set_up_result("mig", smi_modes("Disabled", "Enabled")), StartsWith("pass"));
  EXPECT_THAT(gpu_set_up_result("ecc-mode", smi_modes("N/A", "Disabled")), StartsWith("fail"));
  EXPECT_THAT(gpu_set_up_result("mig", smi_modes("Enabled", "N/A")), StartsWith("fail"));
  EXPECT_THAT(gpu_set_up_result("mig", smi_modes("Enabled", "N/A"), false), StartsWith("warn"));
  EXPECT_THAT(gpu_set_up_result("ecc-mode", smi_modes("N/A", "N/A")), StartsWith("unchecked"));
}

TEST(SetUp, FailsALinkOfGenerationOneUnlessTheGpuIsIdle) {
  const std::string link =
      "PCIe Generation\n Max : 5\n Current : 1\n Device Max : 5\n"
      "Link Width\n Max : 16x\n Current : 16x\nBridge Chip\nPerformance State : ";
  EXPECT_THAT(gpu_set_up_result("pcie", link + "P0\n"), StartsWith("fail"));
  EXPECT_THAT(gpu_set_up_result("pcie", link + "P8\n"), StartsWith("pass"));
}

TEST(SetUp, FailsNvlinksThatAreAllAtHalfSpeed) {
  for (const auto& [speed, state] : {std::pair{"26.562", "pass"}, std::pair{"13.281", "fail"}}) {
    std::string text = "====NVSMI LOG====\nAttached GPUs : 2\n";
    std::string links;
    for (int gpu = 0; gpu < 2; ++gpu) {
      text += fmt::format(
          "GPU 00000000:1{0}:00.0\nProduct Name : NVIDIA H200\nGPU UUID : GPU-{0}\n"
          "Processes : None\n",
          gpu);
      links += fmt::format("GPU {0}: NVIDIA H200 (UUID: GPU-{0})\n", gpu);
      for (int link = 0; link < 18; ++link) links += fmt::format("Link {}: {} GB/s\n", link, speed);
    }
    EXPECT_THAT(set_up_result("nvlink", "nvidia-smi", text + links), StartsWith(state));
  }
}

TEST(SetUp, NamesProcessesThatComputeWithoutTheirArguments) {
  const std::string display = "Processes\nProcess ID : 7\n Type : G\n Name : Xorg\n";
  EXPECT_THAT(gpu_set_up_result("gpu-processes", display), StartsWith("pass"));
  EXPECT_EQ(gpu_set_up_result("gpu-processes",
                              display + "Process ID : 42\n Type : C\n Name : miner --key s3cret\n"),
            "warn: the GPUs are in use: miner (42) on GPU 0000:10:00");
}

TEST(SetUp, WarnsOfAnIommuOnlyIfItTranslatesForAGpu) {
  const std::string gpu = "==> /sys/bus/pci/drivers/nvidia/0000:10:00.0/";
  EXPECT_THAT(set_up_result("iommu", "iommu", gpu + "iommu_group/type <==\nDMA-FQ\n"),
              StartsWith("warn: the IOMMU translates the addresses of 0000:10:00.0"));
  EXPECT_THAT(set_up_result("iommu", "iommu", gpu + "iommu_group/type <==\nidentity\n"),
              StartsWith("pass"));
  EXPECT_THAT(set_up_result("iommu", "iommu", ""), StartsWith("unchecked"));
}

TEST(SetUp, WarnsOfAcsOnSwitchesAndSaysWhereItCannotBeRead) {
  const auto bridge = [](const std::string& port) {
    return "17:00.0 PCI bridge: Broadcom\n\tCapabilities: [68] Express (v2) " + port +
           " Port (Slot-), MSI 00\n\t\tACSCtl:\tSrcValid+ TransBlk- ReqRedir+\n";
  };
  EXPECT_THAT(set_up_result("acs", "lspci", bridge("Downstream")), StartsWith("warn"));
  EXPECT_THAT(set_up_result("acs", "lspci", bridge("Root")), StartsWith("pass"));
  EXPECT_EQ(set_up_result("acs", "lspci", "17:00.0 PCI Express\n\tCapabilities: <access denied>\n"),
            "unchecked: only root can read it");
}

TEST(SetUp, TakesPeerMemoryOrDmaBufForGpudirect) {
  const auto with = [](const std::string& driver, const std::string& kernel) {
    return "==> /proc/driver/nvidia/version <==\nNVRM version: NVIDIA UNIX " + driver +
           "\n==> /proc/sys/kernel/osrelease <==\n" + kernel + "\n";
  };
  const auto result = [](const std::string& text) {
    return set_up_result("gpudirect", "gpudirect", text);
  };
  EXPECT_THAT(result(with("Open Kernel Module", "5.15.0")), StartsWith("pass"));
  EXPECT_THAT(result(with("Open Kernel Module", "5.4.0")), StartsWith("warn"));
  EXPECT_THAT(result(with("x86_64 Kernel Module", "6.8.0")), StartsWith("warn"));
  EXPECT_EQ(result("==> /sys/module/nvidia_peermem/initstate <==\nlive\n"),
            "pass: nvidia_peermem is loaded");
}

TEST(SetUp, FailsAFabricManagerThatHasFailed) {
  EXPECT_THAT(set_up_result("fabric-manager", "systemctl", "failed\n"), StartsWith("fail"));
  EXPECT_THAT(set_up_result("fabric-manager", "systemctl", "active\n"), StartsWith("pass"));
  EXPECT_THAT(set_up_result("fabric-manager", "systemctl", "Failed to connect to bus\n"),
              StartsWith("unchecked"));
}

TEST(SetUp, WarnsOfAFullDiskButNotOfASmallOne) {
  EXPECT_EQ(set_up_result("disk-space", "df", "/dev/root 99000000 98000000 1048576 99% /\n"),
            "warn: / has 1 GiB free");
  EXPECT_THAT(set_up_result("disk-space", "df", "tmpfs 65536 0 65536 0% /tmp\n"),
              StartsWith("pass"));
}

}  // namespace
}  // namespace shakedown::preflight
