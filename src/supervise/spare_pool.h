#pragma once

#include <future>
#include <map>
#include <memory>

#include "records/host_output.h"
#include "supervise/announcer.h"
#include "supervise/moves.h"
#include "supervise/providers/provider.h"

namespace shakedown::supervise {

// Keeps the spares tested, and deals with the provider, without ever waiting.
class SparePool {
 public:
  SparePool(fleet::Fleet& fleet, const Assignment& assignment, Announcer& announcer);

  // Returns what the journal should hear of.
  JournalEvents poll(const State& state);
  SpareView view(const State& state) const;

  // The job's own hosts, whom a spare must be like.
  void compare_with(std::vector<HostOutput> peers);
  // Until its next test.
  JournalEvents reject(const std::string& host, const std::string& reason);
  // Waits for what the provider is doing.
  void finish(const State& state);

 private:
  struct Spare {
    Fitness fitness = Fitness::untested;
    std::optional<Fitness> reported;
    bool is_connecting = false;
    std::future<void> first_contact;
    std::future<std::vector<HostOutput>> test;
    std::optional<HostOutput> output;
    os::Deadline next_test{Seconds{0}};
  };

  void look_after(const Host& host, Spare& spare, bool is_needed, JournalEvents& events);
  void judge(const std::string& name, Spare& spare, JournalEvents& events);
  void settle(const std::string& name, Spare& spare, const std::optional<std::string>& fault,
              JournalEvents& events);
  bool has_met(const std::string& name, Spare& spare);
  std::optional<Host> order_for(const Host& lost, bool is_first_order);
  void deal_with_provider(const State& state, JournalEvents& events);
  void reread_spares_file(const State& state, JournalEvents& events);

  fleet::Fleet& fleet_;
  const Assignment& assignment_;
  Announcer& announcer_;
  std::unique_ptr<Provider> provider_;
  std::map<std::string, Spare> spares_;
  std::vector<HostOutput> peers_;
  bool has_new_peers_ = false;
  // By the cordoned host.
  std::map<std::string, std::future<void>> cordons_;
  std::map<std::string, std::future<std::optional<Host>>> orders_;
  // A terminated host's place is free only minutes later, so orders go on until then.
  std::map<std::string, os::Deadline> making_room_;
  // New hosts, and how long each may take to answer.
  std::map<std::string, os::Deadline> booting_;
  os::Deadline next_order_{Seconds{0}};
  os::Deadline next_reading_{Seconds{0}};
};

// A hosts file that may list no host.
Hosts read_spares_file(const std::string& path);

}  // namespace shakedown::supervise
