#include "formats/steps/failure_lines.h"

#include <re2/set.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/text.h"
#include "formats/log_line.h"
#include "formats/steps/step_format.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

struct SignPattern {
  Sign sign;
  const char* pattern;
};

// Healthy logs are full of "error", "timeout" and "signal", so only whole messages count. The
// first that matches decides.
constexpr std::array<SignPattern, 10> sign_patterns = {{
    {Sign::time_limit,
     R"( CANCELLED AT \S+ DUE TO TIME LIMIT|PBS: job killed: walltime|TERM_RUNLIMIT: )"
     R"(|exiting program after [\d.]+ minutes|Time limit reached\. Elapsed time is)"},
    {Sign::collective_error,
     R"(Watchdog caught collective operation timeout|DistBackendError: |DistNetworkError: )"
     R"(|NCCL error in: |NCCL communicator was aborted|NCCL watchdog thread terminated)"
     R"(|nccl(?:System|Internal|Remote|UnhandledCuda)Error: |watchdog got stuck for)"
     R"(|NCCL WARN NET/\w+ ?: Got completion (?:from peer|with error))"
     R"(|RuntimeError: .*gloo.*(?:Connection (?:closed|reset) by peer|Timed out waiting))"
     R"(|An error occurred in MPI_)"},
    {Sign::nan_loss, R"(Error: .*(?:found (?:NaN|Inf) in local|Unexpected result (?:nan|inf)))"
                     R"(|Monitored metric \S+ = \S+ is not finite)"},
    {Sign::crash,
     R"(srun: error: .*tasks? [\d,-]+: (?:Killed|Segmentation fault|Aborted|Bus error)"
     R"(|Illegal instruction|Floating point exception|Out Of Memory|Exited with exit code [1-9]))"
     R"(|srun: error: Node failure|CANCELLED AT \S+ DUE TO )"
     R"(|Detected \d+ oom[-_]kill event|ChildFailedError:|failed \(exitcode: -?[1-9])"
     R"(|(?:Runtime|Accelerator)Error: (?:CUDA|HIP) error|what\(\): +(?:CUDA|HIP) error)"
     R"(|Fatal Python error: |Segmentation fault(?: \(core dumped\)|\s*$)|Caught signal (?:7|11) )"
     R"(|terminate called after throwing|exits with return code = -?[1-9])"
     R"(|noticed that process rank \d+ .*exited on signal|MPI_ABORT was invoked)"
     R"(|detected that one or more processes exited with non-zero|BAD TERMINATION OF ONE OF YOUR)"
     R"(|Child process with PID \d+ terminated with code|ProcessExitedException: )"
     R"(|Preemption detected|TERM_(?:PREEMPT|MEMLIMIT): )"},
    {Sign::cancellation,
     R"( CANCELLED AT |(?:^|[\]:] ?)KeyboardInterrupt\b|Detected KeyboardInterrupt)"
     R"(|Received (?:2|Signals\.SIGINT) death signal)"},
    {Sign::signal,
     R"(exiting program after receiving SIG|Exiting program after receiving SIG)"
     R"(|(?i:\b(?:received|caught|got) (?:signal:? )?(?:SIGTERM|SIGUSR[12])|received signal:? 15\b))"
     R"(|(?i:\b(?:caught|got) signal:? 15\b|\b(?:SIGTERM|signal 15) (?:received|caught)\b))"
     R"(|Bypassing SIGTERM: |SIGTERMException|Handling auto-requeue signal)"
     R"(|Received signal \d+, initiating graceful stop|SIGTERM received, will request)"
     R"(|Received \S+ death signal|SignalException: Process \d+ got signal)"
     R"(|srun: error: .*tasks? [\d,-]+: (?:Terminated|Hangup|User defined signal))"
     R"(|srun: (?:forcing job termination|Force Terminated)|SIGTERM caught at )"
     R"(|StopTraining: Job is preempted|Training stopped: Job is preempted)"},
    // A logger repeats its prefix on each line of a traceback that is only a warning, and a script
    // ends the helpers that it has started.
    {Sign::none,
     R"((?:WARNING|\bW\d{4} ).*Traceback \(most)"
     R"(|(?:Killed|Terminated)  +(?:nvidia-smi|dcgmi|nv-hostengine|tail|sleep|tensorboard|watch) )"},
    {Sign::traceback, R"(Traceback \(most recent call last\)(?::\s*$| \xe2))"},
    {Sign::trouble,
     R"(OutOfMemoryError: |RuntimeError: (?:CUDA|HIP) out of memory|(?:Xla|Jax)RuntimeError: )"
     R"(|(?:^|: (?:line )?\d+: +\d+ |^\s*\d+: |\]:? ?|\dZ ))"
     R"((?:Killed|Terminated|Aborted|Bus error|Illegal instruction|Floating point exception|Hangup))"
     R"((?: ?\(core dumped\)|  |\s*$)|: line \d+: +\d+ Segmentation fault)"
     R"(|command terminated with exit code [1-9]|\bOOMKilled\b|^zsh: killed )"
     R"(|^\[\d+\][-+ ] +(?:\d+ +)?[Kk]illed  |^[\w.-]+: Killed\s*$)"
     R"(|[Oo]ut of memory: Kill(?:ed)? process \d)"},
    {Sign::closing,
     R"(\[after training is done\]|[Ee]xiting (?:the )?program at iteration|'train_runtime':)"
     R"(|Training completed\. Do not forget|INFO - Training completed|`Trainer\.fit` stopped: `)"
     R"(|:::MLLOG .*"key": "run_stop")"},
}};

RE2::Set compiled_signs() {
  RE2::Set signs{RE2::Options(RE2::Latin1), RE2::UNANCHORED};
  for (const SignPattern& entry : sign_patterns) signs.Add(entry.pattern, nullptr);
  signs.Compile();
  return signs;
}

}  // namespace

Sign sign_in(std::string_view text) {
  static const RE2::Set signs = compiled_signs();
  std::vector<int> found;
  if (!signs.Match(text, &found)) return Sign::none;
  return sign_patterns.at(static_cast<std::size_t>(std::ranges::min(found))).sign;
}

bool names_exception(std::string_view text) {
  static const Regex exception(R"(^[\w.]*(?:Error|Exception|Exit)(?::|$))");
  text = split_rank_label(text).text;
  return exception.is_in(text);
}

bool shows_trainers_nan(std::string_view text) {
  if (!contains(text, "{'")) return false;
  const Word loss = value_after(text, "'loss'");
  return is_not_finite(loss) || is_not_finite(value_after(text, "'train_loss'")) ||
         (number_in(loss) == 0 && is_not_finite(value_after(text, "'grad_norm'")));
}

std::optional<Failure> failure_in(const JobLine& line) {
  const auto failure = [&](const char* kind) {
    return Failure{kind, in_quotes(trim(line.text)) + " (" + to_string(line.where()) + ")"};
  };
  switch (sign_in(line.text)) {
    case Sign::collective_error:
      return failure("collective-error");
    case Sign::nan_loss:
      return failure("nan-loss");
    case Sign::crash:
    case Sign::traceback:
    case Sign::trouble:
    case Sign::signal:
      return failure("crash");
    default:
      return std::nullopt;
  }
}

}  // namespace shakedown::formats
