#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <thread>
#include <vector>

#include "lab/child.h"
#include "lab/parts.h"
#include "os/lab_storage.h"

namespace shakedown::lab {
namespace {

// Without a cap, zone a's storage traffic would take all of the machine's processors.
constexpr Bandwidth storage_client_rate{1e9};
constexpr Seconds storage_server_patience{3600};

void answer_storage_requests(const os::Connection& client) {
  std::vector<char> block(std::size_t{256} << 10);
  Seconds due = os::steady_now();
  // A late wake-up is made good, but a pause earns no burst.
  const auto pace = [&](std::size_t bytes) {
    constexpr Seconds most_credit{0.05};
    const Seconds now = os::steady_now();
    due = std::max(due, now - most_credit) + Bytes{bytes} / storage_client_rate;
    std::this_thread::sleep_for(due - now);
  };
  for (std::array<char, 8> header{}; client.receive_all(header);) {
    const auto request = std::bit_cast<std::uint64_t>(header);
    if (request == os::lab_storage_request::read) {
      due = os::steady_now();
      while (client.send_all(block)) pace(block.size());
      return;
    }
    if (request == os::lab_storage_request::sync) client.send_all(std::span(block).first(1));
    for (std::uint64_t left = request; left > 0;) {
      const std::size_t count =
          client.discard_some(std::span(block).first(std::min<std::uint64_t>(left, block.size())));
      if (count == 0) return;
      left -= count;
      pace(count);
    }
  }
}

void serve_storage_client(const os::Connection& client) {
  try {
    answer_storage_requests(client);
  } catch (const Error&) {
    return;  // The client's host was frozen or cut off.
  }
}

[[noreturn]] void serve_storage(os::Listener& listener) {
  while (true) {
    try {
      std::thread(serve_storage_client,
                  listener.accept(os::lab_storage_greeting, storage_server_patience))
          .detach();
    } catch (const Error&) {
      ::sleep(1);
    }
  }
}

}  // namespace

void start_storage_server() {
  os::Listener listener(login_node.ipv4());
  const os::Path file = state_folder / "storage";
  os::write_file_atomically(file, fmt::format("{}:{}\n", login_node.ipv4(), listener.port()));
  ::setenv(os::lab_storage_variable.c_str(), file.c_str(), 1);
  start_child({.name = "storage", .serve = [&]() -> int { serve_storage(listener); }});
}

}  // namespace shakedown::lab
