#include "supervise/options.h"

#include "core/json.h"
#include "support/support.h"

namespace shakedown::test {
namespace {

supervise::Options supervise_table(std::string_view text) {
  const TomlDocument document = parse_toml("/recipes/r.toml", text);
  return supervise::read_supervise_table(OptionValue(document));
}

TEST(SuperviseOptions, TakeAFlagOverTheRecipeAndKeepTheRest) {
  supervise::Options options = supervise_table(
      "retries = 1\nsizes = [16, 8]\nno_spare = 'wait, other_zone'\n"
      "[checkpoints]\nfolder = 'ckpt/'\ndurable = 's3://b/r'\nstall = '1min'\n");
  read_flags(all_settings(options), {.typed = {{"--retries", {"7"}},
                                               {"--checkpoint-stall", {"2s"}},
                                               {"--durable-args", {"-a 'b c'"}}}});
  EXPECT_EQ(options.restarts_without_progress, 7);
  EXPECT_THAT(options.sizes, testing::ElementsAre(16, 8));
  EXPECT_THAT(options.without_spare,
              testing::ElementsAre(supervise::NoSpare::wait, supervise::NoSpare::other_zone));
  EXPECT_EQ(options.checkpoints.folder, "/recipes/ckpt");
  EXPECT_EQ(options.checkpoints.stall_limit, Seconds{2});
  EXPECT_THAT(options.checkpoints.durable.arguments, testing::ElementsAre("-a", "b c"));
}

TEST(SuperviseOptions, NameTheLineOfABadKey) {
  for (const char* text :
       {"\nno_spare = 'pray'", "\nsizes = '4,x'", "\nslow_ratio = 1", "\nreservations = 'a1'",
        "[provider]\nregion = 'x'", "[checkpoints]\ndurable_claim = true"}) {
    EXPECT_EQ(error_from([&] { supervise_table(text); }).where.line, 2U) << text;
  }
}

}  // namespace
}  // namespace shakedown::test
