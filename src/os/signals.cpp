#include "os/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

namespace shakedown::os {
namespace {

std::string interrupt_text;

void say_and_die(int signal) {
  [[maybe_unused]] const ssize_t written =
      ::write(STDERR_FILENO, interrupt_text.data(), interrupt_text.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

InterruptNotice::InterruptNotice(const std::string& text) {
  ::sigaction(SIGINT, nullptr, &earlier_);
  // A command that was started in the background goes on ignoring it.
  if (earlier_.sa_handler != SIG_DFL) return;
  interrupt_text = "\n" + text + "\n";
  std::signal(SIGINT, say_and_die);
}

InterruptNotice::~InterruptNotice() { ::sigaction(SIGINT, &earlier_, nullptr); }

SignalQueue::SignalQueue(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
  queue_ = Descriptor{::signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC)};
  if (!queue_) throw system_error("watch for signals", "raise the limit on open files (ulimit -n)");
}

std::vector<int> SignalQueue::take() {
  std::vector<int> signals;
  for (signalfd_siginfo info{}; ::read(fd(), &info, sizeof info) == sizeof info;) {
    signals.push_back(static_cast<int>(info.ssi_signo));
  }
  return signals;
}

void reset_signals() {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace shakedown::os
