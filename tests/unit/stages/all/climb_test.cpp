#include "stages/all/climb.h"

#include "core/json.h"
#include "report/pilot_report.h"
#include "stages/all/table.h"
#include "stages/net/options.h"
#include "stages/storage/options.h"
#include "support/support.h"

namespace shakedown::stages {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

struct Visit {
  static constexpr const char* record_type = "visit";
  std::string stage;
  std::map<std::string, Seconds> by_host;
};
SHAKEDOWN_FIELDS(Visit, stage, by_host)

stage::Stage visiting(const std::string& name) {
  return {.name = name,
          .is_finished =
              [name](const auto&, const Evidence& evidence) {
                return std::ranges::count(records_of<Visit>(evidence), name, &Visit::stage) > 0;
              },
          .run =
              [name](const auto&, fleet::Fleet&, RunDirectory& directory) {
                directory.add(Visit{name, {{"gpu-secret-7", Seconds{2}}}});
                return std::optional<Gate>();
              }};
}

class Climb : public testing::Test {
 protected:
  Evidence climbed(const std::vector<stage::Stage>& stages) const {
    RunDirectory directory =
        is_run_directory(out) ? RunDirectory::reopen(out) : RunDirectory::create(out, {}, {});
    climb({.stages = stages}, {}, directory);
    return read_run_directory(out);
  }

  static std::vector<std::string> visited(const Evidence& evidence) {
    std::vector<std::string> names;
    for (const Visit& visit : records_of<Visit>(evidence)) names.push_back(visit.stage);
    return names;
  }

  test::TemporaryFolder folder;
  const os::Path out = folder.path() / "run";
};

TEST_F(Climb, StopsAtAGateAndGoesOnWithoutRepeatingAStage) {
  stage::Stage barred = visiting("second");
  barred.run = [](auto&...) { return Gate{"second", "a host failed", "repair it"}; };

  const Evidence stopped = climbed({visiting("first"), barred, visiting("third")});
  const Evidence resumed = climbed({visiting("first"), visiting("second"), visiting("third")});

  EXPECT_THAT(visited(stopped), ElementsAre("first"));
  EXPECT_EQ(stopped.gate.value().cause, "a host failed");
  EXPECT_THAT(visited(resumed), ElementsAre("first", "second", "third"));
}

TEST_F(Climb, RecordsOnceWhyAStageIsSkipped) {
  stage::Stage idle = visiting("idle");
  idle.why_idle = [](const auto&) { return "there is only one host"; };
  stage::Stage off = visiting("off");
  off.read_options = stage::read_settings<net::NetOptions>;

  climbed({idle, off});
  const Evidence evidence = climbed({idle, off});

  EXPECT_THAT(visited(evidence), IsEmpty());
  ASSERT_EQ(evidence.skipped.size(), 2U);
  EXPECT_EQ(evidence.skipped[0].why, "there is only one host");
  EXPECT_EQ(evidence.skipped[1].why, "the recipe turns it off");
}

TEST_F(Climb, AStagesOwnRecordReadsBackButIsNotInRedactedEvidence) {
  const Evidence evidence = climbed({visiting("first")});

  const Evidence hidden = report::redacted(evidence, "");

  EXPECT_EQ(records_of<Visit>(evidence).at(0).by_host.at("gpu-secret-7"), Seconds{2});
  EXPECT_THAT(hidden.own_records, IsEmpty());
  EXPECT_THAT(to_text(hidden), Not(HasSubstr("secret")));
}

TEST_F(Climb, ADamagedOwnRecordIsRefusedWithItsLine) {
  climbed({visiting("first")});
  os::AppendFile(out / "records.jsonl").append("{\"type\": \"visit\", \"data\": {\"stage\": 7}}\n");

  const Error error = test::error_from([&] { records_of<Visit>(read_run_directory(out)); });

  EXPECT_EQ(error.where.line, 2U);
}

TEST(StageTable, TurnsEveryStageOnUnlessItsTableSaysOtherwise) {
  const TomlDocument recipe =
      parse_toml("r.toml", "[net]\nstreams = 9\n[storage]\nenabled = false\n");

  const stage::Options given = read_options(OptionValue(recipe));

  EXPECT_EQ(given.find<net::NetOptions>().value().streams, 9);
  EXPECT_FALSE(given.find<storage::StorageOptions>());
  for (const std::string& name : table_names()) EXPECT_TRUE(read_options(std::nullopt).is_on(name));
}

}  // namespace
}  // namespace shakedown::stages
