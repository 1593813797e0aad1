#include "stages/monitor/host/counters.h"
#include "stages/monitor/host/gpus.h"
#include "support/support.h"

namespace shakedown::monitor {
namespace {

using SignalValues = std::map<Signal, double>;

// The growth that the last of `values` shows.
std::optional<double> last_growth(const std::vector<std::uint64_t>& values) {
  CounterGrowth growth;
  SignalValues grown;
  for (const std::uint64_t value : values) grown = growth.advance({{"x", {Signal::drops, value}}});
  EXPECT_EQ(growth.resets(), grown.empty() && values.size() > 1 ? 1 : 0);
  return grown.empty() ? std::nullopt : std::optional(grown.at(Signal::drops));
}

TEST(CounterGrowth, CountsOnAcrossAWrapOfEitherWidth) {
  EXPECT_EQ(last_growth({UINT32_MAX - 1500, UINT32_MAX - 500, 499}), 1000);
  EXPECT_EQ(last_growth({UINT64_MAX - 1500, UINT64_MAX - 500, 499}), 1000);
}

TEST(CounterGrowth, LeavesAResetUnknownAndGoesOnAfterIt) {
  EXPECT_EQ(last_growth({7}), std::nullopt);
  EXPECT_EQ(last_growth({4'000'000'000, 4'000'001'000, 20}), std::nullopt);
  EXPECT_EQ(last_growth({9'000'000'000, 9'000'001'000, 20}), std::nullopt);
  CounterGrowth growth;
  growth.advance({{"x", {Signal::drops, 900}}});
  growth.advance({{"x", {Signal::drops, 3}}});
  EXPECT_EQ(growth.advance({{"x", {Signal::drops, 8}}}), (SignalValues{{Signal::drops, 5}}));
}

TEST(CounterGrowth, GivesNoSumWhileADeviceComesOrGoes) {
  const CounterReadings one{{"eth0", {Signal::sent_bytes, 10}}};
  const CounterReadings two{{"eth0", {Signal::sent_bytes, 10}}, {"eth1", {Signal::sent_bytes, 99}}};
  CounterGrowth growth;
  growth.advance(one);
  EXPECT_TRUE(growth.advance(two).empty());
  EXPECT_TRUE(growth.advance(one).empty());
  EXPECT_EQ(growth.advance(one).at(Signal::sent_bytes), 0);
}

TEST(HostCounters, SumEachKindOfDeviceInItsOwnUnit) {
  const test::TemporaryFolder root;
  const auto write = [&](const std::string& name, const std::string& text) {
    os::write_file_atomically(root.path() / name, text + "\n");
  };
  const auto set_counts = [&](int count, int symbol_errors) {
    const std::string n = std::to_string(count);
    const std::string row = n + " 0 0 " + n + " 0 0 0 0 " + n + "0 0 0 " + n + " 0 0 0 0";
    write("proc/net/dev", "Inter-| Receive\n    lo: " + row + "\nmade0:" + row);
    write("proc/net/snmp", "Tcp: MaxConn OutSegs RetransSegs\nTcp: -1 " + n + "00 " + n);
    for (const std::string file :
         {"rdmap0/ports/1/hw_counters/tx_bytes", "rdmap0/ports/1/hw_counters/rx_drops",
          "rdmap1/ports/1/hw_counters/tx_bytes", "rdmap1/ports/1/hw_counters/rx_drops",
          "mlx5_0/ports/1/counters/port_xmit_data", "mlx5_0/ports/1/counters/link_downed"})
      write("sys/class/infiniband/" + file, n);
    write("sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data", "N/A (no PMA)");
    write("sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error",
          std::to_string(symbol_errors));
  };
  set_counts(1, 65535);
  const HostCounters counters{root.path(), {"made0"}};
  CounterGrowth growth;
  growth.advance(counters.read());
  set_counts(4, 65535);

  // The link errors are unknown, since one of their counters is full.
  EXPECT_EQ(growth.advance(counters.read()), (SignalValues{{Signal::sent_bytes, 30},
                                                           {Signal::received_bytes, 3},
                                                           {Signal::drops, 6},
                                                           {Signal::tcp_segments, 300},
                                                           {Signal::tcp_retransmits, 3},
                                                           {Signal::efa_sent_bytes, 6},
                                                           {Signal::efa_drops, 6},
                                                           {Signal::ib_sent_bytes, 12}}));
}

TEST(GpuRounds, SumPowerAndCountOnlyRealThrottling) {
  GpuRounds rounds{Seconds{1}};
  rounds.add_line("0, 100, 600.5, 0x0000000000000004, 690.5", 10);
  rounds.add_line("WARNING: infoROM is corrupted at gpu 0000:18:00.0", 10);
  rounds.add_line("1, 50, 300.5, 0x0000000000000048, [N/A]", 10);
  const MonitorSample whole = rounds.add_line("0, 90, [N/A], 0x0", 11).value_or(MonitorSample{});
  EXPECT_EQ(whole.values, (SignalValues{{Signal::gpu_busy_percent, 75},
                                        {Signal::gpu_power_w, 991},
                                        {Signal::gpus_throttled, 1}}));
  EXPECT_EQ(whole.to_s, 10);

  rounds.add_line("1, 70, 300, [Not Supported]", 11);
  EXPECT_EQ(rounds.add_line("0, 90, 500, 0x0", 12).value_or(whole).values,
            (SignalValues{{Signal::gpu_busy_percent, 80}}));
  // One GPU has dropped out, which is no dip in power.
  EXPECT_TRUE(rounds.add_line("0, 90, 500, 0x0", 13).value_or(whole).values.empty());
}

}  // namespace
}  // namespace shakedown::monitor
