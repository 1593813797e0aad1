#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "collective/spec.h"
#include "collective/worker_protocol.h"
#include "core/json.h"
#include "core/text.h"
#include "fleet/worker.h"
#include "formats/nccl/nccl_log_reader.h"
#include "formats/nccl/transport.h"
#include "job/transport_gate.h"
#include "stages/fabric/gauge.h"
#include "text/regex.h"

namespace shakedown::fabric {
namespace {

// At the expected rate a call lasts this long, so that its latency hardly counts.
constexpr Seconds nccl_call_time{0.005};
constexpr Bandwidth assumed_host_rate{1600e9};
// To start NCCL, and to fill and check the buffers.
constexpr Seconds nccl_start_limit{45};
constexpr Seconds nccl_start_for_each_rank{0.05};
constexpr Seconds nccl_straggler_wait{10};

// What has been heard of one communicator.
struct TeamCourse {
  Load load;
  std::vector<AdapterLog> logs;
  formats::NcclLogReader nccl_log{"NCCL's log"};
  std::size_t greetings = 0;
  std::optional<Reading> reading;
};

struct NcclRound {
  std::vector<TeamCourse> teams;
  std::size_t unfinished = 0;
  std::size_t with_rates = 0;
  std::unique_ptr<fleet::NcclGang> gang;
  os::Deadline deadline{Seconds{0}};

  void finish(TeamCourse& team, Reading reading) {
    if (team.reading) return;
    team.reading = std::move(reading);
    --unfinished;
    if (team.reading->bits_per_s) ++with_rates;
  }
  bool half_have_rates() const { return 2 * with_rates >= teams.size(); }
};

template <typename Row>
Reading reading_of_row(const Row& row, int at_once) {
  const std::string call = "NCCL's all-reduce of " + format_size({row.size_bytes});
  if (row.wrong > std::uint64_t{0}) return {.text = call + " gave wrong sums", .is_wrong = true};
  const double gb_per_s = row.busbw_gb_per_s * at_once;
  return {gb_per_s * 8e9, fmt::format("{}: bus bandwidth {} GB/s", call, format_number(gb_per_s))};
}

void take_rank_line(NcclRound& round, const fleet::OutputLine& line) {
  const auto [place, rank] = round.gang->place_of(line.process);
  TeamCourse& team = round.teams[place];
  if (const auto error = collective::parse_worker_error(line.text)) {
    return round.finish(team, {.text = "NCCL failed on " + error->cause});
  }
  const auto message = collective::parse_sweep_message(line.text);
  if (!message) {
    team.logs[rank].read(line.text);
    team.nccl_log.feed(line.text);
    return;
  }
  if (message->host) ++team.greetings;
  if (message->row) round.finish(team, reading_of_row(*message->row, 1));
  if (message->group) round.finish(team, reading_of_row(*message->group, message->group->groups));
}

void follow_round(NcclRound& round, const std::function<bool()>& is_done) {
  const auto on_end = [&](const std::string& host, const fleet::ProcessEnd& end) {
    if (end.status.code == 0) return;
    round.finish(round.teams[round.gang->place_of(end.process).team],
                 {.text = "NCCL's rank on " + host + " " + os::describe(end.status)});
  };
  const auto on_loss = [&](const std::string& host, const fleet::HostLost& lost) {
    for (TeamCourse& team : round.teams) {
      if (std::ranges::count(team.load.hosts, host, &Host::name) == 0) continue;
      round.finish(team, {.text = lost.cause, .failed_at = {host}});
    }
  };
  const auto on_line = [&](const std::string&, const auto& line) { take_rank_line(round, line); };
  round.gang->listen(round.deadline, {on_line, on_end, on_loss, is_done});
}

class NcclGauge final : public Gauge {
 public:
  NcclGauge(fleet::Fleet& fleet, NcclSetup setup) : fleet_(fleet), setup_(std::move(setup)) {
    gpus = setup_.gpus;
    // Neighbours share an adapter where those are fewer, and would halve each other's rate.
    const int stride = std::max(1, gpus / std::max(1, setup_.adapters));
    for (int gpu = 0; gpu < gpus; gpu += stride) {
      Rail& rail = rails.emplace_back(Rail{.name = fmt::format("GPU {}", gpu), .gpu = gpu});
      for (const Host& host : setup_.hosts) rail.ends[host.name];
    }
  }

