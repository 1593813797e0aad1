#pragma once

#include <vector>

#include "job/scratch.h"
#include "stages/storage/host/protocol.h"
#include "stages/storage/options.h"

namespace shakedown::storage {

// Checkpoint writes and dataset reads by all ranks at once. Its files and its load end with it, or
// else with the agents. Answers are in the order of the hosts, and every Error names its host.
class StorageTraffic {
 public:
  // `options` must have a size and a duration.
  StorageTraffic(fleet::Fleet& fleet, const Hosts& hosts, const StorageOptions& options);
  StorageTraffic(const StorageTraffic&) = delete;
  StorageTraffic& operator=(const StorageTraffic&) = delete;
  ~StorageTraffic();

  // Comes first: the rest read what it wrote.
  std::vector<StorageWork> write();
  std::vector<StorageWork> read();
  void start_load();
  std::vector<StorageLoadWork> stop_load();

 private:
  Json on_all_hosts(const std::string& task);

  fleet::Fleet& fleet_;
  Hosts hosts_;
  job::Scratch scratch_;
  StorageOrder order_;
};

}  // namespace shakedown::storage
