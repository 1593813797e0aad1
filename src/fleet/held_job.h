#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fleet/connection.h"

namespace shakedown::fleet {

using Connections = std::map<std::string, Connection>;

// The controller's side of a job's terms. It gives them to the agents, joins those into a ring
// (agent/ring.h), mends that, and knows from their reports what a host that is away may be doing.
class HeldJob {
 public:
  explicit HeldJob(Connections& connections) : connections_(connections) {}

  void hold(const JobTerms& terms, Seconds silence_limit, bool adopts);
  void stop_vouching();
  // For a new agent: it holds nothing, and kills what it has inherited.
  void greet(Connection& connection) const;
  // Call often. Returns a sentence for the user, now and then.
  std::optional<std::string> tend();

  bool is_settled() const { return stage_ != Stage::opening && stage_ != Stage::joining; }
  bool runs_on(const std::string& host) const { return job_hosts_.contains(host); }
  // How long to wait for a host that is away, beyond the silence limit, and what its loss then is.
  std::pair<Seconds, LossKind> patience_with(const std::string& host) const;
  // A host of the job is away, and may be printing.
  bool misses_output() const;
  // When a host that we last heard at `heard_at` will have ended its processes by itself.
  Seconds lease_end(const std::string& host, Seconds heard_at) const;

 private:
  enum class Stage { none, opening, joining, whole, broken };

  std::optional<Host> witness() const;
  void give_terms(bool adopts);
  void join_ring();
  void note_break(std::size_t member, const agent::RingReport& report);
  std::optional<std::string> hear_reports();
  bool is_present(const std::string& host) const;
  bool share_a_network() const;

  Connections& connections_;
  JobTerms terms_;
  std::set<std::string> job_hosts_;
  Seconds silence_limit_{0};
  bool is_ending_ = false;
  // In the ring's order: the job's hosts, and perhaps a witness.
  Hosts members_;
  std::string token_;
  Stage stage_ = Stage::none;
  bool was_whole_ = false;
  // When it was last tended.
  bool has_member_present_ = false;
  // Some host may be going on without us: its ring was not seen to break, or it needs none.
  bool may_vouch_ = false;
  // After a break: when each host last had a sign from the ring, at the latest.
  Seconds broke_at_{0};
  std::map<std::string, Seconds> vouched_at_;
  int failures_ = 0;
  os::Deadline next_try_{Seconds{0}};
};

}  // namespace shakedown::fleet
