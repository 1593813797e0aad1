#pragma once

#include <atomic>
#include <memory>

#include "checkpoints/options.h"
#include "core/json.h"
#include "fleet/fleet.h"

namespace shakedown::checkpoints {

// How long a start, or the last copy, waits for an outage of our own connections to pass.
constexpr Seconds outage_patience{300};

// No host answers, which says nothing of the checkpoints or the store, and may pass.
struct Unreachable : Error {
  explicit Unreachable(const Error& error) : Error(error) {}
};

// Where files are looked at and tools are run: this machine, or else the first host that answers.
// Either way an agent does it, so that a dead file system blocks nobody for ever, and no tool
// outlives a killed supervisor. For one thread, except cancel().
class Site {
 public:
  Site() = default;
  Site(fleet::Launcher launcher, Hosts hosts);

  void move_to(const Hosts& hosts);
  // Until it is taken back, whatever waits throws.
  void cancel(bool cancelled = true) { cancelled_ = cancelled; }
  bool is_cancelled() const { return cancelled_; }

  Json call(const std::string& task, const Json& arguments, Seconds limit = Seconds{120});
  // For a task that answers with null until it is done.
  Json call_until_done(const std::string& task, const Json& arguments, Seconds limit);
  os::Finished run(const os::ProcessSpec& spec, Seconds limit);
  // A folder that goes with the agent.
  const std::string& scratch();

 private:
  fleet::Fleet& fleet();
  Json call_once(const std::string& task, const Json& arguments, Seconds limit);
  [[noreturn]] void abandon(const std::string& cause);

  fleet::Launcher launcher_;
  Hosts hosts_ = {{.name = "localhost"}};
  bool on_hosts_ = false;
  std::atomic<bool> cancelled_ = false;
  std::unique_ptr<fleet::Fleet> fleet_;
  std::string host_;
  std::string scratch_;
};

}  // namespace shakedown::checkpoints
