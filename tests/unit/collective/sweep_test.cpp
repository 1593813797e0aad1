#include "collective/sweep.h"

#include <algorithm>

#include "support/support.h"

namespace shakedown::collective {
namespace {

using testing::ElementsAre;

// The only rank, so every collective is a copy. A call takes 1 ms here and `slowest_s` elsewhere.
class LoneCommunicator final : public Communicator {
 public:
  int rank() const override { return 0; }
  int ranks() const override { return 1; }
  void reserve(std::uint64_t elements) override {
    input_ = output_ = std::vector<Element>(elements);
  }
  void write_input(std::uint64_t offset, std::span<const Element> values) override {
    std::ranges::copy(values, input_.data() + offset);
  }
  void read_output(std::uint64_t offset, std::span<Element> values) override {
    std::copy_n(output_.data() + offset, values.size(), values.data());
  }
  void zero_output(std::uint64_t elements) override { std::fill_n(output_.data(), elements, 0.0F); }
  void run(const Call& call) override {
    if (working_calls-- > 0) std::copy_n(input_.data(), call.count, output_.data());
  }
  std::vector<double> time(const Call& call, int iterations) override {
    std::vector<double> times_s(static_cast<std::size_t>(iterations), 1e-3);
    for (double& time_s : times_s) {
      run(call);
      if (stalls_every > 0 && working_calls % stalls_every == 0) time_s = 6e-3;
    }
    return times_s;
  }
  void barrier() override {}
  std::vector<double> max_over_ranks(std::vector<double> values) override {
    for (double& value : values) value = std::max(value, slowest_s);
    return values;
  }
  std::uint64_t sum_over_ranks(std::uint64_t value) override { return value; }

  std::vector<CollectiveRow> rows_of(const SweepSpec& spec) {
    std::vector<CollectiveRow> rows;
    run_sweep(*this, spec, [&](const CollectiveRow& row) { rows.push_back(row); });
    return rows;
  }
  CollectiveRow row_of_1_mb() {
    return rows_of({.collectives = {Operation::all_reduce}, .sizes_bytes = {1'000'000}}).at(0);
  }

  double slowest_s = 2e-3;
  // Later calls do nothing.
  int working_calls = 10000;
  int stalls_every = 0;

 private:
  std::vector<Element> input_;
  std::vector<Element> output_;
};

TEST(Sweep, ReportsTheSlowestRank) {
  const CollectiveRow row = LoneCommunicator{}.row_of_1_mb();
  EXPECT_DOUBLE_EQ(row.time_us.median, 2000);
  EXPECT_DOUBLE_EQ(row.algbw_gb_per_s, 0.5);
  EXPECT_EQ(row.time_us.samples, 100U);
  EXPECT_EQ(row.wrong, 0U);
}

TEST(Sweep, RunsFewerSlowCallsButAtLeastThree) {
  LoneCommunicator communicator;
  communicator.slowest_s = 0.08;
  EXPECT_EQ(communicator.row_of_1_mb().time_us.samples, 12U);
  communicator.slowest_s = 60;
  EXPECT_EQ(communicator.row_of_1_mb().time_us.samples, 3U);
}

TEST(Sweep, DoesNotCreditTimedCallsWithTheResultOfTheWarmUp) {
  LoneCommunicator communicator;
  communicator.working_calls = 1;
  EXPECT_EQ(communicator.row_of_1_mb().wrong, 250'000U);
}

TEST(Sweep, RunsOnForJitterAtTheSmallestSizeAndAtTheJobs) {
  LoneCommunicator communicator;
  communicator.stalls_every = 50;
  std::vector<std::optional<double>> jitters;
  for (const CollectiveRow& row :
       communicator.rows_of({.collectives = {Operation::all_reduce, Operation::all_gather},
       .sizes_bytes = {16, 64},
       .job_calls = {{Operation::all_reduce, 32}},
       .jitter_time = Seconds{5}})) {
    EXPECT_EQ(row.time_us.samples, row.jitter_ratio ? 1000U : 100U);
    jitters.push_back(row.jitter_ratio);
  }
  EXPECT_THAT(jitters, ElementsAre(3.0, 3.0, std::nullopt, std::nullopt, std::nullopt));
}

TEST(Sweep, SpendsNoTimeOnAJitterThatItCannotReach) {
  LoneCommunicator communicator;
  communicator.slowest_s = 0.02;
  const CollectiveRow row = communicator
                                .rows_of({.collectives = {Operation::all_to_all},
                                          .sizes_bytes = {16},
                                          .jitter_time = Seconds{5}})
                                .at(0);
  EXPECT_LE(row.time_us.samples, 50U);
  EXPECT_EQ(row.jitter_ratio, std::nullopt);
}

TEST(Sweep, LeavesOutSizesThatRoundToNothingOrToTheSame) {
  std::vector<std::uint64_t> sizes;
  for (const Call& call : sweep_calls({{Operation::all_gather}, {8, 64, 100, 128}}, 4)) {
    sizes.push_back(call.size_bytes());
  }
  EXPECT_THAT(sizes, ElementsAre(64U, 128U));
}

TEST(Sizes, ExpandRangesAndLists) {
  EXPECT_THAT(parse_sizes("8B..40B"), ElementsAre(8U, 16U, 32U));
  EXPECT_THAT(parse_sizes("1KiB .. 16KiB:4"), ElementsAre(1024U, 4096U, 16384U));
  EXPECT_THAT(parse_sizes("1.5kB, 8B..16B,8B"), ElementsAre(8U, 16U, 1500U));
}

}  // namespace
}  // namespace shakedown::collective
