#pragma once

#include <set>
#include <string_view>

#include "stages/fabric/gauge.h"

namespace shakedown::fabric {

struct NcclSetup {
  Hosts hosts;
  Environment env;
  int gpus = 1;
  // Those of a host that NCCL is likely to use.
  int adapters = 1;
  bool has_rdma = false;
  // What a host should reach, to others and inside. They decide the size of a call.
  std::optional<Bandwidth> line_rate;
  std::optional<Bandwidth> inside_rate;
  Bytes largest_call{std::uint64_t{2} << 30};
};

std::unique_ptr<Gauge> make_nccl_gauge(fleet::Fleet& fleet, NcclSetup setup);

// The adapters through which one rank's log says that it sent or received.
class AdapterLog {
 public:
  void read(std::string_view line);
  // "mlx5_2", or "Libfabric device 3" where the log gives only a number. Empty if it used none.
  std::string adapters() const;

 private:
  std::map<int, std::string> names_;
  // Each with NCCL's name for its network.
  std::set<std::pair<int, std::string>> used_;
};

}  // namespace shakedown::fabric
