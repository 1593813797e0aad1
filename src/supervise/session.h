#pragma once

#include <functional>
#include <memory>

#include "checkpoints/checkpoints.h"
#include "supervise/announcer.h"
#include "supervise/running_job.h"
#include "supervise/spare_pool.h"

namespace shakedown::supervise {

// One supervisor's time with a job. It makes the moves that moves.h decides on.
class Session final : public Control {
 public:
  Session(fleet::Fleet& fleet, const Assignment& assignment, Observer& observer);
  Outcome run();

  double now_s() const override { return journal_.now_s(); }
  int signal_workers(const std::string& host, int signal) override;
  void finish() override { is_interrupted_ = true; }

 private:
  using Replies = std::map<std::string, Json>;

  // session.cpp: the loop.
  const State& state() const { return journal_.state(); }
  // What is seen is written when the disk allows. What is decided waits for that, or throws.
  void await_journal();
  void note(JournalEvent event);
  void decide(JournalEvent event);
  void note_checkpoints();
  void poll_checkpoints();
  // All that goes on beside the job.
  void turn();
  void wait_until(const std::function<bool()>& condition);
  // Or less, if the supervisor must leave.
  void pause_for(Seconds time);
  bool is_closing() const { return checkpoints_ && checkpoints_->guard().closing(); }
  bool is_past_deadline() const { return checkpoints_ && checkpoints_->guard().should_stop(); }
  bool must_leave() const { return is_interrupted_ || is_past_deadline() || is_closing(); }
  void make_move();
  Outcome conclude(std::optional<Error> failure);
  Status status() const;

  // session_job.cpp: the job's starts.
  void open_checkpoints();
  std::optional<checkpoints::ResumePoint> find_resume_point(bool did_not_load);
  // The same, but a checkpoint that has vanished gets time to come back.
  std::optional<checkpoints::ResumePoint> await_resume_point(bool did_not_load);
  void require_no_rival();
  void start(const Move& move);

  // session_watch.cpp: a start that runs.
  JournalEvent watch();
  void warn_of_missing_steps();
  std::optional<JournalEvent> reason_to_stop();
  // Reports slowness, and returns it if a restart could help.
  std::optional<Slowness> watch_for_slowness();
  std::optional<JournalEvent> stop_for_slowness();

  // session_takeover.cpp: a job that outlived its supervisor.
  bool is_finished_already() const;
  void take_over();
  fleet::JobTerms job_terms() const;
  void succeed_predecessor();
  bool finds_job_running();
  void adopt_job();
  void sweep_up_after_predecessor();

  // session_hosts.cpp: the hosts between starts.
  static std::vector<std::string> hosts_with_processes_left(const Replies& replies);
  Hosts hosts_in_service() const;
  // Those hosts' answers that could give one.
  Replies ask_all(const Hosts& hosts, const std::string& task, const Json& arguments,
                  Seconds limit = Seconds{0});
  // Returns why, for each host that stays without one.
  std::map<std::string, std::string> await_agents(const Hosts& hosts);
  Replies end_job_on(const Hosts& hosts, Seconds grace);
  void tear_down();
  void await_fence(const Hosts& hosts);
  std::map<std::string, std::string> hosts_that_stay_lost();
  // Cordons those that do not.
  bool all_hosts_answer();
  void judge();
  void replace(Move move);

  fleet::Fleet& fleet_;
  const Assignment& assignment_;
  Observer& observer_;
  JournalWriter journal_;
  Announcer announcer_{assignment_};
  SparePool spares_{fleet_, assignment_, announcer_};
  std::string scratch_;
  // Nothing for a job without a checkpoint folder.
  std::unique_ptr<checkpoints::Checkpoints> checkpoints_;
  std::unique_ptr<RunningJob> job_;
  // The `stopped` event of a start that an earlier supervisor left, unless that is adopted.
  std::optional<JournalEvent> predecessor_loss_;
  os::Deadline next_look_for_stop_{Seconds{0}};
  bool has_taken_over_ = false;
  bool is_interrupted_ = false;
  std::optional<double> slow_since_s_;
  std::optional<double> weighed_checkpoint_s_;
  bool has_looked_for_progress_ = false;
};

}  // namespace shakedown::supervise
