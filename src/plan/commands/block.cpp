#include "models/block.h"

#include <re2/re2.h>

#include <algorithm>
#include <chrono>

#include "core/text.h"
#include "plan/commands.h"
#include "plan/inputs.h"

namespace shakedown::plan {
namespace {

std::chrono::sys_days parse_block_start(const std::string& text) {
  int year = 0, month = 0, day = 0;
  if (RE2::FullMatch(text, R"((2[01]\d\d)-(\d\d?)-(\d\d?))", &year, &month, &day)) {
    if (const auto date = std::chrono::year{year} / month / day; date.ok()) return date;
  }
  throw bad_input({"--start"}, in_quotes(text) + " is not a date", "write it like 2027-01-15");
}

// The pilot's rate holds for its own size. For another, the step model's slow end counts.
std::optional<Found> piloted_tokens_per_s(const PlanInputs& inputs, int hosts) {
  const auto step = inputs.piloted_step(candidate_name);
  if (!step || !step->tokens) return std::nullopt;
  const double rate = *step->tokens / step->step_s;
  if (hosts == step->hosts) return Found{rate, "the candidate's median step"};
  // A block lies in one zone.
  const auto alone = inputs.piloted_step(baseline_name);
  const bool from_baseline = step->zones > 1 && alone && alone->tokens;
  const models::MeasuredStep& start = from_baseline ? *alone : *step;
  const auto speedup = models::modelled_speedup(
      *inputs.run, from_baseline ? baseline_name : candidate_name, hosts, 1);
  if (!speedup && !inputs.has("--tokens-per-s")) {
    throw bad_input({"--hosts"},
                    "the job's rate is not measured on " + counted(hosts, "host") + ", only on " +
                        std::to_string(step->hosts),
                    "give --tokens-per-s, which `shakedown plan step` can predict");
  }
  if (!speedup) return std::nullopt;
  const double base = start.tokens.value() / start.step_s;
  return Found{base * speedup->low,
               "the slow end of the step model's range, from " + counted(start.hosts, "host"),
               models::Origin::assumed, Range{base * speedup->low, base * speedup->high}};
}

Seconds read_block_work(PlanInputs& inputs, int hosts) {
  inputs.at_most_one_of({"--work", "--tokens"});
  if (const auto work = inputs.find_time("--work")) return *work;
  const std::optional<double> planned = decision_of_run(inputs).tokens;
  if (planned) inputs.known["--tokens"] = given(*planned, "the recipe's [decision]");
  const double tokens = inputs.need("--tokens", {}, "--work");
  const Seconds work{tokens / inputs.need("--tokens-per-s", piloted_tokens_per_s(inputs, hosts))};
  if (work.count() > plan_times.high) {
    throw bad_input({"--tokens"}, "they would take about a century or more at that rate",
                    "check --tokens and --tokens-per-s");
  }
  return work;
}

// An MTBF counts crashes too, which cost no host.
models::HostLosses read_host_losses(PlanInputs& inputs, int hosts, Seconds mtbf) {
  Found rate = assumed(1000 * models::day / mtbf / hosts, "each interruption");
  const Found repair = assumed(5.54 * models::day_s, "the mean of the InfiniteHBD trace");
  if (inputs.has("--fault-trace")) {
    rate = inputs.known.at("--faults-per-1000-host-days");
  } else if (!inputs.has("--faults-per-1000-host-days") && rate.value > usual_fault_rate.value) {
    rate = usual_fault_rate;
  }
  inputs.note("lost_per_1000_host_days", "hosts lost in 1,000 host-days", Unit::number, rate);
  return {rate.value / 1000 / models::day_s * hosts,
          std::max(Seconds{1}, inputs.time("--repair", repair))};
}

void read_block_prices(PlanInputs& inputs, models::BlockQuestion& question) {
  question.prices = {inputs.find("--block-price"), inputs.find("--reservation-price"),
                     inputs.find("--managed-price"), inputs.find("--spot-price")};
  question.managed_goodput = question.goodput;
  if (question.prices.managed && question.recovery) {
    models::Recovery managed = *question.recovery;
    managed.restart =
        inputs.time("--managed-restart", assumed(managed.restart.count(), "the same as --restart"));
    question.managed_goodput = managed.goodput();
  }
  if (!question.prices.spot) return;
  if (!question.recovery) {
    throw bad_input({"--spot-price"}, "Spot's goodput cannot be told from --goodput",
                    "give --mtbf or --fault-trace in its place, and --spot-mtbf");
  }
  models::Recovery spot = *question.recovery;
  spot.mtbf = {Seconds{1 / (1 / spot.mtbf.value.count() + 1 / inputs.need("--spot-mtbf"))}};
  spot.restart += inputs.time("--spot-wait");
  question.spot_goodput = spot.goodput();
}

std::string fill_block_plan(PlanInputs& inputs) {
  models::BlockQuestion question;
  if (const auto duration = inputs.find_time("--duration")) {
    question.days = located({"--duration"}, [&] { return models::block_days_of(*duration); });
  }
  if (const auto start = inputs.text("--start")) question.start = parse_block_start(*start);
  if (question.start && *question.start + std::chrono::days{1} < std::chrono::system_clock::now()) {
    inputs.sheet.warnings.emplace_back("--start lies in the past");
  }
  question.hosts = inputs.count("--hosts", planned_hosts(inputs));
  question.spares = inputs.count("--spares");
  question.hosts_per_unit = inputs.count("--hosts-per-unit");
  question.held_hosts = inputs.count("--held-hosts");
  question.work = read_block_work(inputs, question.hosts);
  question.setup = inputs.time("--setup");
  question.final_write = read_write_time(inputs, Seconds{300});
  if (const auto goodput = inputs.find("--goodput")) {
    question.goodput = *goodput;
  } else {
    question.recovery = read_recovery(inputs, question.final_write);
    question.goodput = question.recovery->goodput();
    question.losses = read_host_losses(inputs, question.hosts, question.recovery->mtbf.value);
    question.confidence = inputs.need("--confidence");
  }
  if (question.goodput < 0.001) {
    throw bad_input(
        {}, "the job would be interrupted before it makes progress",
        "check the MTBF, the write time and the restart with `shakedown plan checkpoint`");
  }
  read_block_prices(inputs, question);
  return models::plan_block(question, inputs.sheet);
}

}  // namespace

Command plan_block_command() {
  constexpr Range lengths{0, 3e9};
  constexpr Range prices{0.001, 1e4};
  const PlanFlags own = {
      {"--work", Unit::seconds, plan_times, "Training time with no checkpoint or interruption"},
      {"--tokens", Unit::number, {1, 1e18}, "The work in tokens, such as 1e12"},
      {"--tokens-per-s", Unit::number, {1e-3, 1e12}, "Of the whole job, while it trains"},
      {"--duration", Unit::seconds, lengths,
       "The block to check (default: the shortest that will do)"},
      {"--setup", Unit::seconds, plan_waits, "From the block's start to the first step", "1h"},
      {"--goodput", Unit::share, {0.01, 1}, "In place of the MTBF and restart"},
      {"--confidence", Unit::share, {0.5, 0.999}, "The chance to finish that will do", "95%"},
      {"--spares", Unit::count, {0, 1e6}, "Spare hosts to rent as well", "0"},
      {"--repair", Unit::seconds, plan_repairs,
       "Mean time until a lost host is back or replaced (default: 5.54d)"},
      {"--hosts-per-unit", Unit::count, {1, 64}, "For UltraServers: the hosts in one", "1"},
      {"--held-hosts", Unit::count, {0, 256}, "In your other blocks on those dates", "0"},
      {"--block-price", Unit::usd, prices, "For a host and hour, in a Capacity Block"},
      {"--reservation-price", Unit::usd, prices, "The same in an On-Demand reservation"},
      {"--managed-price", Unit::usd, prices, "The same in a managed service"},
      {"--managed-restart", Unit::seconds, plan_waits, "A restart there (default: --restart)"},
      {"--spot-price", Unit::usd, prices, "The same on Spot"},
      {"--spot-mtbf", Unit::seconds, {1, 3e9}, "Mean time until Spot takes any of the job's hosts"},
      {"--spot-wait", Unit::seconds, plan_waits, "For a new Spot host, at each restart", "10min"}};
  return planner_command(
      {.name = "plan block",
       .summary = "Fit the work into a Capacity Block, and compare ways to rent",
       .example = "plan block --work 10d --hosts 64 --write-time 56s --mtbf 12h --block-price 31.5",
       .options = {fault_trace_option,
                   journal_option,
                   {"--start", "DATE", "The day on which the block starts, at 11:30 UTC"}}},
      own + recovery_flags(), fill_block_plan, [] {
        return promising({"goodput", "needed_s"});
      });
}

}  // namespace shakedown::plan
