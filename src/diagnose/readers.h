#pragma once

#include <re2/re2.h>

#include <map>
#include <string_view>

#include "diagnose/scene.h"

// What other tools write of a hang, live or in saved files: Python stacks, PyTorch's flight
// recorder and watchdog, and NCCL's RAS subsystem.
namespace shakedown::diagnose {

// From a list of {name, filename, line}, which py-spy and the flight recorder both write.
Stack stack_of_frames(const Json& frames);
// The main thread's, from `py-spy dump --json`.
bool is_py_spy_dump(const Json& dump);
ProcessView process_in_py_spy_dump(const Json& dump);

// Takes the lines of `py-spy dump` and of Python's faulthandler.
class StackReader {
 public:
  void read(std::string_view line);
  // Each with its main thread's stack.
  std::vector<ProcessView> processes;

 private:
  bool is_in_main_thread_ = false;
};

// The job's own innermost frame, as "load_batch, data.py:88". Empty without a stack.
std::string site_of(const Stack& stack);
// The collective, send or receive that it waits in, as "all-reduce"; empty if it shows none.
std::string collective_in(const Stack& stack);
bool is_in_send_or_receive(const Stack& stack);
bool is_loading_data(const Stack& stack);
// It waits for a thread or a process of its own rank.
bool waits_locally(const Stack& stack);
bool is_in_a_model(const Stack& stack);
// A launcher, or a worker of a data loader.
bool is_no_rank(const Stack& stack);

bool is_pickle(std::string_view bytes);

// Reads a pickle of plain data: numbers, text, lists, tuples and dicts. Nothing in it is executed,
// and one that names a class or a function is refused, by a bad-input Error without a place.
// The "frames" of a flight recorder's older entries, which are most of a dump, are left out.
Json read_pickle(std::string_view bytes);

bool is_recorder_dump(const Json& dump);

// Adds one rank's dump of PyTorch's flight recorder, from its pickle or its JSON. Throws a
// Json::exception if it has another shape.
void add_recorder_dump(const Json& dump, RankView& rank);

// "all-reduce", from "nccl:all_reduce", "ALLREDUCE" or "AllReduce".
std::string operation_name(std::string_view name);

// The rank, or number of ranks, that the pattern captures. Nothing if no job is so large.
std::optional<int> rank_by(std::string_view line, const RE2& pattern);

// Takes a job's logs, for what PyTorch's watchdog says when a collective times out.
class WatchdogReader {
 public:
  // Returns whether the line told of a timeout. `files_rank` is the rank that its file is of.
  bool read(std::string_view line, std::optional<int> files_rank);
  // Those that told of one, and what the logs say of the job's size and hosts.
  Scene scene() const;
  std::optional<std::string> host_of(int rank) const;

 private:
  void note_identity(std::string_view line, std::optional<int> rank);
  GroupPlace& place_of(int rank, const std::string& group);

  std::map<int, RankView> ranks_;
  std::map<int, std::string> hosts_;
  int world_ = 0;
  // Some rank's number in its group is not its number in the job.
  bool has_subgroups_ = false;
};

// The reports of RAS, as `ncclras` prints them.
bool is_ras_json(const Json& report);
RasReport read_ras_json(const Json& report);

// Takes the lines of the text form. A file may hold one report after another.
class RasTextReader {
 public:
  void read(std::string_view line);
  std::vector<RasReport> reports;

 private:
  enum class Part { other, counts, missing, dead };

  void begin_report();
  void read_counts(std::string_view line);
  std::size_t process_at(const std::string& address, int pid);

  Part part_ = Part::other;
  std::string communicator_;
  // The ranks of each group's communicators, and of the job.
  std::map<int, int> sizes_;
  int world_ = 0;
  bool is_whole_job_ = false;
  std::map<std::pair<std::string, int>, std::size_t> places_;
};

// Whether the job has launched anything between two reports. Unknown if they give no counts.
std::optional<bool> has_advanced(const RasReport& before, const RasReport& after);

}  // namespace shakedown::diagnose