  Pending start(const std::vector<Load>& loads, Seconds duration) override {
    const auto round = std::make_shared<NcclRound>();
    std::vector<fleet::NcclTeam> teams;
    double most_ranks = 0;
    for (const Load& load : loads) {
      const std::size_t ranks = teams.emplace_back(team_for(load, duration)).seats.size();
      round->teams.push_back({.load = load, .logs = std::vector<AdapterLog>(ranks)});
      most_ranks = std::max(most_ranks, static_cast<double>(ranks));
    }
    const Seconds limit = nccl_start_limit + most_ranks * nccl_start_for_each_rank + 2 * duration;
    round->unfinished = loads.size();
    round->deadline = os::Deadline{limit};
    round->gang = std::make_unique<fleet::NcclGang>(fleet_, std::move(teams), limit);
    // The ranks are started as their ids come.
    follow_round(*round, [&] {
      return round->half_have_rates() ||
             std::ranges::all_of(round->teams, [](const TeamCourse& team) {
               return team.reading || team.greetings > 0;
             });
    });
    return [this, round] {
      // Once half have their results, one that hangs need not be waited for to the end.
      follow_round(*round, [&] { return round->unfinished == 0 || round->half_have_rates(); });
      const Seconds taken = round->deadline.span() - round->deadline.left();
      round->deadline = os::Deadline{std::min(round->deadline.left(), taken + nccl_straggler_wait)};
      follow_round(*round, [&] { return round->unfinished == 0; });
      // The last rank's log may come after the first rank's result.
      round->gang->stop(Seconds{2}, {.on_line = [&](const std::string&, const auto& line) {
                          take_rank_line(*round, line);
                        }});
      std::vector<Reading> readings;
      for (TeamCourse& team : round->teams) {
        round->finish(team, {.text = "NCCL's all-reduce did not finish within " +
                                     format_duration(taken + round->deadline.span())});
        readings.push_back(with_proof(team));
      }
      return readings;
    };
  }

  std::string command_for(const Load& load) const override {
    const std::vector<int> own = gpus_of(load);
    std::vector<std::string> hosts;
    for (const Host& host : load.hosts)
      hosts.push_back(fmt::format("{}:{}", host.name, own.size()));
    return fmt::format(
        "mpirun -H {0} -x CUDA_VISIBLE_DEVICES={1}{2} -x NCCL_DEBUG=INFO all_reduce_perf -b {3} "
        "-e {3}",
        shell_quote(join(hosts, ",")), fmt::join(own, ","),
        is_split(load) ? fmt::format(" -x NCCL_TESTS_SPLIT='MOD {}'", gpus) : "", size_for(load));
  }

  std::optional<std::string> doubt() const override {
    return unproven_ > proven_ ? std::optional(why_unproven_) : std::nullopt;
  }

 private:
  // Each GPU with its like on the other host, so that NVLink neither helps nor hinders.
  bool is_split(const Load& load) const {
    return load.shape == Load::Shape::pair && !load.rail && gpus > 1;
  }

  std::vector<int> gpus_of(const Load& load) const {
    if (load.rail) return {rails.at(*load.rail).gpu};
    std::vector<int> own = load.gpus;
    for (int gpu = 0; load.gpus.empty() && gpu < gpus; ++gpu) own.push_back(gpu);
    return own;
  }

  std::uint64_t size_for(const Load& load) const {
    const bool is_inside = load.shape == Load::Shape::inside;
    double rate = (is_inside ? setup_.inside_rate : setup_.line_rate)
                      .value_or(assumed_host_rate)
                      .bytes_per_s();
    if (load.shape == Load::Shape::pair) rate /= static_cast<double>(rails.size());
    const auto bytes = static_cast<std::uint64_t>(std::min(rate * nccl_call_time.count(), 1e12));
    return std::clamp(std::bit_ceil(bytes), std::uint64_t{1} << 20, setup_.largest_call.count);
  }

