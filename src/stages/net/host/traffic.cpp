#include "stages/net/host/traffic.h"

#include <array>
#include <cstring>
#include <future>
#include <memory>
#include <mutex>
#include <random>
#include <thread>

#include "collective/round_trip_timer.h"
#include "os/process.h"

namespace shakedown::net {
namespace {

// Small enough to stay in the processor's cache.
constexpr std::size_t stream_block_bytes = std::size_t{128} << 10;
// Large enough for one read to empty a socket, so that no backlog is counted late.
using StreamRoom = std::array<char, std::size_t{16} << 20>;

// Fits one packet, so that one drop is one retransmission.
constexpr std::size_t paced_packet_bytes = 1200;

// So that a link which compresses gains nothing.
std::vector<char> incompressible_bytes(std::size_t count) {
  std::minstd_rand random(std::random_device{}());
  std::vector<char> bytes(count);
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

// The first stream to finish or fail ends the others.
void on_each_stream(const Streams& streams,
                    const std::function<void(const os::Connection&)>& work) {
  std::once_flag first;
  std::exception_ptr failure;
  const auto run = [&](const os::Connection& stream) {
    std::exception_ptr own_failure;
    try {
      work(stream);
    } catch (const Error&) {
      own_failure = std::current_exception();
    }
    std::call_once(first, [&] {
      failure = own_failure;
      abort_streams(streams);
    });
  };
  std::vector<std::future<void>> threads;
  threads.reserve(streams.size());
  for (const os::Connection& stream : streams) {
    threads.push_back(std::async(std::launch::async, run, std::cref(stream)));
  }
  for (std::future<void>& thread : threads) thread.get();
  if (failure) std::rethrow_exception(failure);
}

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

void fill_streams(const Streams& streams, std::optional<double> bits_per_s,
                  const os::Deadline& deadline) {
  if (streams.empty()) return;
  const std::vector<char> block =
      incompressible_bytes(bits_per_s ? paced_packet_bytes : stream_block_bytes);
  on_each_stream(streams, [&](const os::Connection& stream) {
    Seconds due = os::steady_now();
    while (stream.send_all(block)) {
      if (deadline.passed()) {
        throw could_not_run("the receiver did not finish in time",
                            "check that host's load, and look for packet loss with `ping`");
      }
      if (!bits_per_s) continue;
      // Time that was lost is not made up for: a burst could fill a queue.
      const Seconds now = os::steady_now();
      due = std::max(due + Bytes{block.size()} / Bandwidth{*bits_per_s}, now);
      std::this_thread::sleep_for(due - now);
    }
  });
}

void drain_streams(const Streams& streams, const std::function<bool(std::size_t)>& is_enough) {
  if (streams.empty()) return;
  std::mutex one_at_a_time;
  on_each_stream(streams, [&](const os::Connection& stream) {
    // Linux never writes to it, so it takes no memory.
    const auto room = std::make_unique_for_overwrite<StreamRoom>();
    while (const std::size_t bytes = stream.discard_some(*room)) {
      const std::scoped_lock lock(one_at_a_time);
      if (is_enough(bytes)) return;
    }
    throw os::connection_ended_early();
  });
}

void abort_streams(const Streams& streams) {
  for (const os::Connection& stream : streams) stream.abort();
}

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
