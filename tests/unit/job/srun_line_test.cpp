
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/error.h"
#include "core/text.h"
#include "job/srun/own_allocation.h"

namespace shakedown::job {
namespace {

using testing::HasSubstr;
using testing::Not;

SrunSite three_slurm_hosts() {
  return {.placement = {{"c", 2}, {"a", 2}, {"b", 2}}, .job_id = "7", .file_stem = "/f"};
}

// A letter for each task.
std::string srun_tasks(const std::string& line) {
  const std::optional<PlacedSrun> placed = place_srun(shell_words(line), three_slurm_hosts());
  return placed ? replace_all(placed->files.at("/f0"), "\n", "") : "as it is";
}

std::string srun_words(const std::string& line, const SrunSite& site = three_slurm_hosts()) {
  return join(place_srun(shell_words(line), site).value_or(PlacedSrun{}).arguments, " ");
}

TEST(SrunLine, LaysTasksOutInThePlacementsOrder) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"train", "ccaabb"},
      {"-N 3 train -N 1", "ccaabb"},
      {"--nodes=2 train", "ccaa"},
      {"-N2-8 train", "ccaabb"},
      {"--ntasks-per-node 1 train", "cab"},
      {"-N3 --tasks-per-node=3 train", "cccaaabbb"},
      {"-lN1 -n1 train", "c"},
      {"-n 4 train", "ccab"},
      {"-n 2 train", "ca"},
      {"-n 4 --ntasks-per-node=2 train", "ccaa"},
      {"-w a,b,c train", "cab"},
      {"-w b -N 2 -n 4 train", "ccbb"},
      {"-x c train", "aabb"},
      {"-r 1 -N 1 -n 1 train", "a"},
      {"-m block:block --jobid 7 train", "ccaabb"},
      {"-N 3 bash -c 'torchrun train'", "cab"},
      {"--version", "as it is"},
      {"-m arbitrary -w a,a train", "as it is"},
      {"--jobid=8 train", "as it is"},
      {"-n1 server : -n2 train", "as it is"}};
  for (const auto& [line, tasks] : cases) EXPECT_EQ(srun_tasks(line), tasks) << line;
}

TEST(SrunLine, RefusesNodesThatAreNotThePlacements) {
  for (const char* line : {"-N 4 train", "-w d train", "-x a,b,c train", "-n x train"}) {
    EXPECT_THROW(srun_tasks(line), Error) << line;
  }
}

TEST(SrunLine, KeepsPyxisOptionsApartFromTheCommand) {
  SrunSite site = three_slurm_hosts();
  site.has_bash = true;
  const std::string words = srun_words(
      "--container-image a.sqsh -N 3 -o log --no-container-mount-home --container-writable train "
      "-n",
      site);
  EXPECT_THAT(words, HasSubstr("--ntasks=6 --container-image=a.sqsh -o log "
                               "--no-container-mount-home --container-writable /bin/sh -c "));
  EXPECT_THAT(words, testing::EndsWith(" srun train -n"));
}

TEST(SrunLine, SharesATotalOfGpusAmongTheNodes) {
  EXPECT_THAT(srun_words("--gpus=6 train"), HasSubstr(" --gpus-per-node=2 "));
  EXPECT_THAT(srun_words("-G h100:4 -N 2 train"), HasSubstr(" --gpus-per-node=h100:2 "));
}

TEST(SrunLine, GivesRanksOnlyToTasksThatAreTheSlots) {
  EXPECT_THAT(srun_words("train"), HasSubstr(" RANK="));
  EXPECT_THAT(srun_words("--ntasks-per-node=1 train"), Not(HasSubstr(" RANK=")));
}

TEST(SrunLine, SplitsAStepAmongTheComponentsThatItUses) {
  SrunSite site = three_slurm_hosts();
  site.components = {{"a", "z"}, {"y"}, {"b", "c"}};
  const std::map<std::string, std::string> files = {{"/f0", "a\na\n"}, {"/f2", "c\nc\nb\nb\n"}};
  EXPECT_EQ(place_srun({"train"}, site).value_or(PlacedSrun{}).files, files);
  EXPECT_THAT(srun_words("train", site), HasSubstr("train : --het-group=2 "));
}

}  // namespace
}  // namespace shakedown::job
