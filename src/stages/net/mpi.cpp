#include "fleet/mpi.h"

#include <fmt/format.h>

#include "collective/worker_protocol.h"
#include "core/json.h"
#include "core/text.h"
#include "job/complaints.h"
#include "stages/net/run.h"

namespace shakedown::net {
namespace {

// Linux takes 128 KiB in one argument.
constexpr std::size_t most_batch_text_in_a_launch = 100'000;
// For MPI to start, and for its queues to empty.
constexpr Seconds mpi_batch_patience{45};

class MpiProber final : public Prober {
 public:
  MpiProber(fleet::Fleet& fleet, const Hosts& hosts, const ProbeRoute& route)
      : fleet_(fleet), placement_{.name = "net", .hosts = hosts} {
    for (Host& host : placement_.hosts) host.slots = 1;
    if (route.interface) placement_.env["OMPI_MCA_btl_tcp_if_include"] = *route.interface;
  }

  void run(const NetSteps& steps, const Take& take) override {
    for (std::size_t first = 0; first < steps.size();) {
      std::vector<std::string> batches;
      std::size_t size = 0;
      for (std::size_t i = first; i < steps.size(); ++i) {
        std::string batch = to_text(steps[i].batch);
        size += batch.size() + 1;
        if (i > first && size > most_batch_text_in_a_launch) break;
        batches.push_back(std::move(batch));
      }
      const auto gang =
          fleet::start_mpi_worker(fleet_, placement_, {"net", "[" + join(batches, ",") + "]"});
      for (std::size_t i = 0; i < batches.size(); ++i) follow(*gang, steps[first++], take);
    }
  }

  std::optional<std::string> mpi_transport() const override { return transport_; }

 private:
  void follow(fleet::Gang& gang, const NetStep& step, const Take& take) {
    const ProbeSpec& spec = step.batch.spec;
    const Seconds limit = Seconds{std::max(spec.duration_s, spec.longest_s)} + mpi_batch_patience;
    bool is_done = false;
    const auto read = [&](const std::string&, const fleet::OutputLine& line) {
      const Json json = try_json_text(line.text);
      if (!json.is_object() || !json.contains("net_batch")) return complaints_.remember(line.text);
      const auto message = json.get<collective::NetMessage>();
      if (message.transport) transport_ = message.transport;
      is_done = !message.finding;
      if (message.finding) take(step, message.finding->direction, message.finding->outcome);
    };
    const auto note_end = [&](const std::string& host, const fleet::ProcessEnd& end) {
      if (end.status.code == 0 && !gang.finished()) return;
      fail(step,
           fmt::format("{} on {} {}", gang.label(end.process), host, os::describe(end.status)));
    };
    const auto note_loss = [&](const auto&, const fleet::HostLost& lost) {
      fail(step, lost.cause);
    };
    if (!gang.listen(os::Deadline{limit}, {read, note_end, note_loss, [&] { return is_done; }})) {
      fail(step, "no result came within " + format_duration(limit));
    }
  }

  [[noreturn]] void fail(const NetStep& step, const std::string& cause) const {
    std::vector<std::string> senders;
    for (const Direction& direction : step.batch.directions) {
      senders.push_back(placement_.hosts[direction.from].name + " to " +
                        placement_.hosts[direction.to].name);
    }
    throw could_not_run(
        fmt::format("cannot measure {} over MPI from {}: {}{}", title_of(step.batch.spec),
                    list_briefly(senders, 4), cause, complaints_.said_by("MPI")),
        "check the hosts named; the same run over TCP shows whether the fault is MPI's");
  }

  fleet::Fleet& fleet_;
  Placement placement_;
  job::Complaints complaints_;
  std::optional<std::string> transport_;
};

}  // namespace

std::unique_ptr<Prober> make_mpi_prober(fleet::Fleet& fleet, const Hosts& hosts,
                                        const ProbeRoute& route) {
  return std::make_unique<MpiProber>(fleet, hosts, route);
}

}  // namespace shakedown::net
