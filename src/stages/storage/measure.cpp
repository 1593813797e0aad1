#include "stages/storage/measure.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "core/json.h"
#include "core/text.h"
#include "fleet/all_hosts.h"
#include "job/scratch.h"
#include "os/progress.h"
#include "stages/storage/host/tasks.h"
#include "stages/storage/options.h"
#include "stages/storage/stage.h"

namespace shakedown::storage {
namespace {

// Beyond a task's own duration, for the last sync on slow storage.
constexpr Seconds storage_sync_limit{600};

// Checkpoint writes and dataset reads by all ranks at once. Its files and its load end with it, or
// else with the agents. Answers are in the order of the hosts, and every Error names its host.
class StorageTraffic {
 public:
  // `options` must have a size and a duration.
  StorageTraffic(fleet::Fleet& fleet, const Hosts& hosts, const StorageOptions& options)
      : fleet_(fleet),
        hosts_(hosts),
        scratch_(fleet, hosts, options.directory, "storage"),
        order_{.folder = scratch_.path(),
               .all_ranks = total_slots(hosts),
               .size_bytes = options.size.value().count,
               .duration_s = options.duration.value().count()} {
    if (options.load_rate) order_.load_bytes_per_s = options.load_rate->bytes_per_s();
  }

  StorageTraffic(const StorageTraffic&) = delete;
  StorageTraffic& operator=(const StorageTraffic&) = delete;
  ~StorageTraffic() {
    try {
      run(StorageStep::close);

    } catch (const std::exception&) {
      return;  // A lost host's files ended with its agent, and the others have been told.
    }
  }

  Json run(StorageStep step) {
    order_.step = step;
    const auto order_for = [&](std::size_t place) {
      order_.host_number = static_cast<int>(place);
      order_.ranks = hosts_[place].slots;
      return Json(order_);
    };
    return fleet::ask_all_hosts(fleet_, hosts_, "storage_step", order_for,
                                Seconds{order_.duration_s} + storage_sync_limit);
  }

 private:
  fleet::Fleet& fleet_;
  Hosts hosts_;
  job::Scratch scratch_;
  StorageOrder order_;
};

using HostsWork = std::vector<StorageWork>;

std::uint64_t bytes_moved(const HostsWork& hosts) {
  std::uint64_t bytes = 0;
  for (const StorageWork& host : hosts) bytes += host.bytes;
  return bytes;
}

double aggregate_rate(const HostsWork& hosts) {
  return static_cast<double>(bytes_moved(hosts)) /
         std::ranges::max(hosts, {}, &StorageWork::duration_s).duration_s;
}

void note_host_work(const HostsWork& work, std::optional<double> HostStorage::*rate,
                    StorageResult& result) {
  std::map<std::string, std::vector<std::string>> caveats;
  for (std::size_t i = 0; i < work.size(); ++i) {
    result.hosts[i].*rate = aggregate_rate({work[i]});
    if (const auto& caveat = work[i].caveat) caveats[*caveat].push_back(result.hosts[i].name);
  }
  for (const auto& [caveat, hosts] : caveats) {
    result.warnings.push_back(fmt::format("on {}, {}", list_briefly(hosts), caveat));
  }
}

void measure_storage_rates(StorageTraffic& traffic, StorageResult& result) {
  os::progress::show("storage: checkpoint writes", 0);
  const HostsWork writes = traffic.run(StorageStep::write);
  result.written_bytes = bytes_moved(writes);
  result.write_bytes_per_s = aggregate_rate(writes);
  const auto slowest = &StorageWork::slowest_rank_bytes_per_s;
  result.checkpoint_bytes_per_s = std::ranges::min(writes, {}, slowest).*slowest * result.ranks;
  if (writes.at(0).on_lab_server) result.stand_in = "the lab's storage server";
  note_host_work(writes, &HostStorage::write_bytes_per_s, result);

  os::progress::show("storage: dataset reads", 0.5);
  const HostsWork reads = traffic.run(StorageStep::read);
  result.read_bytes = bytes_moved(reads);
  result.read_bytes_per_s = aggregate_rate(reads);
  note_host_work(reads, &HostStorage::read_bytes_per_s, result);
}

void sweep_under_storage_load(StorageTraffic& traffic,
                              const std::function<CollectiveSweep()>& sweep,
                              StorageResult& result) {
  traffic.run(StorageStep::start_load);
  CollectiveSweep loaded = sweep();
  result.failure = loaded.failure;
  result.next_step = loaded.next_step;
  HostsWork writes;
  HostsWork reads;
  // This throws if the traffic broke off, and then the sweep was not under load.
  const std::vector<StorageLoadWork> hosts = traffic.run(StorageStep::stop_load);
  for (const StorageLoadWork& host : hosts) {
    writes.push_back(host.writes);
    reads.push_back(host.reads);
  }
  result.loaded_sweep = std::move(loaded);
  result.loaded_write_bytes_per_s = aggregate_rate(writes);
  result.loaded_read_bytes_per_s = aggregate_rate(reads);
}

}  // namespace

void require_storage_directory(fleet::Fleet& fleet, const Hosts& hosts,
                               const std::string& directory) {
  const auto folder = [&](std::size_t) { return Json{{"folder", directory}}; };
  fleet::ask_all_hosts(fleet, hosts, "storage_require_folder", folder, Seconds{60});
}

StorageResult measure_storage(fleet::Fleet& fleet, const Placement& placement,
                              const StorageOptions& options,
                              const std::function<CollectiveSweep()>& sweep) {
  StorageResult result{.placement = placement.name,
                       .directory = options.directory,
                       .ranks = total_slots(placement.hosts)};
  for (const Host& host : placement.hosts) result.hosts.push_back({host.name, host.zone});
  try {
    StorageTraffic traffic(fleet, placement.hosts, options);
    measure_storage_rates(traffic, result);
    if (sweep) sweep_under_storage_load(traffic, sweep, result);
  } catch (const Error& error) {
    result.failure = error.what();
    result.next_step = error.next_step;
  }
  if (options.directory.empty() && result.write_bytes_per_s && !result.stand_in) {
    result.warnings.emplace_back("no directory was named, so this is each host's temporary folder");
  }
  return result;
}

job::JobResult run_beside_storage_traffic(const stage::Context& context, fleet::Fleet& fleet,
                                          const Placement& side,
                                          const std::function<job::JobResult()>& run) {
  if (!context.options.or_default<StorageOptions>().during_job) return run();
  StorageTraffic traffic(fleet, side.hosts, storage_options_of(context));
  traffic.run(StorageStep::write);
  traffic.run(StorageStep::start_load);
  job::JobResult result = run();
  try {
    traffic.run(StorageStep::stop_load);
  } catch (const Error& error) {
    // A run without its traffic would flatter its side. A run that failed counts all the same.
    if (result.run.log.failures.empty()) result.unusable = error;
  }
  return result;
}

}  // namespace shakedown::storage