  fleet::NcclTeam team_for(const Load& load, Seconds duration) const {
    collective::SweepSpec spec{.collectives = {Operation::all_reduce},
                               .iterations = 1'000'000,
                               .time_per_size = duration,
                               .backend = Backend::nccl};
    if (is_split(load)) {
      spec.groups = {{"rail", {{.stride = gpus, .size = 2}}, {.size_bytes = size_for(load)}}};
    } else {
      spec.sizes_bytes = {size_for(load)};
    }
    fleet::NcclTeam team{.arguments = {"sweep", to_text(spec)},
                         .env = job::nccl_log_environment({})};
    // NVLink between hosts would carry what the adapters should.
    if (load.shape == Load::Shape::pair) team.env["NCCL_MNNVL_ENABLE"] = "0";
    team.env.insert(setup_.env.begin(), setup_.env.end());
    for (const Host& host : load.hosts) {
      for (const int gpu : gpus_of(load)) team.seats.push_back({host.name, gpu, gpus});
    }
    return team;
  }

  Reading with_proof(TeamCourse& team) {
    Reading reading = team.reading.value_or(Reading{});
    if (!team.load.rail) return reading;
    std::optional<std::string> why;
    for (std::size_t rank = 0; rank < team.logs.size(); ++rank) {
      const std::string& host = team.load.hosts[rank].name;
      const std::string adapter = team.logs[rank].adapters();
      if (adapter.empty()) {
        why = "NCCL's log does not show that it used any adapter";
        continue;
      }
      rails[*team.load.rail].ends[host].adapter = adapter;
      reading.text += fmt::format("; {} used {}", host, adapter);
    }
    for (const NcclProcess& process : team.nccl_log.log().processes) {
      if (!transport::is_tcp(process.transport)) continue;
      is_the_limit = true;
      if (!setup_.has_rdma || formats::declares_tcp(setup_.env)) continue;
      why = "NCCL used TCP, not the hosts' RDMA adapters; see `shakedown preflight`";
    }
    if (reading.bits_per_s) ++(why ? unproven_ : proven_);
    if (reading.bits_per_s && why) why_unproven_ = *why;
    return reading;
  }

  fleet::Fleet& fleet_;
  NcclSetup setup_;
  int proven_ = 0;
  int unproven_ = 0;
  std::string why_unproven_;
};

}  // namespace

void AdapterLog::read(std::string_view line) {
  static const Regex channel(R"(via NET/([^/]+)/(\d{1,4}))");
  static const Regex listed(R"(\[(\d{1,4})\]([\w.+-]+):)");
  static const Regex merged(R"(Made virtual device \[(\d{1,4})\] name=(\S+))");
  int number = 0;
  std::string name;
  if (RE2::PartialMatch(line, channel, &name, &number)) used_.emplace(number, name);
  if (RE2::PartialMatch(line, merged, &number, &name)) names_[number] = name;
  const std::size_t list = line.find(" : Using [");
  if (list == std::string_view::npos || !contains(line, "NET/")) return;
  re2::StringPiece rest{line.substr(list)};
  while (RE2::FindAndConsume(&rest, listed, &number, &name)) names_[number] = name;
}

std::string AdapterLog::adapters() const {
  std::vector<std::string> names;
  for (const auto& [number, network] : used_) {
    const bool is_listed = names_.contains(number) && !contains(network, "Libfabric");
    names.push_back(is_listed ? names_.at(number) : fmt::format("{} device {}", network, number));
  }
  return join(names, "+");
}

std::unique_ptr<Gauge> make_nccl_gauge(fleet::Fleet& fleet, NcclSetup setup) {
  return std::make_unique<NcclGauge>(fleet, std::move(setup));
}

}  // namespace shakedown::fabric
