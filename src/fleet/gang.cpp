#include "fleet/gang.h"

#include <utility>

namespace shakedown::fleet {
namespace {

void hand_on(const Event& event, const Handlers& handlers) {
  if (const auto* line = std::get_if<OutputLine>(&event.what)) {
    if (handlers.on_line) handlers.on_line(event.host, *line);
  } else if (const auto* end = std::get_if<ProcessEnd>(&event.what)) {
    if (handlers.on_end) handlers.on_end(event.host, *end);
  } else if (handlers.on_loss) {
    handlers.on_loss(event.host, std::get<HostLost>(event.what));
  }
}

}  // namespace

Gang::~Gang() {
  if (!finished() || !helpers_.empty()) stop(Seconds{1});
}

ProcessId Gang::start(const std::string& host, const os::ProcessSpec& spec, std::string label) {
  const ProcessId process = fleet_.start(host, spec);
  labels_[process] = std::move(label);
  running_[process] = host;
  return process;
}

void Gang::start_helper(const std::string& host, const os::ProcessSpec& spec, std::string label) {
  helpers_.push_back(fleet_.start(host, spec));
  labels_[helpers_.back()] = std::move(label);
}

bool Gang::listen(const os::Deadline& deadline, const Handlers& handlers) {
  while (!(handlers.is_done ? handlers.is_done() : finished())) {
    std::optional<Event> event = fleet_.next_event(deadline);
    if (!event) return false;
    if (claim(*event) && passes_on(*event)) hand_on(*event, handlers);
  }
  return true;
}

void Gang::stop(Seconds grace, const Handlers& handlers) {
  std::vector<ProcessId> processes = std::exchange(helpers_, {});
  for (const auto& [process, host] : running_) processes.push_back(process);
  for (const Event& event : fleet_.stop(processes, grace)) {
    if (claim(event)) hand_on(event, handlers);
  }
  running_.clear();
}

bool Gang::claim(const Event& event) {
  if (const auto* line = std::get_if<OutputLine>(&event.what)) {
    return labels_.contains(line->process);
  }
  if (const auto* end = std::get_if<ProcessEnd>(&event.what)) {
    return running_.erase(end->process) > 0;
  }
  return std::erase_if(running_, [&](const auto& entry) { return entry.second == event.host; }) > 0;
}

}  // namespace shakedown::fleet
