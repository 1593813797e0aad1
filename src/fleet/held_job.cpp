#include "fleet/held_job.h"

#include <fmt/format.h>

#include <algorithm>

#include "os/random_token.h"

namespace shakedown::fleet {
namespace {

// For a job that may run twice, so that nothing is gained by haste.
constexpr Seconds patience_without_ring{25};
constexpr Seconds patience_with_ring{60};
constexpr double recent_output_s = 2;
constexpr int failures_worth_a_warning = 2;

}  // namespace

void HeldJob::hold(const JobTerms& terms, Seconds silence_limit, bool adopts) {
  terms_ = terms;
  job_hosts_.clear();
  for (const Host& host : terms.hosts) job_hosts_.insert(host.name);
  silence_limit_ = silence_limit;
  is_ending_ = may_vouch_ = false;
  failures_ = 0;
  broke_at_ = Seconds{0};
  vouched_at_.clear();
  give_terms(adopts);
  for (auto& [host, connection] : connections_) {
    const bool is_witness = !members_.empty() && members_.back().name == host;
    if (!runs_on(host) && !is_witness) greet(connection);
  }
}

void HeldJob::stop_vouching() {
  if (terms_.hosts.empty() || std::exchange(is_ending_, true)) return;
  give_terms(false);
}

void HeldJob::greet(Connection& connection) const {
  const Seconds limit = std::max(terms_.unattended_limit, agent::default_unattended_limit);
  connection.send(
      {{"op", "hold"}, {"terms", agent::HoldTerms{.unattended_limit_s = limit.count()}}});
}

bool HeldJob::is_present(const std::string& host) const {
  const auto entry = connections_.find(host);
  return entry != connections_.end() && entry->second.is_ready() && !entry->second.is_away();
}

// One that the job's hosts cannot reach must not cost them their ring.
std::optional<Host> HeldJob::witness() const {
  if (failures_ % 2 == 1 && terms_.hosts.size() > 1) return std::nullopt;
  Hosts present = terms_.witnesses;
  std::erase_if(present, [&](const Host& host) { return !is_present(host.name); });
  if (present.empty()) return std::nullopt;
  return present[static_cast<std::size_t>(failures_) % present.size()];
}

bool HeldJob::share_a_network() const {
  const auto network_of = [&](const Host& host) {
    const auto& greeting = connections_.at(host.name).greeting();
    return greeting ? greeting->network : "";
  };
  return std::ranges::all_of(members_, [&](const Host& host) {
    return !network_of(host).empty() && network_of(host) == network_of(members_[0]);
  });
}

void HeldJob::give_terms(bool adopts) {
  if (!is_ending_) {
    const Hosts before = std::exchange(members_, terms_.hosts);
    if (const std::optional<Host> host = witness()) members_.push_back(*host);
    if (!before.empty() && std::ranges::count(members_, before.back()) == 0) {
      greet(connections_.at(before.back().name));
    }
    was_whole_ = false;
  }
  const bool is_alone = members_.size() == 1 && !is_ending_;
  const bool has_ring = members_.size() > 1 && !is_ending_;
  may_vouch_ = may_vouch_ || is_alone;
  stage_ = has_ring ? Stage::opening : Stage::none;
  token_ = os::random_token(16);
  agent::HoldTerms terms{.job = terms_.name,
                         .unattended_limit_s = terms_.unattended_limit.count(),
                         .silence_limit_s = silence_limit_.count(),
                         .is_fenced = terms_.is_exclusive && !is_alone,
                         .is_strict = terms_.is_exclusive,
                         .token = token_,
                         .has_ring = has_ring,
                         .ring_is_on_loopback = share_a_network()};
  for (std::size_t i = 0; i < members_.size(); ++i) {
    terms.adopts = adopts && i < terms_.hosts.size();
    connections_.at(members_[i].name).send({{"op", "hold"}, {"terms", terms}});
  }
}

void HeldJob::join_ring() {
  const bool is_loopback = share_a_network();
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const Host& next = members_[(i + 1) % members_.size()];
    connections_.at(members_[i].name)
        .send({{"op", "join"},
               {"address", is_loopback ? "127.0.0.1" : next.reach_at()},
               {"port", connections_.at(next.name).ring().port}});
  }
  stage_ = Stage::joining;
  may_vouch_ = true;
  vouched_at_.clear();
}

void HeldJob::note_break(std::size_t member, const agent::RingReport& report) {
  const Seconds heard_at = connections_.at(members_[member].name).heard_at();
  const auto note = [&](std::size_t neighbour, double silent_s) {
    const Seconds at = heard_at - Seconds{silent_s};
    Seconds& known =
        vouched_at_.try_emplace(members_[neighbour % members_.size()].name, at).first->second;
    known = std::min(known, at);
  };
  note(member + members_.size() - 1, report.previous_silent_s);
  note(member + 1, report.next_silent_s);
}

