#include <array>
#include <bit>
#include <future>
#include <thread>

#include "core/json.h"
#include "stages/net/host/probe.h"
#include "stages/net/host/traffic.h"
#include "support/support.h"

namespace shakedown::net {
namespace {

const ProbeSpec one_small_message{.message_bytes = small_message_bytes};

TEST(Probe, ServesOnlyTheSenderThatBringsTheToken) {
  const Json probe = probe_listen(Probe{.token = "right",
                                        .spec = one_small_message,
                                        .host = "127.0.0.1",
                                        .listens_at_host_only = true});
  auto receiver = std::async(std::launch::async, [&] {
    probe_accept(probe);
    probe_receive(probe);
  });
  const os::Connection silent = os::connect_to("127.0.0.1", probe.at("port"), probe_patience);
  Json of_another_run = probe;
  of_another_run["token"] = "wrong";

  EXPECT_THAT(test::error_from([&] { probe_connect(of_another_run); }).what(),
              testing::HasSubstr("token"));
  probe_connect(probe);
  EXPECT_TRUE(probe_send(probe).at("outcome").get<ProbeOutcome>().round_trips);
  receiver.get();
}

TEST(Probe, TellsABusyHostFromASlowNetworkAndKeepsBothFigures) {
  os::Listener listener("127.0.0.1");
  const os::Connection near = os::connect_to("127.0.0.1", listener.port(), probe_patience);
  ASSERT_TRUE(near.send_all(std::string_view("token")));
  const os::Connection far = listener.accept("token", probe_patience);
  auto busy_host = std::async(std::launch::async, [&] {
    std::array<char, small_message_bytes> message{};
    while (far.receive_all(message)) {
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
      far.send_all(std::bit_cast<decltype(message)>(std::uint64_t{15'000'000}));
    }
  });

  const RoundTripFigures found = time_round_trips(near, one_small_message, Seconds{0}, false)
                                     .round_trips.value_or(RoundTripFigures{});
  near.abort();

  EXPECT_GE(found.detail.as_timed_us.median, 20'000);
  EXPECT_GE(found.us.max, found.detail.as_timed_us.median);
  EXPECT_LE(found.us.median, found.detail.as_timed_us.median - 14'999);
}

TEST(Probe, GivesUpOnASenderThatNeverComes) {
  os::Listener listener("127.0.0.1");
  const Error error = test::error_from([&] { listener.accept("token", Seconds{0.02}); });
  EXPECT_THAT(error.next_step, testing::HasSubstr("security groups"));
}

TEST(Probe, GivesUpOnAnEchoThatNeverComes) {
  const os::Listener listener("127.0.0.1");
  const os::Connection connection = os::connect_to("127.0.0.1", listener.port(), Seconds{0.5});
  const Error error =
      test::error_from([&] { time_round_trips(connection, one_small_message, Seconds{0}, false); });
  EXPECT_THAT(error.what(), testing::HasSubstr("silent"));
}

}  // namespace
}  // namespace shakedown::net
