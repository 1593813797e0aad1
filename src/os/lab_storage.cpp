#include "os/lab_storage.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "core/text.h"
#include "os/files.h"

namespace shakedown::os {
namespace {

constexpr Seconds lab_storage_patience{60};

Error lab_storage_is_gone() {
  return could_not_run("the lab's storage server ended the connection", "start the lab again");
}

}  // namespace

std::optional<LabStorageClient> LabStorageClient::connect() {
  const std::optional<std::string> file = environment_value(lab_storage_variable);
  if (!file) return std::nullopt;
  const std::string server = read_file(*file).value_or("");
  const std::vector<std::string_view> parts = split(trim(server), ':');
  const std::int64_t port = parts.size() == 2 ? parse_integer(parts[1]).value_or(0) : 0;
  if (port < 1 || port > UINT16_MAX) {
    throw could_not_run(lab_storage_variable + " leads to no server", "unset it outside a lab");
  }
  Connection connection =
      connect_to(std::string(parts[0]), static_cast<std::uint16_t>(port), lab_storage_patience);
  if (!connection.send_all(lab_storage_greeting)) throw lab_storage_is_gone();
  return LabStorageClient(std::move(connection));
}

void LabStorageClient::request(std::uint64_t what, std::span<const char> block) const {
  const auto header = std::bit_cast<std::array<char, 8>>(what);
  if (!connection_.send_all(header) || !connection_.send_all(block)) throw lab_storage_is_gone();
}

void LabStorageClient::sync() const {
  request(lab_storage_request::sync);
  char answer = 0;
  if (!connection_.receive_all({&answer, 1})) throw lab_storage_is_gone();
}

std::size_t LabStorageClient::read(std::span<char> room) {
  if (!std::exchange(is_reading_, true)) request(lab_storage_request::read);
  const std::size_t count = connection_.discard_some(room);
  if (count == 0) throw lab_storage_is_gone();
  return count;
}

void copy_to_lab_storage(std::uint64_t size_bytes) {
  const std::optional<LabStorageClient> server = LabStorageClient::connect();
  if (!server) return;
  const std::vector<char> block(std::size_t{256} << 10);
  for (std::uint64_t sent = 0; sent < size_bytes; sent += block.size()) {
    server->write(std::span(block).first(std::min<std::uint64_t>(block.size(), size_bytes - sent)));
  }
  server->sync();
}

}  // namespace shakedown::os
