
#include "stages/traffic/traffic.h"
#include "support/support.h"

namespace shakedown::traffic {
namespace {

// Four hosts, of which each pair given has exchanged data that long ago.
std::vector<HostTraffic> hosts_linked(const std::vector<std::pair<int, int>>& pairs,
                                      double ago_s = 1, int port = 0) {
  const auto address = [](int host) { return "192.0.2." + std::to_string(host); };
  std::vector<HostTraffic> hosts(4);
  for (int host = 0; host < 4; ++host) hosts[host].addresses = {"127.0.0.1", address(host)};
  for (const auto& [from, to] : pairs) {
    hosts[to].peers.push_back(
        {.peer = address(from), .port = port, .received = 100, .received_ago_s = ago_s});
  }
  return hosts;
}

std::optional<bool> exchanged(const std::vector<HostTraffic>& hosts) {
  return hosts_exchanged_data(hosts, Seconds{10}, 20);
}

const std::vector<std::pair<int, int>> chain_of_hosts = {{0, 1}, {1, 2}, {2, 3}};

TEST(Exchange, NeedsEveryHostLinkedWhileTheJobSteps) {
  EXPECT_EQ(exchanged(hosts_linked(chain_of_hosts)), true);
  EXPECT_EQ(exchanged(hosts_linked({})), false);
  EXPECT_EQ(exchanged(hosts_linked({{0, 1}, {2, 3}})), false);
  EXPECT_EQ(exchanged(hosts_linked(chain_of_hosts, 30)), false) << "only a rendezvous";
  EXPECT_EQ(exchanged(hosts_linked(chain_of_hosts, 1, 2049)), false) << "only NFS";
}

TEST(Exchange, CountsRdmaBetweenHostsThatHaveMet) {
  auto hosts = hosts_linked(chain_of_hosts, 30);
  for (HostTraffic& host : hosts) host.fabric_bytes = 1e9;
  EXPECT_EQ(exchanged(hosts), true);
}

TEST(Exchange, IsUnknownWhereDataMayHaveGoneUnseen) {
  auto uncounted = hosts_linked({});
  uncounted[2].fabric_bytes.reset();
  EXPECT_EQ(exchanged(uncounted), std::nullopt);
  auto in_containers = hosts_linked({});
  in_containers[0].unexplained_bytes = 1 << 30;
  EXPECT_EQ(exchanged(in_containers), std::nullopt);
  auto one_machine = hosts_linked({});
  one_machine[1].addresses = one_machine[0].addresses;
  EXPECT_EQ(exchanged(one_machine), std::nullopt);
}

}  // namespace
}  // namespace shakedown::traffic
