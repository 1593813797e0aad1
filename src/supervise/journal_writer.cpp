#include "supervise/journal_writer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "core/json.h"
#include "core/secrets.h"
#include "core/text.h"
#include "os/files.h"
#include "os/own_addresses.h"
#include "records/read_record.h"
#include "supervise/journal.h"

namespace shakedown::supervise {
namespace {

constexpr std::size_t journal_reserve_bytes = 65536;
// A supervisor that was just killed holds its lock for a moment more.
constexpr Seconds lock_patience{1};
// Several times the interval at which status.json is written.
constexpr Seconds status_lifetime{10};
// The request is a file, since the supervisor may be on another machine. It lasts no longer than
// the wish: one that is not renewed is void.
constexpr Seconds stop_request_lifetime{30};

std::string supervisor_in(const os::Path& folder) {
  const Status status = read_status(folder);
  if (!status.pid) return "";
  return fmt::format(" (process {} on {})", *status.pid, status.supervisor_host.value_or(""));
}

// Some shared file systems have no locks, or keep each host's to itself.
void require_no_supervisor_elsewhere(const os::Path& folder, bool is_locked) {
  const Status status = read_status(folder);
  if (status.state == RunState::ended ||
      (is_locked && status.supervisor_host == os::own_hostname()))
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

bool has_journal(const os::Path& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder / journal_name, ignored);
}

JournalEvents read_journal(const os::Path& folder) {
  const std::string path = (folder / journal_name).string();
  const std::optional<std::string> text = os::read_file(path);
  if (!text) throw bad_input({path}, "cannot be read", "give the --out folder of a supervised job");
  std::vector<std::string_view> lines = split(*text, '\n');
  lines.pop_back();
  JournalEvents events;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (trim(lines[i]).empty()) continue;
    const Location where{path, i + 1};
    JournalEvent event;
    bool is_event = false;
    try {
      const Json json = parse_json_text(lines[i]);
      json.get_to(event);
      is_event = !json.at("event").get<std::string>().empty() && event.details.is_object();
    } catch (const Json::exception&) {
      is_event = false;
    }
    if (!is_event || (events.empty() && event.event != EventKind::began)) {
      throw bad_input(where, "this is no event of a supervisor's journal",
                      "mend or remove the line, or use a new --out; checkpoints are not affected");
    }
    if (event.format > journal_format) {
      throw bad_input(where,
                      fmt::format("the journal was written by shakedown {}, in a newer format",
                                  event.version.value_or("of a later release")),
                      "use that release or a later one");
    }
    events.push_back(std::move(event));
  }
  return events;
}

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

Status read_status(const os::Path& folder) {
  return read_record<Status>(folder / status_name).value_or(Status{});
}

bool is_asked_to_stop(const os::Path& out) {
  std::error_code missing;
  const auto asked_at = std::filesystem::last_write_time(out / stop_request_name, missing);
  return !missing && std::chrono::file_clock::now() - asked_at < stop_request_lifetime;
}

void note_launcher(const os::Path& out, const fleet::Launcher& launcher) {
  forget_launcher(out);
  // Without the note, `supervise stop` asks for --launcher.
  const std::string words = shell_line(launcher.command_on("", {}));
  if (own_secrets::clean(words) != words) return;
  const os::Path path = out / launcher_note_name;
  const os::Descriptor file{::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  os::write_all(file.get(), to_text(launcher) + "\n");
}

void forget_launcher(const os::Path& out) {
  std::error_code ignored;
  std::filesystem::remove(out / launcher_note_name, ignored);
}

}  // namespace shakedown::supervise
