#pragma once

#include "diagnose/finding.h"
#include "diagnose/survey.h"
#include "supervise/running_job.h"

namespace shakedown::supervise {

// Finds who holds up one start of the job: early, when its steps stop coming, and once more before
// it is killed. What it saw stays in --out, under incidents/START.
class Inquest {
 public:
  Inquest(fleet::Fleet& fleet, RunningJob& job, const JournalWriter& journal, os::Path out)
      : fleet_(fleet), job_(job), journal_(journal), out_(std::move(out)) {}

  // Never waits. Gives a `stalled` event, once for each stall in which a rank is to blame.
  std::optional<JournalEvent> follow();
  // For a job that is taken for hung. The first call begins the look.
  bool has_last_look();
  // A failure's `stopped` event gains what was found since the last step.
  JournalEvent with_findings(JournalEvent stopped);

 private:
  void begin_look();
  void end_look();
  JournalEvent with_evidence(JournalEvent event) const;

  fleet::Fleet& fleet_;
  RunningJob& job_;
  const JournalWriter& journal_;
  os::Path out_;
  std::optional<diagnose::Survey> survey_;
  // Of the present stall.
  double since_s_ = 0;
  double looked_after_s_ = 0;
  diagnose::Scene scene_;
  std::optional<diagnose::Finding> finding_;
  bool is_reported_ = false;
  bool is_last_look_ = false;
};

}  // namespace shakedown::supervise
