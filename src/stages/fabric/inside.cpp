// An all-reduce among the GPUs of each host.

#include <fmt/format.h>

#include <algorithm>

#include "stages/fabric/inquiry.h"

namespace shakedown::fabric {
namespace {

const std::string inside_check = "all-reduce";
constexpr double inside_share_of_budget = 0.3;

// Each GPU with both of its neighbours. One that is slow with both, where a sound host's same GPUs
// are not, is at fault. By host; a host with no such GPU, or several, is left out.
std::map<std::string, int> find_slow_gpus(Inquiry& inquiry, Hosts hosts, const Host& sound) {
  constexpr double least_share = 0.85;
  const int gpus = inquiry.gauge.gpus;
  if (gpus < 4 || gpus % 2 != 0) return {};
  hosts.insert(hosts.begin(), sound);
  std::map<std::string, std::map<int, int>> slow_pairs;
  for (const int first : {0, 1}) {
    std::vector<Load> loads;
    for (const Host& host : hosts) {
      for (int gpu = first; gpu < gpus; gpu += 2) {
        loads.push_back(
            {.shape = Load::Shape::inside, .hosts = {host}, .gpus = {gpu, (gpu + 1) % gpus}});
      }
    }
    const std::vector<Reading> readings = inquiry.measure("pairs of GPUs", loads);
    for (std::size_t i = 0; i < loads.size(); ++i) {
      const Reading& usual = readings[i % static_cast<std::size_t>(gpus / 2)];
      if (readings[i].rate() >= least_share * usual.rate()) continue;
      for (const int gpu : loads[i].gpus) ++slow_pairs[loads[i].hosts[0].name][gpu];
    }
  }
  std::map<std::string, int> slow;
  for (auto& [host, counts] : slow_pairs) {
    std::erase_if(counts, [](const auto& each) { return each.second < 2; });
    if (counts.size() == 1) slow[host] = counts.begin()->first;
  }
  return slow;
}

stage::Finding slow_inside(const Host& host, const stage::Judged& judged) {
  const bool by_peers = judged.yardstick == stage::Yardstick::peers;
  const std::string theirs = fmt::format(
      "{} {} GB/s", by_peers ? "its peers'" : "its type's least,", format_number(judged.against));
  return {
      .check = inside_check,
      .host = host.name,
      .yardstick = judged.yardstick,
      .text = judged.level > 0
                  ? fmt::format("reaches {} GB/s in an all-reduce inside the host, {:.0f}% of {}",
                                format_number(judged.level), 100 * judged.level / judged.against,
                                theirs)
                  : "cannot finish an all-reduce inside the host, against " + theirs,
      .measured = judged.level,
      .against = judged.against,
      .unit = "GB/s",
      .confirmed = judged.standing == stage::Standing::slow};
}

}  // namespace

void examine_insides(Inquiry& inquiry) {
  if (inquiry.gauge.gpus < 2) return;
  const Hosts& hosts = inquiry.hosts;
  std::vector<Load> loads;
  for (const Host& host : hosts) loads.push_back({Load::Shape::inside, {host}});
  std::vector<std::vector<double>> samples(hosts.size());
  std::vector<stage::Judged> judged;
  const stage::Bar bar{.of_type = inquiry.terms.expected.host_busbw_gb_per_s};
  do {
    const std::vector<Reading> readings = inquiry.measure("inside each host", loads);
    if (judged.empty() && std::ranges::none_of(readings, [](const Reading& reading) {
          return reading.bits_per_s || reading.is_wrong;
        })) {
      // What fails everywhere is more likely the software's fault than the hardware's.
      inquiry.found.unchecked.push_back({inside_check, {}, readings[0].text, true});
      return;
    }
    for (std::size_t i = 0; i < hosts.size(); ++i) {
      samples[i].push_back(readings[i].rate() / 8e9);
    }
    judged = stage::judge_speeds(samples, bar);
  } while (stage::any_in_doubt(judged) && samples[0].size() < stage::most_measurements &&
           (samples[0].size() < 3 || inquiry.is_before(inside_share_of_budget)));

  Hosts slow;
  const Host* sound = nullptr;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    if (judged[i].standing == stage::Standing::slow) slow.push_back(hosts[i]);
    if (judged[i].standing == stage::Standing::sound) sound = &hosts[i];
  }
  std::map<std::string, int> slow_gpus;
  if (!slow.empty() && sound != nullptr && inquiry.is_before(0.5)) {
    slow_gpus = find_slow_gpus(inquiry, slow, *sound);
  }
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const std::string& name = hosts[i].name;
    inquiry.found.figures.push_back({inside_check, name, "", judged[i].level, "GB/s"});
    if (judged[i].standing == stage::Standing::sound) continue;
    stage::Finding finding = slow_inside(hosts[i], judged[i]);
    if (slow_gpus.contains(name)) {
      finding.part = stage::Part::gpu;
      finding.device = fmt::format("GPU {}", slow_gpus.at(name));
    }
    if (judged[i].yardstick == stage::Yardstick::peers) inquiry.set_aside.insert(name);
    inquiry.claim(std::move(finding), [&](const auto& trial) { return trial.involves(name); });
  }
}

}  // namespace shakedown::fabric
