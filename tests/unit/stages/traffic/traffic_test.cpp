#include "stages/traffic/traffic.h"

#include "core/json.h"
#include "support/support.h"

namespace shakedown::traffic {

TEST(Traffic, CountsEachByteOnceAndLeavesAStrangersZoneUnknown) {
  const Hosts hosts = {{.name = "a1", .zone = "a"}, {.name = "b1", .zone = "b"}};
  const HostTraffic a1{{"10.0.1.1"}, {{"10.0.2.1", 0, 100, 5, 70}}, 3};
  const HostTraffic b1{
      {"10.0.2.1"},
      {{"10.0.1.1", 0, 70, 0, 95}, {"10.0.1.9", 2049, 0, 0, 40}, {"8.0.0.1", 443, 9}}};

  const Traffic traffic =
      attribute_traffic(hosts, {a1, b1}, {{.address = "10.0.1.*", .zone = "a"}});

  const std::vector<Flow> expected = {{"a", "b", "job", 100, 5},
                                      {"a", "b", "storage", 40},
                                      {"b", std::nullopt, "other", 9},
                                      {"b", "a", "job", 70}};
  EXPECT_EQ(Json(traffic.flows), Json(expected));
  EXPECT_EQ(traffic.unexplained_bytes, 3U);
}

TEST(Traffic, CountsWhatArrivedWhereTheSenderLostItsCount) {
  const Hosts hosts = {{.name = "a1", .zone = "a"}, {.name = "b1", .zone = "b"}};
  const HostTraffic a1{{"10.0.1.1"}, {{"10.0.2.1", 0, 60}}};
  const HostTraffic b1{{"10.0.2.1"}, {{"10.0.1.1", 0, 0, 0, 100}}};

  const std::vector<Flow> expected = {{"a", "b", "job", 100}};
  EXPECT_EQ(Json(attribute_traffic(hosts, {a1, b1}, {}).flows), Json(expected));
}

}  // namespace shakedown::traffic
