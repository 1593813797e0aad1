
#include "drill/options.h"
#include "support/support.h"

namespace shakedown::test {
namespace {

drill::Permit permit_for(const std::optional<std::string>& confirmation) {
  drill::Permit permit{.options = drill::DrillOptions{.production = false},
                       .baseline = Placement{.name = baseline_name, .hosts = {{"a1"}, {"a2"}}},
                       .candidate = {.name = candidate_name, .hosts = {{"a1"}, {"b1"}}}};
  if (confirmation) permit.confirm(*confirmation);
  return permit;
}

TEST(DrillPermit, HurtsOnlyTheHostsThatTheUserNamed) {
  EXPECT_EQ(permit_for({}).victims(), "b1,a2");
  EXPECT_FALSE(permit_for({}).is_confirmed(permit_for({}).candidate));
  const drill::Permit permit = permit_for("b1");
  EXPECT_TRUE(permit.is_confirmed(permit.candidate));
  EXPECT_FALSE(permit.is_confirmed(permit.baseline.value()));
  EXPECT_EQ(error_from([] { permit_for("b1,c9"); }).next_step, "to allow it, name b1,a2");
}

TEST(DrillPermit, IsBarredInProductionWhateverIsConfirmed) {
  drill::Permit permit = permit_for("b1");
  permit.options.emplace();
  EXPECT_THAT(error_from([&] { permit.confirm("b1"); }).what(),
              testing::HasSubstr("no drill can run"));
}

TEST(DrillPermit, RefusesARecipesHostThatIsNotOnItsSide) {
  drill::Permit permit = permit_for({});
  permit.options = drill::DrillOptions{.host = "a2"};
  EXPECT_THAT(error_from([&] { permit.check_recipe(); }).what(),
              testing::HasSubstr("not in the candidate"));
}

}  // namespace
}  // namespace shakedown::test
