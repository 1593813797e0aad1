// What hosts can do together.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/json.h"
#include "core/text.h"
#include "fleet/gang.h"
#include "fleet/mpi.h"
#include "stages/collectives/measure.h"
#include "stages/net/slow_hosts/measure.h"
#include "stages/preflight/health/checks.h"

namespace shakedown::preflight {
namespace {

// A client that comes before its server listens is refused.
constexpr Seconds pingpong_server_start_limit{10};

using ExamineePair = std::pair<Examinee*, Examinee*>;

class PingpongRing {
 public:
  PingpongRing(fleet::Fleet& fleet, std::string provider, const PreflightOptions& options)
      : fleet_(fleet), provider_(std::move(provider)), options_(options) {}

  void run(const Examinees& ring) {
    std::vector<ExamineePair> pairs;
    for (std::size_t i = 1; i < ring.size(); ++i) pairs.emplace_back(ring[i - 1], ring[i]);
    if (ring.size() > 2) pairs.emplace_back(ring.back(), ring.front());
    run_pairs(pairs);
    // A host between two broken ones gets another chance.
    const auto sound =
        std::ranges::find_if(ring, [&](auto* host) { return worked_.contains(host); });
    if (sound == ring.end()) return;
    pairs.clear();
    for (std::size_t i = 0; i < ring.size(); ++i) {
      const bool met_a_sound_host = worked_.contains(ring[(i + 1) % ring.size()]) ||
                                    worked_.contains(ring[(i + ring.size() - 1) % ring.size()]);
      if (!worked_.contains(ring[i]) && !met_a_sound_host) pairs.emplace_back(ring[i], *sound);
    }
    run_pairs(pairs);
  }

 private:
  struct Attempt {
    ExamineePair pair;
    os::ProcessSpec client;
  };

  os::ProcessSpec command(const std::vector<std::string>& ending) const {
    os::ProcessSpec spec{{host_tool::fi_pingpong, "-p", provider_, "-e",
                          provider_ == "efa" ? "rdm" : "msg", "-S", "64", "-I", "10"},
                         options_.env,
                         ""};
    spec.argv.insert(spec.argv.end(), ending.begin(), ending.end());
    // A wrong FI_PROVIDER has a check of its own.
    spec.env["FI_PROVIDER"] = provider_;
    return spec;
  }

  void run_pairs(const std::vector<ExamineePair>& pairs) {
    fleet::Gang servers{fleet_};
    std::vector<Attempt> attempts;
    for (const auto& [client, server] : pairs) {
      const std::string& name = server->host.name;
      try {
        const std::string port = to_text(fleet_.call(name, "find_free_port", Json::object()));
        servers.start(name, command({"-B", port}), "fi_pingpong");
        attempts.push_back(
            {{client, server}, command({"-P", port, fleet_.addressed(server->host).reach_at()})});
      } catch (const Error& error) {
        server->notes.not_run["pingpong"] = error.what();
      }
    }
    const os::Deadline servers_listen_by{std::min(options_.timeout, pingpong_server_start_limit)};
    while (!attempts.empty()) attempts = run_clients(attempts, !servers_listen_by.passed());
    servers.stop(Seconds{0.2});
  }

  // Returns those to try again.
  std::vector<Attempt> run_clients(const std::vector<Attempt>& attempts, bool may_retry) {
    std::vector<ToolCall> calls;
    calls.reserve(attempts.size());
    for (const Attempt& attempt : attempts) {
      calls.push_back(start_tool(fleet_, attempt.pair.first->host.name, host_tool::fi_pingpong,
                                 host_tool::fi_pingpong, attempt.client, options_.timeout));
    }
    std::vector<Attempt> refused;
    for (std::size_t i = 0; i < attempts.size(); ++i) {
      ToolOutput output = finish_tool(fleet_, calls[i]);
      if (may_retry && output.exit_code != 0 && contains(output.text, "refused")) {
        refused.push_back(attempts[i]);
        continue;
      }
      const auto [client, server] = attempts[i].pair;
      // A name that only the launcher knows says nothing of the fabric.
      if (contains(output.text, "getaddrinfo")) {
        client->notes.not_run["pingpong"] = server->notes.not_run["pingpong"] =
            server->host.reach_at() + " does not resolve: give its address= in the hosts file";
        continue;
      }
      if (pingpong_transfer_us(output)) worked_.insert({client, server});
      output.provider = provider_;
      output.partner = server->host.name;
      client->tools.push_back(output);
      output.partner = client->host.name;
      server->tools.push_back(output);
    }
    return refused;
  }

