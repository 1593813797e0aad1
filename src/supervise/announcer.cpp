#include "supervise/announcer.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "checkpoints/host/tools.h"
#include "core/calendar.h"
#include "core/host_line.h"
#include "core/text.h"
#include "os/own_addresses.h"
#include "os/progress.h"
#include "supervise/journal_writer.h"

namespace shakedown::supervise {
namespace {

constexpr Seconds status_interval{2};
constexpr Seconds notification_limit{30};

bool is_warning(const JournalEvent& event) {
  if (event.event == EventKind::replaced) return event.details.value("in_zone", Json()) == false;
  if (event.event == EventKind::tested) return event.cause == name_of(HealthState::fail);
  return event.event == EventKind::shrunk || event.event == EventKind::slowed ||
         event.details.value("warning", false);
}

bool is_worth_a_notification(const JournalEvent& event) {
  using enum EventKind;
  if (event.event == stopped) {
    return event.is_failure() || event.stop_cause() == StopCause::supervisor_lost;
  }
  return is_warning(event) || event.event == cordoned || event.event == replaced ||
         event.event == waiting || event.event == ended || event.event == stalled;
}

}  // namespace

void Announcer::announce(const JournalEvent& event, const State& state) {
  const bool is_routine = event.event == EventKind::checkpoint ||
                          event.event == EventKind::tested || event.event == EventKind::began ||
                          event.event == EventKind::torn_down || event.event == EventKind::ended;
  if (is_warning(event)) {
    warn(event.text);
  } else if (!is_routine) {
    os::progress::note(fmt::format("{} {}", format_utc(event.at_s), event.text));
  }
  if (event.event == EventKind::started) {
    std::string text;
    for (const Host& host : state.hosts) text += hosts_file_line(host) + "\n";
    write(assignment_.out / "hosts.txt", text);
  }
  if (assignment_.options.notify && is_worth_a_notification(event)) unsent_.push_back(event);
  if (event.event == EventKind::stepping || event.event == EventKind::waiting ||
      event.event == EventKind::started) {
    next_status_ = os::Deadline{Seconds{0}};
  }
}

void Announcer::warn(const std::string& text) {
  if (std::ranges::count(warnings_, text) == 0) warnings_.push_back(text);
  os::progress::warn(text);
}

void Announcer::warn(const Error& error, const std::string& sequel) {
  warn(fmt::format("{}; {}{}", error.what(), error.next_step, sequel));
}

void Announcer::withdraw(const std::string& beginning) {
  std::erase_if(warnings_, [&](const std::string& text) { return text.starts_with(beginning); });
}

void Announcer::write(const os::Path& path, const std::string& text) {
  try {
    os::write_file_atomically(path, text);
  } catch (const Error& error) {
    warn(error);
  }
}

void Announcer::publish(Status status) {
  next_status_ = os::Deadline{status_interval};
  status.pid = ::getpid();
  status.supervisor_host = os::own_hostname();
  write(assignment_.out / status_name, to_text(status, 2) + "\n");
  if (const auto& file = assignment_.options.prometheus_file) {
    write(*file, prometheus_text(status, assignment_.out.string()));
  }
}

void Announcer::notify(bool all) {
  while (all || !sending_.valid() || checkpoints::has_result(sending_)) {
    const std::optional<os::Finished> sent =
        sending_.valid() ? std::optional(sending_.get()) : std::nullopt;
    if (sent && !sent->succeeded()) {
      warn(fmt::format("the notification command {}: {}",
                       sent->status ? os::describe(*sent->status) : "did not end in time",
                       in_quotes(trim(sent->errors))));
    }
    if (unsent_.empty()) return;
    const JournalEvent event = std::move(unsent_.front());
    unsent_.pop_front();
    const os::ProcessSpec spec{{"/bin/sh", "-c", assignment_.options.notify.value_or("")},
                               {{"SHAKEDOWN_EVENT", name_of(event.event)},
                                {"SHAKEDOWN_TEXT", event.text},
                                {"SHAKEDOWN_HOST", event.host.value_or("")},
                                {"SHAKEDOWN_OUT", assignment_.out.string()}}};
    sending_ = std::async(std::launch::async, [spec, line = to_text(event) + "\n"] {
      try {
        return os::run(spec, notification_limit, line);
      } catch (const Error& error) {
        return os::Finished{os::ExitStatus{.code = 127}, "", error.what()};
      }
    });
  }
}

}  // namespace shakedown::supervise
