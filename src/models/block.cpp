#include "models/block.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "core/calendar.h"
#include "core/error.h"
#include "core/text.h"
#include "core/units.h"

namespace shakedown::models {
namespace {

constexpr int simulated_jobs = 2000;
// A longer job repeats this stretch.
constexpr double most_simulated_losses = 300;

struct SimulatedJob {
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

// How long a job that must run for `running` stands still because no spare is left: one figure
// for each of many simulated jobs, drawn alike every time.
std::vector<Seconds> waits_for_hosts(const HostLosses& losses, int spares, Seconds running) {
  std::vector<Seconds> waits(simulated_jobs);
  for (int job = 0; job < simulated_jobs; ++job) {
    waits[job] = Seconds{simulate_losses(losses, spares, running.count(), job).waited_s};
  }
  return waits;
}

// The fewest with which that share of the jobs never waits.
int spares_against_waits(const HostLosses& losses, Seconds running, double share) {
  std::vector<int> needed(simulated_jobs);
  for (int job = 0; job < simulated_jobs; ++job) {
    needed[job] = simulate_losses(losses, std::numeric_limits<int>::max(), running.count(), job)
                      .most_in_repair;
  }
  std::ranges::sort(needed);
  return needed.at(static_cast<std::size_t>(std::ceil(share * simulated_jobs)) - 1);
}

constexpr int longest_block_days = 182;

bool is_block_length(int days) {
  return days >= 1 && days <= longest_block_days && (days <= 14 || days % 7 == 0);
}

Seconds lead_before_end(const BlockQuestion& question) {
  return Seconds{block_termination_s(question.hosts_per_unit > 1)} + question.final_write;
}

Seconds usable_window(const BlockQuestion& question, int days) {
  return std::max(Seconds{0}, days * day - question.setup - lead_before_end(question));
}

// The question, with the time that its job waits for hosts in each of many draws.
struct BlockJob : BlockQuestion {
  std::vector<Seconds> waits = {Seconds{0}};

  Seconds mean_wait() const {
    return std::accumulate(waits.begin(), waits.end(), Seconds{0}) /
           static_cast<double>(waits.size());
  }
  Seconds needed() const { return work / goodput + mean_wait(); }

