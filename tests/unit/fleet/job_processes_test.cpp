#include "fleet/agent/job_processes.h"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>

#include "os/process.h"
#include "os/random_token.h"

namespace shakedown::agent {
namespace {

// It does as each line of its input says, and answers once it has.
struct MarkedShell {
  explicit MarkedShell(std::string its_mark) : mark(std::move(its_mark)) {}

  void obey(const std::string& line) const {
    os::write_all(process.input.get(), line + "\n");
    std::string answer;
    os::read_some(process.output.get(), answer);
  }

  std::string mark;
  os::Process process{{{"sh"}, {{job_mark_variables.front(), mark}}}};
};

TEST(JobProcessFinder, SeesEachChangeAtOnceHoweverLongTheHostWasQuiet) {
  for (int quiet_looks = 1; quiet_looks < 10; ++quiet_looks) {
    const MarkedShell first{os::random_token(12)};
    JobProcessFinder finder{first.mark};
    const auto after_quiet = [&](const auto& change) {
      for (int look = 0; look < quiet_looks; ++look) finder.find();
      change();
      return finder.find();
    };
    first.obey("echo");
    const auto replaced = after_quiet([&] { first.obey("exec bash -c 'echo; read'"); });
    EXPECT_EQ(replaced.at(0).name, "bash");
    const auto stopped = after_quiet([&] {
      first.process.signal(SIGSTOP);
      ::waitpid(first.process.id(), nullptr, WUNTRACED);
    });
    EXPECT_EQ(stopped.at(0).state, 'T');
    std::optional<MarkedShell> second;
    EXPECT_EQ(after_quiet([&] { second.emplace(first.mark).obey("echo"); }).size(), 2U);
    EXPECT_EQ(after_quiet([&] { second.reset(); }).size(), 1U);
  }
}

}  // namespace
}  // namespace shakedown::agent
