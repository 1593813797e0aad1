#include "fleet/launcher.h"

#include "support/support.h"

namespace shakedown::fleet {

TEST(Launcher, QuotesForSshsRemoteShell) {
  EXPECT_THAT(
      make_launcher({"ssh"}, {"-F", "config"}).command_on("n1", {"echo", "a b"}),
      testing::ElementsAre("ssh", "-F", "config", "-T", "-o", "BatchMode=yes", "n1", "echo 'a b'"));
}

TEST(Launcher, PutsArgumentsBeforeAPrefixsDashes) {
  const Launcher kubectl = make_launcher({"kubectl", "exec", "-i", "{host}", "--"}, {"-n", "ml"});
  EXPECT_THAT(
      kubectl.command_on("pod", {"echo", "a b"}),
      testing::ElementsAre("kubectl", "exec", "-i", "pod", "-n", "ml", "--", "echo", "a b"));
}

}  // namespace shakedown::fleet
