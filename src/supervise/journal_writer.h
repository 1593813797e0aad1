#pragma once

#include "fleet/launcher.h"
#include "os/clock.h"
#include "supervise/spool.h"
#include "supervise/status.h"

namespace shakedown::supervise {

inline const std::string journal_name = "journal.jsonl";
inline const std::string status_name = "status.json";
inline const std::string stop_request_name = "stop-requested";
inline const std::string launcher_note_name = "launcher.json";

// Another supervisor is at work in the folder.
struct FolderIsTaken : Error {
  explicit FolderIsTaken(const os::Path& folder);
};

// The journal of the one supervisor that a folder may have, and the state that follows from it.
class JournalWriter {
 public:
  // Throws if another supervisor is at work there, or the journal cannot be read.
  explicit JournalWriter(const os::Path& folder);

  const JournalEvents& events() const { return events_; }
  const State& state() const { return state_; }
  double now_s() const { return clock_origin_s_ + os::steady_now().count(); }

  // Stamps the event and takes it into the state. It is on the disk once flush() has no error.
  const JournalEvent& add(JournalEvent event);
  std::optional<Error> flush();

 private:
  os::Descriptor lock_;
  Spool file_;
  JournalEvents events_;
  State state_;
  double clock_origin_s_ = 0;
};

// Private to its owner, unless it holds other things too.
void make_supervisor_folder(const os::Path& folder);

// What the last supervisor there wrote to status.json. The defaults if there is none.
Status read_status(const os::Path& folder);

// For `supervise stop`, which ends a job whether or not its supervisor lives.
bool is_asked_to_stop(const os::Path& out);
// The launcher is noted only while a job may be running, and only its owner may read it.
void note_launcher(const os::Path& out, const fleet::Launcher& launcher);
void forget_launcher(const os::Path& out);

}  // namespace shakedown::supervise
