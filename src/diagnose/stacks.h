#pragma once

#include "diagnose/scene.h"

// Python stacks: how they are written, and what they tell.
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

}  // namespace shakedown::diagnose
