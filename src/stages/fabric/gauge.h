#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/host.h"
#include "os/clock.h"

namespace shakedown::fleet {
class Fleet;
}

namespace shakedown::fabric {

// One adapter of each host, and the network that joins those.
struct Rail {
  struct End {
    // For a GPU's rail, NCCL's log fills it in.
    std::string adapter;
    // Where the host's own name does not lead to it.
    std::optional<std::string> address;
  };

  // "eth1", "GPU 3".
  std::string name;
  // By host. A host that lacks the rail is left out.
  std::map<std::string, End> ends;
  int gpu = 0;
};

struct Load {
  enum class Shape {
    // Two hosts. The rate is that of the slower direction.
    pair,
    // The first host with all the others at once, by TCP. The rate is the first one's.
    fan,
    // Any number at once, as in an all-reduce. The rate is what each host sends.
    ring,
    // The GPUs of one host.
    inside
  };

  Shape shape = Shape::pair;
  Hosts hosts;
  // Nothing: all rails at once.
  std::optional<std::size_t> rail;
  // Inside a host. Empty: all of them.
  std::vector<int> gpus;
};

struct Reading {
  // Unknown if the load failed.
  std::optional<double> bits_per_s;
  // What was measured, or why nothing was.
  std::string text;
  std::optional<double> rtt_us;
  // An all-reduce gave wrong sums.
  bool is_wrong = false;
  // The hosts at which it failed, where that can be told.
  std::vector<std::string> failed_at;

  // A load that failed carried nothing.
  double rate() const { return bits_per_s.value_or(0); }
};

// The hosts that are named most often.
std::vector<std::string> most_named(const std::vector<std::string>& hosts);

// Loads the fabric, and says what it carried.
class Gauge {
 public:
  using Pending = std::function<std::vector<Reading>()>;

  virtual ~Gauge() = default;

  // The loads run at once. Calling the result waits for them. No host's failure is thrown.
  virtual Pending start(const std::vector<Load>& loads, Seconds duration) = 0;
  // A shell line that puts the same load on them with a standard tool.
  virtual std::string command_for(const Load& load) const = 0;
  // Why its rates between hosts must not pass for the fabric's, if so.
  virtual std::optional<std::string> doubt() const { return std::nullopt; }
  virtual Seconds now() const { return os::steady_now(); }

  std::vector<Rail> rails;
  // On each host. GPUs' rails are alike, load no processor and end at the edge of their zone.
  int gpus = 0;
  // It uses a slower way than the adapters offer, so it cannot refute their line rate.
  bool is_the_limit = false;
};

// `line_rate` is a host's, and decides the number of connections.
std::unique_ptr<Gauge> make_tcp_gauge(fleet::Fleet& fleet, std::vector<Rail> rails,
                                      std::optional<Bandwidth> line_rate);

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
