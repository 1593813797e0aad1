#include "models/block.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "core/calendar.h"
#include "core/error.h"
#include "core/text.h"
#include "models/plan_text.h"

namespace shakedown::models {
namespace {

constexpr int simulated_jobs = 2000;
// A longer job repeats this stretch.
constexpr double most_simulated_losses = 300;

struct SimulatedJob {
  // Standing still because no spare is left.
  double waited_s = 0;
  int most_in_repair = 0;
};

// Faults come in bursts, so each job has a rate of its own, exponential about the mean. The hosts
// in repair are then geometric, as the tail of the InfiniteHBD trace nearly is.
SimulatedJob simulate_losses(const HostLosses& losses, int spares, double running_s, int job) {
  const double per_s = -std::log((job + 0.5) / simulated_jobs) * losses.per_s;
  const double stretch_s = std::min(running_s, most_simulated_losses / per_s);
  std::minstd_rand random(static_cast<unsigned>(job) * 2654435761U + 1);
  const auto uniform = [&] { return static_cast<double>(random()) / std::minstd_rand::modulus; };
  SimulatedJob result;
  int in_repair = 0;
  for (double ran_s = 0; ran_s < stretch_s;) {
    const bool waits = in_repair > spares;
    const double loss_rate = waits ? 0 : per_s;
    const double rate = loss_rate + in_repair / losses.repair.count();
    (waits ? result.waited_s : ran_s) -= std::log(uniform()) / rate;
    if (ran_s < stretch_s) in_repair += uniform() * rate < loss_rate ? 1 : -1;
    result.most_in_repair = std::max(result.most_in_repair, in_repair);
  }
  if (stretch_s >= running_s) return result;
  // The stretch may end before the first repairs do, so the steady state sets a floor.
  const double steady = per_s * std::min(losses.repair.count(), running_s);
  const double short_s = running_s * std::max(0.0, steady / (spares + 1.0) - 1);
  return {std::max(result.waited_s * running_s / stretch_s, short_s),
          std::max(result.most_in_repair,
                   static_cast<int>(std::min(steady + 3 * std::sqrt(steady), 1e9)))};
}

// Drawn alike every time.
std::vector<SimulatedJob> simulate_jobs(const BlockQuestion& question, int spare_units) {
  std::vector<SimulatedJob> jobs(simulated_jobs);
  const double running_s = question.work.count() / question.goodput;
  for (int job = 0; job < simulated_jobs; ++job) {
    jobs[job] = simulate_losses(question.losses, spare_units, running_s, job);
  }
  return jobs;
}

constexpr int longest_block_days = 182;

std::vector<int> block_lengths() {
  std::vector<int> lengths;
  for (int days = 1; days <= longest_block_days; days += days < 14 ? 1 : 7) lengths.push_back(days);
  return lengths;
}

// The question, with the time that its job waits for hosts in each of many draws.
struct BlockJob : BlockQuestion {
  std::vector<SimulatedJob> draws =
      recovery ? simulate_jobs(*this, units_of(spares)) : std::vector<SimulatedJob>(1);

  // UltraServers are rented whole.
  int units_of(int count) const { return (count + hosts_per_unit - 1) / hosts_per_unit; }
  int rented_hosts() const { return (units_of(hosts) + units_of(spares)) * hosts_per_unit; }
  bool is_within_cap() const {
    return rented_hosts() + held_hosts <= most_block_hosts_in_an_organisation;
  }
  Seconds lead() const { return Seconds{block_termination_s(hosts_per_unit > 1)} + final_write; }
  Seconds window(int length) const { return std::max(Seconds{0}, length * day - setup - lead()); }
  Seconds needed() const { return work / goodput + mean_wait(); }

  Seconds mean_wait() const {
    double sum_s = 0;
    for (const SimulatedJob& draw : draws) sum_s += draw.waited_s;
    return Seconds{sum_s / static_cast<double>(draws.size())};
  }

  double chance_to_finish(const Recovery& job, int length) const {
    const double without_a_wait = job.chance_to_finish(work, window(length));
    double sum = 0;
    for (const SimulatedJob& draw : draws) {
      const Seconds left = window(length) - Seconds{draw.waited_s};
      sum += draw.waited_s > 0 ? job.chance_to_finish(work, left) : without_a_wait;
    }
    return sum / static_cast<double>(draws.size());
  }

  bool fits_in(int length) const {
    if (work / goodput > window(length)) return false;
    return !recovery || chance_to_finish(*recovery, length) >= confidence;
  }

