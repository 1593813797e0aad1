#include <algorithm>
#include <set>

#include "core/json.h"
#include "core/text.h"
#include "fleet/gang.h"
#include "stages/preflight/health/readings.h"
#include "stages/preflight/steps.h"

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

}  // namespace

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
      host->notes.not_run["pingpong"] = "there is no EFA, and TCP is left to the net stage";
    }
  }
  for (const auto& [key, ring] : rings) {
    if (ring.size() == 1) ring.front()->notes.not_run["pingpong"] = "it has no neighbour";
    PingpongRing{fleet, key.first, options}.run(ring);
  }
}

}  // namespace shakedown::preflight
