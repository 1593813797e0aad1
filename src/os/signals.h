#pragma once

#include <csignal>
#include <initializer_list>
#include <string>
#include <vector>

#include "os/descriptor.h"

namespace shakedown::os {

// Turns signals into something to poll. Make it before any thread.
class SignalQueue {
 public:
  explicit SignalQueue(std::initializer_list<int> signals);

  int fd() const { return queue_.get(); }
  // Those that came since the last call.
  std::vector<int> take();

 private:
  Descriptor queue_;
};

// While it lives, Ctrl-C prints the text before it ends the process as usual. One at a time.
class InterruptNotice {
 public:
  explicit InterruptNotice(const std::string& text);
  InterruptNotice(const InterruptNotice&) = delete;
  InterruptNotice& operator=(const InterruptNotice&) = delete;
  ~InterruptNotice();

 private:
  struct sigaction earlier_ {};
};

// For a process that is about to become another program: none stays ignored or blocked.
void reset_signals();

}  // namespace shakedown::os