  std::optional<int> shortest_days() const {
    for (const int length : block_lengths()) {
      if (fits_in(length)) return length;
    }
    return std::nullopt;
  }
};

void add_block_window(const BlockJob& question, int days, Worksheet& sheet) {
  const Seconds window = question.window(days);
  const std::optional<Recovery>& recovery = question.recovery;
  const auto chance = [&](const Recovery& job) { return question.chance_to_finish(job, days); };
  sheet.add("duration_days", "days in this block", Unit::count, days);
  sheet.add_time("usable", "time for training", window);
  sheet.add("fits", "the time needed fits in it", Unit::yes_no, question.needed() <= window);
  sheet.add("probability", "chance to finish", Unit::share,
            recovery ? std::optional(chance(*recovery)) : std::nullopt,
            recovery ? recovery->range_of(chance) : std::nullopt);
  sheet.add_time("final_checkpoint_before_end", "last checkpoint, time before the end",
                 question.lead());
  if (!question.start) return;
  using namespace std::chrono_literals;
  const auto end = *question.start + std::chrono::days{days} + 11h + 30min;
  const auto stamp = [&](Seconds before_end) {
    return format_utc((end.time_since_epoch() - before_end).count());
  };
  sheet.add_text("starts_at", "block starts", stamp(days * day));
  sheet.add_text("final_checkpoint_at", "final checkpoint starts by", stamp(question.lead()));
  sheet.add_text("ends_at", "block ends", stamp(Seconds{0}));
}

void add_block_counts(const BlockJob& question, Worksheet& sheet) {
  const int hosts = question.rented_hosts();
  const int largest = question.hosts_per_unit > 1 ? question.hosts_per_unit : most_hosts_in_a_block;
  const int blocks = (hosts + largest - 1) / largest;
  sheet.add("rented_hosts", "hosts, with spares", Unit::count, hosts);
  sheet.add("blocks", "blocks to buy", Unit::count, blocks);
  sheet.add("within_cap", "within the organisation's cap", Unit::yes_no, question.is_within_cap());
  if (blocks > 1) {
    sheet.notes.push_back(fmt::format(
        "A block holds at most {} hosts. Find an offer for each block, in the same zone and on the "
        "same dates, before you buy one: none can be cancelled.",
        largest));
  }
  if (!question.is_within_cap()) {
    sheet.warnings.push_back(
        fmt::format("an organisation may hold {} hosts in Capacity Blocks on any date, not {}",
                    most_block_hosts_in_an_organisation, hosts + question.held_hosts));
  }
}

struct Rental {
  std::string name;
  int hosts = 0;
  Seconds paid{0};
  double goodput = 0;
  double host_hour_usd = 0;
  bool possible = true;