  fleet::Fleet& fleet_;
  std::string provider_;
  const PreflightOptions& options_;
  std::set<Examinee*> worked_;
};

void run_pingpongs(fleet::Fleet& fleet, const Examinees& hosts, const PreflightOptions& options) {
  const bool wants_tcp = !options.before_other_stages || requires_check(options, "pingpong");
  // By provider and, as EFA does not cross zones, by zone.
  std::map<std::pair<std::string, std::string>, Examinees> rings;
  for (Examinee* host : hosts) {
    const HostSurvey survey = host->notes.survey.value_or(HostSurvey{});
    if (!survey.has_fi_pingpong) {
      host->notes.not_run["pingpong"] = "fi_pingpong is not on PATH";
    } else if (survey.efa_devices > 0) {
      rings[{"efa", host->host.zone.value_or("")}].push_back(host);
    } else if (wants_tcp) {
      rings[{"tcp", ""}].push_back(host);
    } else {
      host->notes.not_run["pingpong"] = "there is no EFA, and TCP" + is_left_to_the + "net stage";
    }
  }
  for (const auto& [key, ring] : rings) {
    if (ring.size() == 1) ring.front()->notes.not_run["pingpong"] = "it has no neighbour";
    PingpongRing{fleet, key.first, options}.run(ring);
  }
}

std::string describe_failed_pingpong(const ToolOutput& run) {
  const std::string with = run.partner ? " with " + *run.partner : "";
  if (run.hung_after) {
    return fmt::format("hung{} for {}", with, format_duration(*run.hung_after));
  }
  return fmt::format("failed{}: {}", with, in_quotes(trim(split(trim(run.text), '\n').back())));
}

// The first release retested a host below half of its peers, and saved the trials unjudged.
HostSpeed speed_from_trials(const BandwidthTrial& trial, const Host& host) {
  constexpr double slow_share = 0.5;
  constexpr double least_distance_us = 200;
  if (trial.bits_per_s > 0 && trial.bits_per_s >= slow_share * trial.median_bits_per_s) {
    return {host.name, host_speed::sound, trial.bits_per_s, trial.median_bits_per_s};
  }
  if (trial.retests.empty() || trial.controls.empty()) {
    return {.why = "it could not be measured against two sound hosts"};
  }
  const double own = std::ranges::max(trial.retests, {}, &PairTrial::bits_per_s).bits_per_s;
  const double theirs = std::ranges::min(trial.controls, {}, &PairTrial::bits_per_s).bits_per_s;
  HostSpeed speed{host.name, host_speed::sound, own, theirs};
  if (own >= slow_share * theirs) return speed;
  const double own_us = std::ranges::min(trial.retests, {}, &PairTrial::rtt_us).rtt_us;
  const double their_us = std::ranges::min(trial.controls, {}, &PairTrial::rtt_us).rtt_us;
  const bool is_far = !host.zone && own > 0 && own_us > 2 * their_us + least_distance_us;
  speed.state = is_far ? host_speed::far : host_speed::slow;
  for (const PairTrial& retest : trial.retests) speed.partners.push_back(retest.to);
  return speed;
}

CheckResult check_pingpong(const HealthCase& subject) {
  std::vector<std::string> failures;
  std::vector<std::string> unexplained;
  std::optional<std::string> success;
  bool partner_is_sound = false;
  bool has_partner = false;
  for (const ToolOutput* run : subject.host.runs_of(host_tool::fi_pingpong)) {
    if (run->missing) continue;
    has_partner |= run->partner.has_value();
    if (const auto transfer_us = pingpong_transfer_us(*run)) {
      success = format_duration(Seconds{*transfer_us * 1e-6}) + " a transfer" +
                (run->partner ? " with " + *run->partner : "") +
                (run->provider ? " over " + *run->provider : "");
      continue;
    }
    failures.push_back(describe_failed_pingpong(*run));
    if (run->partner && subject.peers.cut_off.contains(*run->partner)) continue;
    partner_is_sound = true;
    unexplained.push_back(failures.back());
  }
  const std::string next_step =
      "let the hosts' firewall or security group pass all traffic between them";
  if (success && unexplained.empty()) return check_passed(*success);
  if (success) return check_warned(*success + ", but " + list_briefly(unexplained, 2), next_step);
  if (failures.empty()) return not_told_by(subject.host, host_tool::fi_pingpong);
  return check_failed("fi_pingpong " + list_briefly(failures, 2) +
                          (has_partner && !partner_is_sound ? "; either end may be at fault" : ""),
                      next_step);
}

void run_trial_collective(fleet::Fleet& fleet, const Examinees& hosts,
                          const PreflightOptions& options) {
  Placement placement{.name = "preflight"};
  for (const Examinee* host : hosts) placement.hosts.emplace_back(host->host).slots = 1;
  if (const auto why = fleet::why_no_mpi(fleet, placement.hosts)) {
    for (Examinee* host : hosts) host->notes.not_run["collective"] = *why;
    return;
  }
  const collective::SweepSpec spec{
      {Operation::all_reduce}, {std::uint64_t{1} << 18}, 3, Seconds{0.2}};
  CollectiveTrial trial{.hosts = static_cast<int>(hosts.size())};
  try {
    // MPI takes long to start on many hosts, however short the checks' timeout is.
    const CollectiveSweep sweep = collectives::measure_collectives(
        fleet, placement, spec, std::max(options.timeout, Seconds{30}));
    trial.failure = sweep.failure;
    for (const CollectiveRow& row : sweep.rows) trial.wrong += row.wrong.value_or(0);
  } catch (const Error& error) {
    trial.failure = error.what();
  }
  for (Examinee* host : hosts) host->notes.collective = trial;
}

CheckResult check_collective(const HealthCase& subject) {
  if (!subject.host.notes.collective) return check_not_made("it was not run");
  const CollectiveTrial& trial = *subject.host.notes.collective;
  const std::string what =
      "an MPI all-reduce over " + counted(static_cast<std::size_t>(trial.hosts), "host");
  if (trial.wrong > 0) {
    return check_failed(what + " gave wrong results; any of them may be at fault",
                        "run preflight on each half of the hosts");
  }
  if (!trial.failure) return check_passed(what + " gave the right result");
  // The fault may be MPI's alone, which the job need not use.
  return (requires_check(subject.options, "collective") ? check_failed : check_warned)(
      what + " failed: " + *trial.failure, "look closer with `shakedown collectives`");
}

void look_for_slow_hosts(fleet::Fleet& fleet, const Examinees& hosts, const PreflightOptions&) {
  net::SlowHostOptions options;
  Hosts searched;
  for (const Examinee* host : hosts) {
    searched.push_back(host->host);
    options.machine_types[host->host.name] = host->notes.survey.value_or(HostSurvey{}).product;
  }
  const SlowHostSearch search = net::find_slow_hosts(fleet, searched, options);
  for (std::size_t i = 0; i < hosts.size(); ++i) hosts[i]->notes.speed = search.hosts[i];
}

CheckResult check_bandwidth(const HealthCase& subject) {
  constexpr double least_passing_share = 0.8;
  const HostNotes& notes = subject.host.notes;
  const HostSpeed speed = notes.bandwidth
                              ? speed_from_trials(*notes.bandwidth, subject.host.output->host)
                              : notes.speed.value_or(HostSpeed{.why = "it was not run"});
  if (speed.state == host_speed::undecided) return check_not_made(speed.why.value_or(""));
  const double own = speed.bits_per_s.value_or(0);
  const double theirs = speed.peers_bits_per_s.value_or(0);
  const std::string found = fmt::format("{} over TCP, where its peers reach {}",
                                        format_bandwidth({own}), format_bandwidth({theirs}));
  if (speed.state == host_speed::sound) return check_passed(found);
  if (speed.state == host_speed::far) {
    return check_warned(found + "; its round trips are longer too, as from another zone",
                        "give each host its zone= in the hosts file");
  }
  if (speed.state == host_speed::behind_uplink) {
    return check_warned(found + "; it is fast with its neighbours, so their uplink is slow",
                        "give each host its zone=, or ask the provider about that uplink");
  }
  return (own < least_passing_share * theirs ? check_failed : check_warned)(
      found + "; confirmed with " + list_briefly(speed.partners, 3),
      "look at its network card and cable, or replace the host");
}

}  // namespace

Checks network_checks() {
  return {{.name = "pingpong", .judge = check_pingpong, .trial = {run_pingpongs}},
          {.name = "collective",
           .judge = check_collective,
           .trial = {run_trial_collective, "collectives"}},
          {.name = "bandwidth", .judge = check_bandwidth, .trial = {look_for_slow_hosts, "net"}}};
}

}  // namespace shakedown::preflight
