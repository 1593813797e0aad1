#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "records/nccl_log.h"
#include "records/step_log.h"
#include "text/text_source.h"

namespace shakedown::formats {

inline const std::string nccl_log_kind = "nccl-log";

// Is fed any program's lines and keeps what NCCL said in them. Its memory grows with the number
// of processes, not of lines.
class NcclLogReader {
 public:
  explicit NcclLogReader(std::string source);
  NcclLogReader(NcclLogReader&&) noexcept;
  ~NcclLogReader();

  // True if NCCL wrote some of the line. `host`, where the caller knows it, takes the place of
  // the name in the line, which may be a container's.
  bool feed(std::string_view line, std::string_view host = {});
  // Feeds all the lines that are left.
  void feed(TextSource& text);
  // Call it once the text's lines have run out.
  void note_end_of(const TextSource& text);
  // What the lines so far say.
  NcclLog log() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Has NCCL's lines and no training steps.
bool claims_nccl_log(std::string_view head);
// Throws if the text has no line of NCCL's.
NcclLog read_nccl_log(TextSource& text);
// NCCL can fill the whole head of a training log, so that only the rest tells the two apart.
std::variant<NcclLog, StepLog> read_nccl_or_step_log(TextSource& text);

}  // namespace shakedown::formats
