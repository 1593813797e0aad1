#include "os/own_addresses.h"

#include <gtest/gtest.h>

namespace shakedown::os {
namespace {

TEST(Interfaces, ThatStayInsideTheHostCarryNoJobTraffic) {
  for (const char* name : {"veth_def_agent", "docker0", "br-5f2"})
    EXPECT_TRUE(is_host_internal(name));
  for (const char* name : {"eth0", "enp71s0", "ib0", "bond0"}) EXPECT_FALSE(is_host_internal(name));
}

}  // namespace
}  // namespace shakedown::os
