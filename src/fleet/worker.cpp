#include "fleet/worker.h"

#include <fmt/format.h>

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

os::ProcessSpec nccl_worker_on(const Fleet& fleet, const Environment& env, const std::string& host,
                               const std::vector<std::string>& arguments) {
  os::ProcessSpec spec{.argv = {fleet.facts(host).executable, "nccl-worker", "--"}, .env = env};
  spec.argv.insert(spec.argv.end(), arguments.begin(), arguments.end());
  spec.env[collective::host_variable] = host;
  return spec;
}

}  // namespace

NcclGang::NcclGang(Fleet& fleet, std::vector<NcclTeam> teams, Seconds patience)
    : Gang(fleet), teams_(std::move(teams)), wait_limit_(patience + watcher_head_start) {
  for (std::size_t team = 0; team < teams_.size(); ++team) start_rank({team, 0}, "");
}

bool NcclGang::passes_on(Event& event) {
  const auto* line = std::get_if<OutputLine>(&event.what);
  if (line == nullptr || !line->text.starts_with(collective::nccl_id_prefix)) return true;
  const auto [team, first] = place_of(line->process);
  if (first != 0) return true;
  const std::string id = line->text.substr(collective::nccl_id_prefix.size());
  for (std::size_t rank = 1; rank < teams_[team].seats.size(); ++rank) start_rank({team, rank}, id);
  return false;
}

void NcclGang::start_rank(const Place& place, const std::string& id) {
  const NcclTeam& team = teams_[place.team];
  const NcclSeat& seat = team.seats.at(place.rank);
  os::ProcessSpec spec = nccl_worker_on(fleet(), team.env, seat.host, team.arguments);
  spec.env[collective::nccl_rank_variable] =
      to_text(collective::NcclRank{.rank = static_cast<int>(place.rank),
                                   .ranks = static_cast<int>(team.seats.size()),
                                   .local_rank = seat.gpu,
                                   .local_ranks = seat.least_gpus,
                                   .wait_limit_s = wait_limit_.count(),
                                   .id = id});
  places_[start(seat.host, spec, fmt::format("rank {}", place.rank))] = place;
}

std::unique_ptr<Gang> start_worker(Fleet& fleet, const Placement& placement, Backend backend,
                                   const std::vector<std::string>& arguments, Seconds patience) {
  if (backend != Backend::nccl) return start_mpi_worker(fleet, placement, arguments);
  NcclTeam team{.arguments = arguments, .env = placement.env};
  for (const Host& host : placement.hosts) {
    for (int gpu = 0; gpu < host.slots; ++gpu) team.seats.push_back({host.name, gpu, host.slots});
  }
  return std::make_unique<NcclGang>(fleet, std::vector{team}, patience);
}

std::map<std::string, NcclProbe> probe_for_nccl(Fleet& fleet, const Placement& placement) {
  Gang probes{fleet};
  std::map<std::string, NcclProbe> answers;
  for (const Host& host : placement.hosts) {
    answers[host.name].failure = host.name + " did not say whether it has NCCL";
    probes.start(host.name, nccl_worker_on(fleet, placement.env, host.name, {"probe"}),
                 "the probe");
  }
  const auto take = [&](const std::string& host, const OutputLine& line) {
    if (const auto error = collective::parse_worker_error(line.text)) {
      answers[host] = {.failure = error->cause};
    } else if (line.text.starts_with(R"({"gpus":)")) {
      answers[host] = {.gpus = parse_json_text(line.text).at("gpus")};
    }
  };
  probes.listen(os::Deadline{nccl_probe_limit}, {.on_line = take});
  return answers;
}

std::optional<std::string> why_no_nccl(Fleet& fleet, const Placement& placement) {
  const std::map<std::string, NcclProbe> answers = probe_for_nccl(fleet, placement);
  for (const Host& host : placement.hosts) {
    const auto& [gpus, failure] = answers.at(host.name);
    if (failure) return failure;
    if (gpus < host.slots) return host.name + ": " + collective::too_few_gpus(gpus, host.slots);
  }
  return std::nullopt;
}

}  // namespace shakedown::fleet
