#include "capacity/request.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/json.h"

namespace shakedown::capacity {
namespace {

constexpr const char* request_file = "request.json";
constexpr const char* purchase_file = "purchase.json";

template <typename Record>
Record read_request_record(const os::Path& path, const std::string& next_step) {
  try {
    return parse_json_text(os::read_file(path).value_or("")).get<Record>();
  } catch (const Json::exception&) {
    throw bad_input({path.string()}, "is missing or damaged", next_step);
  }
}

}  // namespace

void write_request(const os::Path& folder, const Request& request) {
  std::error_code ignored;
  const bool is_foreign = std::filesystem::exists(folder, ignored) &&
                          !std::filesystem::is_empty(folder, ignored) &&
                          !std::filesystem::exists(folder / request_file, ignored);
  if (is_foreign || read_purchase(folder)) {
    throw bad_input({folder.string()},
                    is_foreign ? "holds other files" : "holds a purchase already",
                    "give --out a new folder");
  }
  os::write_file_atomically(folder / request_file, to_text(request, 2) + "\n");
}

Request read_request(const os::Path& folder) {
  auto request = read_request_record<Request>(
      folder / request_file, "name a folder that `shakedown capacity find --out` wrote");
  if (request.format > Request{}.format) {
    throw bad_input({folder.string()}, "was written by a newer shakedown", "use that one");
  }
  return request;
}

std::optional<Purchase> read_purchase(const os::Path& folder) {
  if (!std::filesystem::exists(folder / purchase_file)) return std::nullopt;
  return read_request_record<Purchase>(
      folder / purchase_file, "a block may have been bought: see `shakedown capacity status`");
}

void write_purchase(const os::Path& folder, const Purchase& purchase) {
  os::write_file_atomically(folder / purchase_file, to_text(purchase, 2) + "\n");
  // The file's name must outlast a power cut too.
  const os::Descriptor entries{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  ::fsync(entries.get());
}

void forget_purchase(const os::Path& folder) { std::filesystem::remove(folder / purchase_file); }

}  // namespace shakedown::capacity
