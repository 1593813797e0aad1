#include "stages/net/host/round_trips.h"

#include <cstring>
#include <thread>

#include "collective/round_trip_timer.h"
#include "os/scheduling.h"
#include "stages/net/host/streams.h"

namespace shakedown::net {
namespace {

// An idle host wakes a thread sooner. That much is part of every program's round trip.
constexpr Seconds longest_ordinary_wakeup{100e-6};
// A sleep any shorter would overshoot.
constexpr std::chrono::microseconds shortest_probe_sleep{30};

std::uint64_t wait_for_a_processor_ns(Seconds unread) {
  return unread > longest_ordinary_wakeup ? static_cast<std::uint64_t>(unread.count() * 1e9) : 0;
}

// A large message is read while it arrives, so its last part's stamp tells nothing.
std::vector<char> prepare_for_round_trips(const os::Connection& connection, std::uint64_t bytes) {
  os::ask_for_prompt_wakeups();
  if (bytes == small_message_bytes) connection.stamp_arrivals();
  return incompressible_bytes(bytes);
}

// An echo's first bytes say how many nanoseconds its host kept the message waiting.
class TcpEchoPath final : public collective::EchoPath {
 public:
  TcpEchoPath(const os::Connection& connection, std::uint64_t bytes)
      : connection_(connection), message_(prepare_for_round_trips(connection, bytes)) {}

  std::uint64_t exchange_ns() override {
    if (!connection_.send_all(message_)) throw os::connection_ended_early();
    const std::optional<Seconds> unread = connection_.receive_all(message_);
    if (!unread) throw os::connection_ended_early();
    std::uint64_t unread_there_ns = 0;
    std::memcpy(&unread_there_ns, message_.data(), sizeof unread_there_ns);
    return unread_there_ns + wait_for_a_processor_ns(*unread);
  }

  void rest(std::chrono::nanoseconds time) override {
    if (time >= shortest_probe_sleep) std::this_thread::sleep_for(time);
  }

 private:
  const os::Connection& connection_;
  std::vector<char> message_;
};

}  // namespace

ProbeOutcome time_round_trips(const os::Connection& connection, const ProbeSpec& spec,
                              Seconds warm_up, bool wants_samples) {
  TcpEchoPath path(connection, spec.message_bytes);
  return collective::time_round_trips(path, spec, warm_up, wants_samples);
}

void echo_round_trips(const os::Connection& connection, std::uint64_t message_bytes) {
  std::vector<char> message = prepare_for_round_trips(connection, message_bytes);
  while (const std::optional<Seconds> unread = connection.receive_all(message)) {
    const std::uint64_t unread_ns = wait_for_a_processor_ns(*unread);
    std::memcpy(message.data(), &unread_ns, sizeof unread_ns);
    if (!connection.send_all(message)) return;
  }
}

}  // namespace shakedown::net
