#include "fleet/gang.h"

#include <utility>

namespace shakedown::fleet {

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

std::optional<Event> Gang::next_event(const os::Deadline& deadline) {
  std::optional<Event> event = fleet_.next_event(deadline);
  while (event && !claim(*event)) event = fleet_.next_event(deadline);
  return event;
}

std::vector<Event> Gang::stop(Seconds grace) {
  std::vector<ProcessId> processes = std::exchange(helpers_, {});
  for (const auto& [process, host] : running_) processes.push_back(process);
  std::vector<Event> own;
  for (Event& event : fleet_.stop(processes, grace)) {
    if (claim(event)) own.push_back(std::move(event));
  }
  running_.clear();
  return own;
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
