#include "diagnose/finding.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/error.h"
#include "core/json.h"
#include "core/text.h"
#include "diagnose/live.h"
#include "diagnose/readers.h"

namespace shakedown::diagnose {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Rank N is on host hN.
Scene scene_of_waiting_ranks(int count) {
  Scene scene{.world = count, .still_s = 94};
  for (int rank = 0; rank < count; ++rank) {
    const std::string host = "h" + std::to_string(rank);
    scene.hosts.push_back({host, {"192.0.2." + std::to_string(rank)}});
    scene.ranks.push_back({.rank = rank, .host = host, .main = {7, Posture::in_collective}});
  }
  return scene;
}

std::vector<std::string> named_in(const Scene& scene) {
  std::vector<std::string> names;
  for (const Culprit& culprit : find_odd_one(scene).culprits) {
    names.push_back(fmt::format("{} {} {}", culprit.host.value_or("?"), culprit.rank.value_or(-1),
                                name_of(culprit.kind)));
  }
  return names;
}

struct Recorded {
  std::string group;
  int number = 0;
  std::string state = "scheduled";
  std::string name = "nccl:all_reduce";
  int size = 8;
};

Scene scene_of_dumps(const std::vector<std::vector<Recorded>>& dumps) {
  Scene scene;
  for (const std::vector<Recorded>& recorded : dumps) {
    Json dump = {{"entries", Json::array()}, {"pg_config", {{"p", {{"ranks", "[0, 1, 2]"}}}}}};
    for (const Recorded& each : recorded) {
      dump["entries"].push_back({{"process_group", Json::array({each.group, ""})},
                                 {"collective_seq_id", each.number},
                                 {"state", each.state},
                                 {"profiling_name", each.name},
                                 {"input_sizes", {{each.size}}}});
    }
    const auto rank = static_cast<int>(scene.ranks.size());
    add_recorder_dump(dump, scene.ranks.emplace_back(RankView{.rank = rank}));
  }
  return scene;
}

template <typename Reader, typename... More>
Reader after_reading(std::string_view text, More... more) {
  Reader reader;
  for (const std::string_view line : split(text, '\n')) reader.read(line, more...);
  return reader;
}

std::string timeout_of_rank(int rank) {
  return fmt::format(
      "[rank{0}]:[E101 ProcessGroupNCCL.cpp:632] [Rank {0}] Watchdog caught collective operation "
      "timeout: WorkNCCL(SeqNum=41, OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=600000)\n"
      "[rank{0}]:[E101 ProcessGroupNCCL.cpp:2271] [PG ID 0 PG GUID 0(default_pg) Rank {0}]  "
      "failure detected by watchdog at work sequence id: 41 PG status: last enqueued work: 42, "
      "last completed work: 40\n",
      rank);
}

TEST(OddOne, IsToldAsAPersonWould) {
  Scene scene = scene_of_waiting_ranks(64);
  for (RankView& rank : scene.ranks)
    rank.groups = {{"0", 1204, 1204, false, {{1204, "all-reduce"}}}};
  scene.ranks[17].groups = {{"0", 1203}};
  scene.ranks[17].main = {7, Posture::asleep, "", {{"load_batch", "/src/data.py", 88}}};

  EXPECT_EQ(find_odd_one(scene).summary,
            "63 ranks wait in all-reduce 1,204; rank 17 on h17 has been asleep in load_batch, "
            "data.py:88, for 94 s");
}

TEST(OddOne, IsNobodyWhenAPipelinesFirstStageWaitsForStorage) {
  Scene scene = scene_of_waiting_ranks(16);
  scene.ranks[0].main.posture = Posture::on_file;
  EXPECT_THAT(named_in(scene), ElementsAre("h0 0 never-arrived"));

  scene.ranks[1].main.posture = Posture::on_file;
  EXPECT_THAT(named_in(scene), IsEmpty());
}

TEST(OddOne, IsNoRankWhoseRoleKeptItIdleBefore) {
  Scene scene = scene_of_waiting_ranks(8);
  scene.ranks[2].main.posture = scene.ranks[7].main.posture = Posture::asleep;
  EXPECT_THAT(named_in(scene), IsEmpty());

  scene.ranks[7].links = {{"192.0.2.0", 10, 900}};
  EXPECT_THAT(named_in(scene), ElementsAre("h2 2 never-arrived"));
}

TEST(OddOne, IsNoLoneStageOfAPipeline) {
  Scene scene = scene_of_waiting_ranks(4);
  for (RankView& rank : scene.ranks) rank.main.stack = {{"all_reduce", "distributed_c10d.py", 1}};
  scene.ranks[3].main.stack = {{"barrier", "distributed_c10d.py", 2}};
  EXPECT_THAT(named_in(scene), ElementsAre("h3 3 mismatch"));

  scene.ranks[3].main.stack = {{"recv", "distributed_c10d.py", 3}};
  EXPECT_THAT(named_in(scene), IsEmpty());
}

TEST(OddOne, IsNoRankThatSpinsInNccl) {
  Scene scene = scene_of_waiting_ranks(4);
  for (RankView& rank : scene.ranks) {
    rank.uses_gpu = true;
    rank.main.posture = Posture::spinning;
  }
  EXPECT_THAT(named_in(scene), IsEmpty());

  scene.ranks[1].main.posture = Posture::asleep;
  EXPECT_THAT(named_in(scene), ElementsAre("h1 1 never-arrived"));
}

TEST(OddOne, IsTheHostAtEveryBrokenLinkButNoEndOfJustOne) {
  Scene scene = scene_of_waiting_ranks(4);
  scene.ranks[0].links = {{"192.0.2.1", 0, 9, true}};
  EXPECT_THAT(named_in(scene), IsEmpty());

  scene.ranks[2].links = {{"192.0.2.1", 0, 9, true}};
  EXPECT_THAT(named_in(scene), ElementsAre("h1 1 link"));
}

TEST(OddOne, IsNoHostThatOnlyWeCannotReach) {
  Scene scene = scene_of_waiting_ranks(4);
  scene.ranks.pop_back();
  scene.hosts[3].is_silent = true;
  scene.ranks[0].links = {{"192.0.2.3"}};
  EXPECT_THAT(named_in(scene), ElementsAre("h3 3 frozen"));

  scene.ranks[1].main.posture = Posture::asleep;
  EXPECT_THAT(named_in(scene), ElementsAre("h1 1 never-arrived"));
}

TEST(FlightRecorder, LeadsThroughTheGroupsToTheRankThatWaitsForNobody) {
  const Recorded done{"data", 4, "completed"};
  const Scene scene = scene_of_dumps({{done, {"data", 5}},
                                      {done, {"data", 5}},
                                      {done, {"tensor", 9}},
                                      {{"tensor", 8, "completed"}}});

  EXPECT_THAT(named_in(scene), ElementsAre("? 3 never-arrived"));
}

TEST(FlightRecorder, NamesAnotherSizeOnlyAgainstAMajority) {
  const Recorded usual{"0", 5};
  const Recorded larger{.group = "0", .number = 5, .size = 16};

  EXPECT_THAT(named_in(scene_of_dumps({{larger}, {usual}, {usual}})), ElementsAre("? 0 mismatch"));
  EXPECT_THAT(named_in(scene_of_dumps({{larger}, {usual}})), IsEmpty());
}

TEST(FlightRecorder, LooksPastACollectiveThatGlooHasNotYetMarkedAsOver) {
  const Recorded over{"0", 1, "completed", "gloo:all_reduce"};
  const Recorded unmarked{"0", 1, "scheduled", "gloo:all_reduce"};
  const Recorded next{"0", 2, "scheduled", "gloo:all_reduce"};
  const Recorded barrier{"0", 2, "scheduled", "gloo:barrier"};

  EXPECT_THAT(named_in(scene_of_dumps({{over, next}, {over, barrier}, {unmarked, next}})),
              ElementsAre("? 1 mismatch"));
}

TEST(FlightRecorder, NamesTheGpuThatNeverBeganItsKernel) {
  EXPECT_THAT(named_in(scene_of_dumps({{{"0", 5, "started"}}, {{"0", 5}}, {{"0", 5, "started"}}})),
              ElementsAre("? 1 gpu"));
}

TEST(FlightRecorder, FollowsReceivesUpAPipeline) {
  const Scene scene = scene_of_dumps({{{"p", 0, "completed", "nccl:send 0->1"}},
                                      {{"p", 0, "scheduled", "nccl:recv 1<-0"}},
                                      {{"p", 0, "scheduled", "nccl:recv 2<-1"}}});

  EXPECT_THAT(named_in(scene), ElementsAre("? 0 never-arrived"));
}

TEST(FlightRecorder, LeavesAMissingDumpUndecided) {
  Scene scene = scene_of_dumps({{{"0", 5}}, {{"0", 5}}});
  scene.world = 3;

  EXPECT_THAT(named_in(scene), IsEmpty());
  EXPECT_THAT(find_odd_one(scene).summary, HasSubstr("nothing was seen of rank 2"));
}

TEST(Pickle, IsRefusedIfCutOffOrEndless) {
  using namespace std::string_view_literals;
  EXPECT_EQ(read_pickle("\x80\x02](K\x01J\xff\xff\xff\xff"
                        "e."sv),
            Json::array({1, -1}));
  EXPECT_THROW(read_pickle("\x80\x02](K\x01"sv), Error);
  EXPECT_THROW(read_pickle("\x80\x02]q\x00h\x00"
                           "a."sv),
               Error);
}

TEST(WatchdogLog, NamesTheOneRankThatDidNotComplain) {
  const std::string log = timeout_of_rank(0) + timeout_of_rank(1) + timeout_of_rank(3);

  EXPECT_THAT(named_in(after_reading<WatchdogReader>(log, std::nullopt).scene()),
              ElementsAre("? 2 never-arrived"));
  EXPECT_THAT(named_in(after_reading<WatchdogReader>("world_size=8\n" + log, std::nullopt).scene()),
              IsEmpty());
}

TEST(RasText, NamesAProcessThatIsBehindOrDead) {
  const std::string table = "Communicators... (0.00s)\n 0  1  4  8  32  32  RUNNING  MISMATCH\n";
  const auto named_by = [&](const std::string& text) {
    return named_in({.ras = after_reading<RasTextReader>(table + text).reports.at(0)});
  };

  EXPECT_THAT(named_by("#0-0 (1f) MISMATCH\n"
                       "  Communicator ranks have different AllReduce operation counts\n"
                       "  31 ranks have launched up to operation 70\n"
                       "  Rank 9 has launched up to operation 69 -- GPU 1 managed by process 5 on "
                       "node 192.0.2.2\n"),
              ElementsAre("192.0.2.2 9 never-arrived"));
  EXPECT_THAT(
      named_by("DEAD\n  1 job process is considered dead (unreachable via the RAS network)\n"
               "  Process 5 on node 192.0.2.3 managing GPU 5\n\n"
               "#0-0 (1f) INCOMPLETE\n  Missing communicator data from 1 rank\n"
               "  The missing rank: 21\n"),
      ElementsAre("192.0.2.3 21 dead"));
}

// The state after a minute of looks, between which `change` is applied.
JobState state_of_watched(Scene scene, const std::function<void(RankView&)>& change) {
  Motion motion{Seconds{10}};
  for (RankView& rank : scene.ranks) rank.links = {{"localhost"}};
  for (int at_s = 0; at_s < 60; ++at_s) {
    if (const std::optional<Diagnosis> diagnosis = motion.take(scene, at_s))
      return diagnosis->state;
    for (RankView& rank : scene.ranks) change(rank);
  }
  return JobState::slow;
}

TEST(Motion, TakesDataForProgressOnlyWhereTheMainThreadsRun) {
  const Scene scene = scene_of_waiting_ranks(3);

  EXPECT_EQ(
      state_of_watched(
          scene, [](RankView& rank) { rank.turns += ++rank.links[0].received_bytes > 0 ? 1 : 0; }),
      JobState::running);
  EXPECT_EQ(state_of_watched(scene, [](RankView& rank) { ++rank.links[0].received_bytes; }),
            JobState::hung);
}

TEST(Motion, CallsNoJobHungWhoseLateRankSavesOrWhoseRanksAllCompute) {
  Scene scene = scene_of_waiting_ranks(3);
  scene.ranks[0].main.posture = Posture::on_file;
  scene.ranks[0].is_at_work = true;
  EXPECT_EQ(state_of_watched(scene, [](RankView&) {}), JobState::running);

  scene.ranks[0].is_at_work = false;
  for (RankView& rank : scene.ranks) rank.main.posture = Posture::spinning;
  EXPECT_EQ(state_of_watched(scene, [](RankView& rank) { ++rank.turns; }), JobState::unknown);
}

}  // namespace
}  // namespace shakedown::diagnose
