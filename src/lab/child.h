#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <string>
#include <vector>

namespace shakedown::lab {

// A copy of this process, which dies with it.
struct ChildSpec {
  // With one, it gets a session of its own, and is called "lab-NAME".
  std::string name;
  // CLONE_NEW* flags. With a new user namespace, the child is root in it.
  int namespaces = 0;
  // An Error that it throws is thrown again in the parent.
  std::function<void()> set_up;
  // Returns the child's exit code.
  std::function<int()> serve;
};

// Returns once `set_up` has finished.
pid_t start_child(const ChildSpec& spec);

// Ends a forked process with the code that `work` returns, never unwinding into its parent's code.
[[noreturn]] void exit_after(const std::function<int()>& work);

// Replaces this process, or exits with 126 or 127 as a shell does.
[[noreturn]] void become(const std::vector<std::string>& command);

// Opens /dev/null for each closed standard stream, so that no other file takes its number.
void fill_closed_streams();

// The signals that are passed on to a command: not those that the caller ignores, as nohup does.
sigset_t signals_to_pass_on();

// What an error advises when the kernel refuses to make or furnish a namespace.
std::string namespace_advice();

}  // namespace shakedown::lab
