#include "checkpoints/site.h"

#include <fmt/format.h>

#include "fleet/gang.h"
#include "os/random_token.h"

namespace shakedown::checkpoints {

Site::Site(fleet::Launcher launcher, Hosts hosts)
    : launcher_(std::move(launcher)), hosts_(std::move(hosts)), on_hosts_(true) {}

void Site::move_to(const Hosts& hosts) {
  if (!on_hosts_ || hosts.empty()) return;
  hosts_ = hosts;
  if (std::ranges::count(hosts, host_, &Host::name) == 0) fleet_.reset();
}

fleet::Fleet& Site::fleet() {
  if (fleet_ && !fleet_->is_lost(host_)) return *fleet_;
  constexpr std::size_t most_tried = 3;
  if (fleet_) std::rotate(hosts_.begin(), hosts_.begin() + 1, hosts_.end());
  fleet_.reset();
  scratch_.clear();
  for (std::size_t tried = 1;; ++tried) {
    try {
      host_ = hosts_.at(0).name;
      fleet_ = std::make_unique<fleet::Fleet>(launcher_, Hosts{hosts_[0]});
      return *fleet_;
    } catch (const Error& error) {
      std::rotate(hosts_.begin(), hosts_.begin() + 1, hosts_.end());
      if (!on_hosts_) throw;
      if (cancelled_ || tried >= std::min(most_tried, hosts_.size())) throw Unreachable(error);
    }
  }
}

void Site::abandon(const std::string& cause) {
  fleet_.reset();
  throw could_not_run(cause, "check that the file system answers on " + host_);
}

Json Site::call_once(const std::string& task, const Json& arguments, Seconds limit) {
  if (cancelled_) abandon("it was cancelled");
  fleet::Fleet& agent = fleet();
  try {
    return agent.call(host_, task, arguments, limit);
  } catch (const Error& error) {
    if (agent.is_lost(host_)) throw Unreachable(error);
    constexpr std::string_view here = "host localhost: ";
    const std::string_view cause = error.what();
    if (on_hosts_ || !cause.starts_with(here)) throw;
    throw could_not_run(std::string(cause.substr(here.size())), error.next_step);
  }
}

Json Site::call(const std::string& task, const Json& arguments, Seconds limit) {
  try {
    return call_once(task, arguments, limit);
  } catch (const Unreachable&) {
    // Another host may take over from one that was lost just now.
    if (!fleet_) throw;
    return call_once(task, arguments, limit);
  }
}

Json Site::call_until_done(const std::string& task, const Json& arguments, Seconds limit) {
  for (const os::Deadline deadline{limit}; !deadline.passed();) {
    Json answer = call(task, arguments);
    if (!answer.is_null()) return answer;
  }
  throw could_not_run("reading a checkpoint took more than " + format_duration(limit),
                      "check the file system of the checkpoint folder");
}

os::Finished Site::run(const os::ProcessSpec& spec, Seconds limit) {
  fleet::Gang gang{fleet()};
  gang.start(host_, spec, "");
  os::Finished finished;
  const fleet::Handlers handlers{
      [&](const std::string&, const fleet::OutputLine& line) {
        (line.on_stderr ? finished.errors : finished.output) += line.text + "\n";
      },
      [&](const std::string&, const fleet::ProcessEnd& end) { finished.status = end.status; },
      [](const std::string&, const fleet::HostLost& lost) {
        throw Unreachable(could_not_run(lost.cause, "try again"));
      }};
  for (const os::Deadline deadline{limit}; !deadline.passed() && !cancelled_;) {
    if (gang.listen(os::Deadline{Seconds{0.1}}, handlers)) return finished;
  }
  gang.stop(Seconds{1});
  if (cancelled_) abandon("it was cancelled");
  return finished;
}

const std::string& Site::scratch() {
  fleet();
  if (scratch_.empty()) {
    const std::string name = "shakedown-durable-" + os::random_token(8);
    scratch_ = call("make_scratch", {{"parent", ""}, {"name", name}});
  }
  return scratch_;
}

}  // namespace shakedown::checkpoints