std::optional<std::string> HeldJob::hear_reports() {
  std::size_t with_port = 0;
  std::size_t whole = 0;
  std::optional<std::string> fault;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const agent::RingReport& report = connections_.at(members_[i].name).ring();
    if (report.token != token_) continue;
    with_port += report.port ? 1 : 0;
    whole += report.is_whole ? 1 : 0;
    // Any host of the job that has new terms has left the earlier ring.
    const bool has_left = (stage_ == Stage::opening || is_ending_) &&
                          (i < terms_.hosts.size() || (is_ending_ && was_whole_));
    if ((has_left || report.fault) && std::exchange(may_vouch_, false)) {
      broke_at_ = os::steady_now();
    }
    if (!report.fault) continue;
    if (stage_ != Stage::opening && was_whole_) note_break(i, report);
    if (!fault) fault = fmt::format("{}: {}", members_[i].name, *report.fault);
  }
  if (fault && stage_ != Stage::broken && !is_ending_) {
    failures_ += was_whole_ ? 0 : 1;
    stage_ = Stage::broken;
    next_try_ = os::Deadline{Seconds{std::min(0.25 * failures_ * failures_, 60.0)}};
    if (!was_whole_ && failures_ == failures_worth_a_warning) return fault;
  }
  if (stage_ == Stage::opening && with_port == members_.size()) join_ring();
  if (stage_ == Stage::joining && whole == members_.size()) {
    stage_ = Stage::whole;
    was_whole_ = true;
  }
  return std::nullopt;
}

std::optional<std::string> HeldJob::tend() {
  if (terms_.hosts.empty()) return std::nullopt;
  const std::optional<std::string> fault = hear_reports();
  has_member_present_ =
      std::ranges::any_of(members_, [&](const Host& host) { return is_present(host.name); });
  const bool has_witness = members_.size() > terms_.hosts.size();
  const bool wants_new_ring = stage_ == Stage::broken ||
                              (has_witness && !connections_.at(members_.back().name).is_ready()) ||
                              (!has_witness && is_settled() && witness());
  if (wants_new_ring && !is_ending_ && next_try_.passed() &&
      std::ranges::all_of(terms_.hosts, [&](const Host& host) { return is_present(host.name); })) {
    give_terms(false);
  }
  if (!fault || !terms_.is_exclusive) return std::nullopt;
  return fmt::format(
      "the hosts cannot connect to each other over TCP ({}), so the job is restarted if our "
      "connection to one is lost for {}",
      *fault, format_duration(silence_limit_));
}

std::pair<Seconds, LossKind> HeldJob::patience_with(const std::string& host) const {
  if (!runs_on(host)) return {Seconds{0}, LossKind::unexplained};
  const bool is_seen = was_whole_ && may_vouch_ && has_member_present_;
  if (may_vouch_ && terms_.is_exclusive) {
    return {terms_.unattended_limit, is_seen ? LossKind::ours : LossKind::unexplained};
  }
  if (is_seen) return {patience_with_ring, LossKind::ours};
  if (was_whole_ && !may_vouch_) {
    return {Seconds{0}, stage_ == Stage::broken ? LossKind::cut_off : LossKind::unexplained};
  }
  return {terms_.is_exclusive ? Seconds{0} : patience_without_ring, LossKind::unexplained};
}

bool HeldJob::misses_output() const {
  std::optional<Seconds> longest_absence;
  bool has_reporter = false;
  for (const Host& host : members_) {
    const Connection& connection = connections_.at(host.name);
    if (connection.is_away()) {
      const std::optional absence = os::steady_now() - connection.heard_at();
      if (runs_on(host.name)) longest_absence = std::max(longest_absence, absence);
    } else if (connection.is_ready() && connection.ring().is_whole) {
      has_reporter = true;
      if (connection.ring().unheard_output_s.value_or(recent_output_s) < recent_output_s) {
        return true;
      }
    }
  }
  // The ring's news takes a moment to come round.
  return longest_absence && (!has_reporter || *longest_absence < Seconds{2 * recent_output_s});
}

Seconds HeldJob::lease_end(const std::string& host, Seconds heard_at) const {
  if (!runs_on(host)) return Seconds{0};
  const Seconds longest = heard_at + terms_.unattended_limit;
  if (may_vouch_ || !terms_.is_exclusive) return longest;
  const auto known = vouched_at_.find(host);
  const Seconds vouched_at = known == vouched_at_.end() ? broke_at_ : known->second;
  return std::min(longest, std::max(heard_at, vouched_at) + silence_limit_);
}

}  // namespace shakedown::fleet
