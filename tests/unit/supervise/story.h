#pragma once

#include <string>
#include <vector>

#include "supervise/blame.h"
#include "supervise/moves.h"

namespace shakedown::supervise {

using HostNames = std::vector<std::string>;

inline Hosts hosts_zoned_by_name(const HostNames& names) {
  Hosts hosts;
  for (const std::string& name : names) hosts.push_back({.name = name, .zone = name.substr(0, 1)});
  return hosts;
}

// Makes the moves as the supervisor would, with spares that are all fit.
struct Story {
  explicit Story(const HostNames& spares) {
    for (const std::string& name : spares) view.fitness[name] = Fitness::fit;
    add({.event = EventKind::began,
         .hosts = hosts_zoned_by_name({"a1", "a2", "a3", "a4"}),
         .spares = hosts_zoned_by_name(spares)});
    carry_on();
  }

  void add(JournalEvent event) {
    event.at_s = now_s;
    take_in(state, event);
  }

  void carry_on() {
    for (int moves = 0; moves < 20 && !state.ended; ++moves) {
      last_move = next_move(state, assignment, view, now_s);
      for (const JournalEvent& event : last_move.events) add(event);
      if (last_move.kind != Move::Kind::start) continue;
      now_s += last_move.delay.count();
      if (last_move.did_not_load && checkpoints.size() > 1) checkpoints.pop_back();
      JournalEvent started{.event = EventKind::started, .hosts = state.hosts};
      if (!checkpoints.empty()) started.checkpoint = checkpoints.back();
      started.details["falls_back"] = last_move.did_not_load;
      return add(started);
    }
  }

  void fail(const Symptoms& symptoms, const Findings& findings = {}) {
    now_s += lifetime_s;
    add({.event = EventKind::stopped, .cause = name_of(StopCause::crash)});
    add({.event = EventKind::torn_down, .details = {{"symptoms", symptoms}}});
    add(assign_blame(state, symptoms, findings));
    carry_on();
  }

  void lose(const std::string& host) { fail({}, {.lost = {{host, "is gone"}}}); }

  void checkpoint_after(double seconds) {
    now_s += seconds;
    add({.event = EventKind::checkpoint, .step = ++step});
    while (const auto event = next_consequence(state)) add(*event);
  }

  std::optional<Ending> ending() const { return state.ended.value_or(JournalEvent{}).ending(); }

  Assignment assignment{.layout = {.gpus_per_host = 1}};
  State state;
  SpareView view;
  Move last_move;
  // Each start resumes from the last.
  std::vector<std::string> checkpoints;
  double lifetime_s = 10;
  double now_s = 0;
  std::int64_t step = 0;
};

}  // namespace shakedown::supervise
