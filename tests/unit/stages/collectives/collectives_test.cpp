#include "collective/sweep.h"
#include "stages/collectives/nccl_tests.h"
#include "stages/collectives/of_job.h"
#include "support/support.h"

namespace shakedown::collectives {
namespace {

using testing::ElementsAre;
using testing::Pair;

const Hosts two_hosts_of_eight = {{"a", 8}, {"b", 8}};

std::map<std::string, std::vector<int>> groups_of_rank_5(const GroupRequest& request) {
  std::map<std::string, std::vector<int>> members;
  for (const auto& group : lay_out_groups(request, two_hosts_of_eight, {})) {
    members[group.name] = collective::group_members(group, 5);
  }
  return members;
}

// The example in Megatron's description of its groups.
TEST(Groups, FollowMegatronsLayout) {
  EXPECT_THAT(
      groups_of_rank_5({{{"tp", 2}, {"pp", 4}}}),
      ElementsAre(Pair("data", ElementsAre(5, 7)), Pair("pipeline", ElementsAre(1, 5, 9, 13)),
                  Pair("tensor", ElementsAre(4, 5))));
}

TEST(Groups, FollowAnotherOrder) {
  EXPECT_THAT(
      groups_of_rank_5({{{"tp", 2}, {"pp", 4}}, topology::parse_dimension_order("tp-cp-ep-pp-dp")})
          .at("data"),
      ElementsAre(5, 13));
}

TEST(Groups, OfExpertsDivideAStageAndThoseOfDataTakeInTheContext) {
  const auto groups = groups_of_rank_5({{{"tp", 2}, {"cp", 2}, {"pp", 2}, {"ep", 2}}});
  EXPECT_THAT(groups.at("expert"), ElementsAre(5, 7));
  EXPECT_THAT(groups.at("data"), ElementsAre(1, 3, 5, 7));
  EXPECT_THAT(groups_of_rank_5({{{"tp", 8}, {"ep", 4}}}).at("expert"), ElementsAre(4, 5, 6, 7));
}

TEST(Groups, MakeTheJobsCallOfTheirSize) {
  const JobCalls job{.calls = {{"reduce_scatter", 4096, 2}, {"all_gather", 640, 4}, {"send", 320}}};
  std::vector<std::pair<std::string, std::uint64_t>> calls;
  for (const auto& group :
       lay_out_groups({.sizes = {{"tp", 4}, {"pp", 2}, {"ep", 2}}, .fallback_bytes = 99},
                      two_hosts_of_eight, job)) {
    calls.emplace_back(name_of(group.call.collective), group.call.size_bytes);
  }
  EXPECT_THAT(calls, ElementsAre(Pair("all_gather", 640U), Pair("all_to_all", 99U),
                                 Pair("reduce_scatter", 4096U), Pair("send_recv", 320U)));
}

TEST(NcclTests, StartOnceForARangeThatRoundsUnevenly) {
  const auto starts =
      nccl_tests_starts({{Operation::all_gather}, collective::parse_sizes("8B..16MiB:4")}, 24);
  ASSERT_EQ(starts.size(), 1U);
  EXPECT_EQ(starts[0].first_bytes, 512U);
  EXPECT_EQ(starts[0].factor, 4U);
  EXPECT_EQ(starts[0].calls.size(), 8U);
}

}  // namespace
}  // namespace shakedown::collectives
