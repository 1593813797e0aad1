#include "stages/storage/traffic.h"

#include "core/json.h"
#include "fleet/all_hosts.h"

namespace shakedown::storage {
namespace {

// Beyond a task's own duration, for the last sync on slow storage.
constexpr Seconds storage_sync_limit{600};

}  // namespace

StorageTraffic::StorageTraffic(fleet::Fleet& fleet, const Hosts& hosts,
                               const StorageOptions& options)
    : fleet_(fleet),
      hosts_(hosts),
      scratch_(fleet, hosts, options.directory, "storage"),
      order_{.folder = scratch_.path(),
             .all_ranks = total_slots(hosts),
             .size_bytes = options.size.value().count,
             .duration_s = options.duration.value().count()} {
  if (options.load_rate) order_.load_bytes_per_s = options.load_rate->bytes_per_s();
}

StorageTraffic::~StorageTraffic() {
  try {
    on_all_hosts("storage_close");
  } catch (const std::exception&) {
    return;  // A lost host's files ended with its agent, and the others have been told.
  }
}

std::vector<StorageWork> StorageTraffic::write() { return on_all_hosts("storage_write"); }
std::vector<StorageWork> StorageTraffic::read() { return on_all_hosts("storage_read"); }
void StorageTraffic::start_load() { on_all_hosts("storage_start_load"); }
std::vector<StorageLoadWork> StorageTraffic::stop_load() {
  return on_all_hosts("storage_stop_load");
}

Json StorageTraffic::on_all_hosts(const std::string& task) {
  const auto order_for = [&](std::size_t place) {
    order_.host_number = static_cast<int>(place);
    order_.ranks = hosts_[place].slots;
    return Json(order_);
  };
  return fleet::ask_all_hosts(fleet_, hosts_, task, order_for,
                              Seconds{order_.duration_s} + storage_sync_limit);
}

}  // namespace shakedown::storage