  double total_usd() const { return hosts * paid.count() / 3600 * host_hour_usd; }
};

std::vector<Rental> rentals_of(const BlockJob& question, int days) {
  std::vector<Rental> rentals;
  const HostPrices& prices = question.prices;
  const int hosts = question.rented_hosts();
  const double with_waits = question.work / question.needed();
  if (prices.block) {
    rentals.push_back({"capacity-block", hosts, days * day, with_waits, *prices.block,
                       question.is_within_cap() && question.fits_in(days)});
  }
  const auto by_the_hour = [&](const char* name, std::optional<double> price, int count,
                               double goodput) {
    if (!price) return;
    const Seconds paid = question.setup + question.work / goodput + question.final_write;
    rentals.push_back({name, count, paid, goodput, *price, std::isfinite(paid.count())});
  };
  by_the_hour("reservation", prices.reservation, hosts, with_waits);
  by_the_hour("managed", prices.managed, hosts, question.managed_goodput);
  by_the_hour("spot", prices.spot, question.hosts, question.spot_goodput);
  return rentals;
}

// Waiting for repairs can cost far more than spares do, so those are among the options.
void add_rentals_with_spares(const BlockJob& spared, std::vector<Rental>& rentals) {
  const int days = spared.days.value_or(spared.shortest_days().value_or(longest_block_days));
  for (const Rental& rental : rentals_of(spared, days)) {
    const Rental same = *std::ranges::find(rentals, rental.name, &Rental::name);
    if (rental.possible && (!same.possible || rental.total_usd() < same.total_usd())) {
      rentals.push_back(rental);
    }
  }
}

void compare_rentals(const std::vector<Rental>& rentals, Worksheet& sheet) {
  Comparison table{"options"};
  std::optional<Rental> best;
  for (const Rental& rental : rentals) {
    table.rows.push_back({text_figure("name", "option", rental.name),
                          {"hosts", "hosts", Unit::count, rental.hosts},
                          {"paid_s", "paid for", Unit::seconds, rental.paid.count()},
                          {"goodput", "goodput", Unit::share, rental.goodput},
                          {"total_usd", "total", Unit::usd, rental.total_usd()},
                          {"possible", "does the work", Unit::yes_no, rental.possible}});
    if (rental.possible && (!best || rental.total_usd() < best->total_usd())) best = rental;
  }
  if (table.rows.empty()) return;
  sheet.formulas.emplace_back("total = hosts * hours paid for * price; a block is paid for whole");
  sheet.comparisons.push_back(table);
  sheet.add_text("choice", "cheapest that does the work", best ? best->name : "none");
  if (!best) return;
  sheet.add("choice_hosts", "its hosts", Unit::count, best->hosts);
  sheet.add_time("choice_window", "its time paid for", best->paid);
  sheet.add("choice_usd", "its total", Unit::usd, best->total_usd());
  sheet.notes.emplace_back(
      "The totals are for hosts only, at your prices. They take the hosts to be on offer, with no "
      "minimum term.");
}

// Gives the job with enough spares, if it has too few.
std::optional<BlockJob> add_host_waits(const BlockJob& question, Worksheet& sheet) {
  // The fewest with which enough of the jobs never wait.
  std::vector<SimulatedJob> jobs = simulate_jobs(question, std::numeric_limits<int>::max());
  std::ranges::sort(jobs, {}, &SimulatedJob::most_in_repair);
  const auto enough = static_cast<std::size_t>(std::ceil(question.confidence * simulated_jobs));
  const int needed = question.hosts_per_unit * jobs.at(enough - 1).most_in_repair;
  sheet.formulas.emplace_back("with no spare left, the job waits for a repair; that is simulated");
  sheet.add_time("wait_for_hosts", "  of it, waiting for a host", question.mean_wait());
  sheet.add("spares_needed", "spares needed to avoid waiting", Unit::count, needed);
  if (needed <= question.spares || question.mean_wait() < 0.001 * question.needed()) return {};
  BlockQuestion with_more = question;
  with_more.spares = needed;
  BlockJob spared{with_more};
  const std::optional<int> days = spared.shortest_days();
  sheet.warnings.push_back(fmt::format(
      "with {} the job may stand still until a host is repaired; to avoid that, rent --spares {}{}",
      counted(question.spares, "spare"), needed,
      days ? ", for a block of " + counted(*days, "day") : ""));
  return spared;
}

}  // namespace

int block_days_of(Seconds duration) {
  const double days = duration / day;
  const std::vector<int> lengths = block_lengths();
  const auto above = std::ranges::lower_bound(lengths, days);
  if (above != lengths.end() && *above == days) return *above;
  std::vector<std::string> nearest;
  if (above != lengths.begin()) nearest.push_back(fmt::format("{}d", above[-1]));
  if (above != lengths.end()) nearest.push_back(fmt::format("{}d", *above));
  throw bad_input(
      {}, fmt::format("no Capacity Block lasts {:g} days", days),
      "use " + join(nearest, " or ") +
          "; blocks last 1 to 14 whole days, or whole weeks (21, 28, ...) up to 182 days");
}

double block_termination_s(bool ultraserver) { return ultraserver ? 3600 : 1800; }

std::string plan_block(const BlockQuestion& asked, Worksheet& sheet) {
  const BlockJob question{asked};
  sheet.formulas = {"time needed = work / goodput",
                    "time for training = duration - setup - termination - final checkpoint",
                    "termination starts 30 min before a block's end, or 60 min for UltraServers"};
  if (question.recovery) {
    sheet.formulas.emplace_back(
        "goodput as in `plan checkpoint`; each interruption loses a restart and part of an "
        "interval");
    sheet.notes.emplace_back("The chance takes the job to run at the planned rate.");
  } else {
    sheet.notes.emplace_back(
        "A goodput alone gives no chance to finish. For that, give --mtbf or --fault-trace in its "
        "place.");
  }
  const std::optional<int> shortest = question.shortest_days();
  if (!shortest)
    sheet.warnings.emplace_back("the work does not fit the longest block, of 182 days");
  const int days = question.days.value_or(shortest.value_or(longest_block_days));
  sheet.add("goodput", "goodput", Unit::share, question.work / question.needed());
  sheet.add_time("needed", "time needed", question.needed());
  const auto spared = question.recovery ? add_host_waits(question, sheet) : std::nullopt;
  sheet.add("shortest_days", "days in the shortest block that will do", Unit::count, shortest);
  add_block_window(question, days, sheet);
  add_block_counts(question, sheet);
  std::vector<Rental> rentals = rentals_of(question, days);
  if (spared) add_rentals_with_spares(*spared, rentals);
  compare_rentals(rentals, sheet);
  sheet.notes.emplace_back(
      "The final checkpoint's time is the last moment, with no margin for a slow write.");
  std::string answer = fmt::format("A block of {} is {} for the work, which takes {} on average.",
                                   counted(days, "day"),
                                   question.fits_in(days) ? "long enough" : "too short to rely on",
                                   quantity_text(question.needed().count(), Unit::seconds));
  if (shortest && *shortest != days) answer += " It needs " + counted(*shortest, "day") + ".";
  const std::optional<int> fewer = spared ? spared->shortest_days() : std::nullopt;
  if (!fewer || fewer == shortest) return answer;
  return answer +
         fmt::format(" With --spares {}, {} will do.", spared->spares, counted(*fewer, "day"));
}

}  // namespace shakedown::models