  double chance_to_finish(const Recovery& job, Seconds window) const {
    const double without_a_wait = job.chance_to_finish(work, window);
    double sum = 0;
    for (const Seconds wait : waits) {
      sum += wait > Seconds{0} ? job.chance_to_finish(work, window - wait) : without_a_wait;
    }
    return sum / static_cast<double>(waits.size());
  }
};

BlockJob with_spares(BlockQuestion question, int spares) {
  question.spares = spares;
  if (!question.recovery) return {question};
  const int units = (spares + question.hosts_per_unit - 1) / question.hosts_per_unit;
  return {question, waits_for_hosts(question.losses, units, question.work / question.goodput)};
}

bool block_is_enough(const BlockJob& question, int days) {
  const Seconds window = usable_window(question, days);
  if (question.work / question.goodput > window) return false;
  return !question.recovery ||
         question.chance_to_finish(*question.recovery, window) >= question.confidence;
}

std::optional<int> shortest_block_days(const BlockJob& question) {
  for (int days = 1; days <= longest_block_days; ++days) {
    if (is_block_length(days) && block_is_enough(question, days)) return days;
  }
  return std::nullopt;
}

// UltraServers are rented whole.
int hosts_to_rent(const BlockQuestion& question) {
  const int unit = question.hosts_per_unit;
  return ((question.hosts + unit - 1) / unit + (question.spares + unit - 1) / unit) * unit;
}

bool within_block_cap(const BlockQuestion& question) {
  return hosts_to_rent(question) + question.held_hosts <= most_block_hosts_in_an_organisation;
}

void add_block_window(const BlockJob& question, int days, Worksheet& sheet) {
  const Seconds window = usable_window(question, days);
  std::optional<double> chance;
  std::optional<Range> chances;
  if (const std::optional<Recovery>& job = question.recovery) {
    chance = question.chance_to_finish(*job, window);
    if (const std::optional<Range>& range = job->mtbf.range_s) {
      chances = {question.chance_to_finish(job->at_mtbf(Seconds{range->low}), window),
                 question.chance_to_finish(job->at_mtbf(Seconds{range->high}), window)};
    }
  }
  sheet.add("duration_days", "days in this block", Unit::count, days);
  sheet.add_time("usable", "time for training", window);
  sheet.add("fits", "fits at that goodput", Unit::yes_no, question.needed() <= window);
  sheet.add("probability", "chance to finish", Unit::share, chance, chances);
  const Seconds lead = lead_before_end(question);
  sheet.add_time("final_checkpoint_before_end", "final checkpoint starts before the end by", lead);
  if (!question.start) return;
  using namespace std::chrono_literals;
  const auto end = *question.start + std::chrono::days{days} + 11h + 30min;
  const auto stamp = [&](Seconds before_end) {
    return format_utc((end.time_since_epoch() - before_end).count());
  };
  sheet.add_text("starts_at", "block starts", stamp(days * day));
  sheet.add_text("final_checkpoint_at", "final checkpoint starts by", stamp(lead));
  sheet.add_text("ends_at", "block ends", stamp(Seconds{0}));
}

void add_block_counts(const BlockQuestion& question, Worksheet& sheet) {
  const int hosts = hosts_to_rent(question);
  const int largest = question.hosts_per_unit > 1 ? question.hosts_per_unit : most_hosts_in_a_block;
  const int blocks = (hosts + largest - 1) / largest;
  sheet.add("rented_hosts", "hosts, with spares", Unit::count, hosts);
  sheet.add("blocks", "blocks to buy", Unit::count, blocks);
  sheet.add("within_cap", "within the organisation's cap", Unit::yes_no,
            within_block_cap(question));
  if (blocks > 1) {
    sheet.notes.push_back(fmt::format(
        "A block holds at most {} hosts. Find an offer for each block, in the same zone and on the "
        "same dates, before you buy one: none can be cancelled.",
        largest));
  }
  if (!within_block_cap(question)) {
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
  const int hosts = hosts_to_rent(question);
  const double with_waits = question.work / question.needed();
  if (prices.block) {
    rentals.push_back({"capacity-block", hosts, days * day, with_waits, *prices.block,
                       within_block_cap(question) && block_is_enough(question, days)});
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
std::vector<Rental> rentals_with_spares(const BlockJob& spared, const std::vector<Rental>& asked) {
  const int days = spared.days.value_or(shortest_block_days(spared).value_or(longest_block_days));
  std::vector<Rental> rentals = rentals_of(spared, days);
  std::erase_if(rentals, [&](const Rental& rental) {
    const Rental& same = *std::ranges::find(asked, rental.name, &Rental::name);
    return !rental.possible || (same.possible && same.total_usd() <= rental.total_usd());
  });
  return rentals;
}

void compare_rentals(const std::vector<Rental>& rentals, Worksheet& sheet) {
  Comparison table{"options"};
  std::optional<Rental> best;
  for (const Rental& rental : rentals) {
    table.rows.push_back({{.key = "name", .label = "option", .text = rental.name},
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
  sheet.add_time("choice_window", "its window", best->paid);
  sheet.add("choice_usd", "its total", Unit::usd, best->total_usd());
  sheet.notes.emplace_back(
      "The totals are for hosts only, at your prices. They take the hosts to be on offer, with no "
      "minimum term.");
}

// Gives the job with enough spares, if it has too few.
std::optional<BlockJob> add_host_waits(const BlockJob& question, Worksheet& sheet) {
  const int needed =
      question.hosts_per_unit *
      spares_against_waits(question.losses, question.work / question.goodput, question.confidence);
  sheet.formulas.emplace_back("with no spare left, the job waits for a repair; that is simulated");
  sheet.add_time("wait_for_hosts", "  of it, waiting for a host", question.mean_wait());
  sheet.add("spares_needed", "spares with which it need not wait", Unit::count, needed);
  if (needed <= question.spares || question.mean_wait() < 0.001 * question.needed()) return {};
  BlockJob spared = with_spares(question, needed);
  const std::optional<int> days = shortest_block_days(spared);
  sheet.warnings.push_back(fmt::format(
      "with {} the job may stand still until a host is repaired; to avoid that, rent --spares {}{}",
      counted(question.spares, "spare"), needed,
      days ? ", for a block of " + counted(*days, "day") : ""));
  return spared;
}

}  // namespace

int block_days_of(Seconds duration) {
  const double days = duration / day;
  if (days <= longest_block_days && days == std::floor(days) &&
      is_block_length(static_cast<int>(days))) {
    return static_cast<int>(days);
  }
  int below = static_cast<int>(std::min<double>(days, longest_block_days));
  int above = below + 1;
  while (below > 0 && !is_block_length(below)) --below;
  while (above <= longest_block_days && !is_block_length(above)) ++above;
  std::vector<std::string> nearest;
  for (const int each : {below, above}) {
    if (is_block_length(each)) nearest.push_back(fmt::format("{}d", each));
  }
  throw bad_input(
      {}, fmt::format("no Capacity Block lasts {:g} days", days),
      "use " + join(nearest, " or ") +
          "; blocks last 1 to 14 whole days, or whole weeks (21, 28, ...) up to 182 days");
}

double block_termination_s(bool ultraserver) { return ultraserver ? 3600 : 1800; }

void plan_block(const BlockQuestion& asked, Worksheet& sheet) {
  const BlockJob question = with_spares(asked, asked.spares);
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
  const std::optional<int> shortest = shortest_block_days(question);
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
  if (spared) std::ranges::copy(rentals_with_spares(*spared, rentals), std::back_inserter(rentals));
  compare_rentals(rentals, sheet);
  sheet.notes.emplace_back(
      "The final checkpoint's time is the last moment, with no margin for a slow write.");
}

}  // namespace shakedown::models
