#include "supervise/journal_writer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "checkpoints/host/tools.h"
#include "os/private_folder.h"
#include "supervise/journal.h"

namespace shakedown::supervise {
namespace {

constexpr std::size_t journal_reserve_bytes = 65536;
// A supervisor that was just killed holds its lock for a moment more.
constexpr Seconds lock_patience{1};
// Several times the interval at which status.json is written.
constexpr Seconds status_lifetime{10};

std::string supervisor_in(const os::Path& folder) {
  const Status status = read_status(folder);
  if (!status.pid) return "";
  return fmt::format(" (process {} on {})", *status.pid, status.supervisor_host.value_or(""));
}

// Some shared file systems have no locks, or keep each host's to itself.
void require_no_supervisor_elsewhere(const os::Path& folder, bool is_locked) {
  const Status status = read_status(folder);
  if (status.state == RunState::ended ||
      (is_locked && status.supervisor_host == name_of_own_host()))
    return;
  const Seconds age{os::wall_clock_s() - status.at_s};
  const os::Deadline deadline{std::min(status_lifetime, status_lifetime - age)};
  while (!deadline.passed()) {
    std::this_thread::sleep_for(std::chrono::milliseconds{200});
    if (read_status(folder).at_s != status.at_s) throw FolderIsTaken(folder);
  }
}

os::Descriptor lock_folder(const os::Path& folder) {
  make_supervisor_folder(folder);
  const os::Path path = folder / journal_name;
  os::Descriptor lock{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
  if (!lock) {
    throw os::system_error("write " + path.string(),
                           "check that the folder is writable and that its disk has room");
  }
  bool is_locked = false;
  for (const os::Deadline deadline{lock_patience};;) {
    is_locked = ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0;
    if (is_locked || errno != EWOULDBLOCK) break;
    if (deadline.passed()) throw FolderIsTaken(folder);
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
  }
  require_no_supervisor_elsewhere(folder, is_locked);
  return lock;
}

// A kill may leave half a line, and a draft of a file that is replaced whole.
void tidy_after_kill(const os::Path& folder) {
  const std::string text = os::read_file(folder / journal_name).value_or("");
  std::error_code ignored;
  if (!text.empty() && !text.ends_with('\n')) {
    std::filesystem::resize_file(folder / journal_name, text.rfind('\n') + 1, ignored);
  }
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.path().filename().string().starts_with(status_name + ".tmp")) {
      std::filesystem::remove(entry.path(), ignored);
    }
  }
}

std::string journal_line(const JournalEvent& event) {
  const Json whole = event;
  Json brief = Json::object();
  for (const auto& [key, value] : whole.items()) {
    if (!value.empty()) brief[key] = value;
  }
  return to_text(brief) + "\n";
}

}  // namespace

FolderIsTaken::FolderIsTaken(const os::Path& folder)
    : Error(
          could_not_run(fmt::format("another supervisor{} is at work in {}", supervisor_in(folder),
                                    folder.string()),
                        "leave the job to it, or end it first; another job needs another --out")) {}

JournalWriter::JournalWriter(const os::Path& folder)
    : lock_(lock_folder(folder)),
      file_(folder / journal_name),
      events_(read_journal(folder)),
      state_(state_after(events_)),
      clock_origin_s_(std::max(os::wall_clock_s(), state_.latest_s) - os::steady_now().count()) {
  tidy_after_kill(folder);
}

const JournalEvent& JournalWriter::add(JournalEvent event) {
  event.at_s = now_s();
  file_.add(journal_line(event));
  take_in(state_, event);
  return events_.emplace_back(std::move(event));
}

std::optional<Error> JournalWriter::flush() {
  if (file_.waiting_bytes() == 0) return std::nullopt;
  std::optional<Error> error = file_.flush(true);
  if (!error) file_.reserve(journal_reserve_bytes);
  return error;
}

void make_supervisor_folder(const os::Path& folder) {
  os::make_private_folder(folder, {journal_name, status_name, "hosts.txt", "output", "scratch",
                                   "slurm-", "supervisor.log"});
}

std::string name_of_own_host() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

Status read_status(const os::Path& folder) {
  return checkpoints::read_record<Status>(folder / status_name).value_or(Status{});
}

}  // namespace shakedown::supervise
