#include "fleet/worker.h"

#include <fmt/format.h>

#include <map>

#include "collective/spec.h"
#include "collective/worker_protocol.h"
#include "core/json.h"
#include "core/text.h"
#include "fleet/mpi.h"

namespace shakedown::fleet {
namespace {

// Starting the driver takes seconds for each GPU where nothing keeps it loaded.
constexpr Seconds nccl_probe_limit{60};
// Whoever watches all ranks can say which one is at fault, so it gets to notice first.
constexpr Seconds watcher_head_start{10};

os::ProcessSpec nccl_worker_on(const Fleet& fleet, const Placement& placement,
                               const std::string& host, const std::vector<std::string>& arguments) {
  os::ProcessSpec spec{.argv = {fleet.facts(host).executable, "nccl-worker", "--"},
                       .env = placement.env};
  spec.argv.insert(spec.argv.end(), arguments.begin(), arguments.end());
  spec.env[collective::host_variable] = host;
  return spec;
}

// Rank 0 goes first and prints NCCL's id, with which the others are started.
class NcclGang final : public Gang {
 public:
  NcclGang(Fleet& fleet, Placement placement, std::vector<std::string> arguments, Seconds patience)
      : Gang(fleet),
        placement_(std::move(placement)),
        ranks_(rank_map_of(placement_.hosts)),
        arguments_(std::move(arguments)),
        wait_limit_(patience + watcher_head_start),
        first_(start_rank(ranks_.at(0), "")) {}

 private:
  bool passes_on(Event& event) override {
    const auto* line = std::get_if<OutputLine>(&event.what);
    if (line == nullptr || line->process != first_ ||
        !line->text.starts_with(collective::nccl_id_prefix)) {
      return true;
    }
    const std::string id = line->text.substr(collective::nccl_id_prefix.size());
    for (std::size_t rank = 1; rank < ranks_.size(); ++rank) start_rank(ranks_[rank], id);
    return false;
  }

  ProcessId start_rank(const Rank& rank, const std::string& id) {
    os::ProcessSpec spec = nccl_worker_on(fleet(), placement_, rank.host, arguments_);
    spec.env[collective::nccl_rank_variable] = to_text(collective::NcclRank{
        .rank = rank.rank,
        .ranks = static_cast<int>(ranks_.size()),
        .local_rank = rank.local_rank,
        .local_ranks = placement_.hosts.at(static_cast<std::size_t>(rank.node_rank)).slots,
        .wait_limit_s = wait_limit_.count(),
        .id = id});
    return start(rank.host, spec, fmt::format("rank {}", rank.rank));
  }

  Placement placement_;
  RankMap ranks_;
  std::vector<std::string> arguments_;
  Seconds wait_limit_;
  ProcessId first_;
};

// By host: the probe's own line, which holds its facts or its error.
std::map<std::string, std::string> probe_for_nccl(Fleet& fleet, const Placement& placement) {
  Gang probes{fleet};
  for (const Host& host : placement.hosts) {
    probes.start(host.name, nccl_worker_on(fleet, placement, host.name, {"probe"}), "the probe");
  }
  std::map<std::string, std::string> answers;
  const auto take = [&](const std::string& host, const OutputLine& line) {
    if (line.text.starts_with(R"({"gpus":)") ||
        line.text.starts_with(collective::worker_error_prefix)) {
      answers[host] = line.text;
    }
  };
  probes.listen(os::Deadline{nccl_probe_limit}, {.on_line = take});
  return answers;
}

}  // namespace

std::unique_ptr<Gang> start_worker(Fleet& fleet, const Placement& placement, Backend backend,
                                   const std::vector<std::string>& arguments, Seconds patience) {
  if (backend != Backend::nccl) return start_mpi_worker(fleet, placement, arguments);
  return std::make_unique<NcclGang>(fleet, placement, arguments, patience);
}

std::optional<std::string> why_no_nccl(Fleet& fleet, const Placement& placement) {
  const std::map<std::string, std::string> answers = probe_for_nccl(fleet, placement);
  for (const Host& host : placement.hosts) {
    const auto answer = answers.find(host.name);
    if (answer == answers.end()) return host.name + " did not say whether it has NCCL";
    if (const auto error = collective::parse_worker_error(answer->second)) return error->cause;
    const int gpus = parse_json_text(answer->second).at("gpus");
    if (gpus < host.slots) return host.name + ": " + collective::too_few_gpus(gpus, host.slots);
  }
  return std::nullopt;
}

}  // namespace shakedown::fleet
