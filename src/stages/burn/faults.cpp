// What is wrong with a device whatever its speed: errors, wrong words, throttling and its link.

#include <fmt/format.h>

#include <algorithm>

#include "core/hardware.h"
#include "core/text.h"
#include "stages/burn/judge.h"

namespace shakedown::burn {
namespace {

// A sound GPU may touch its thermal limit for a moment.
constexpr double most_throttled_share = 0.1;

std::string describe_link(const PcieLink& link) {
  return fmt::format("generation {} x{}", link.generation, link.width);
}

// One way, before overheads.
double link_gb_per_s(const PcieLink& link) {
  return link.width * 0.25 * static_cast<double>(1U << std::clamp(link.generation - 1, 0, 8));
}

class FaultSearch {
 public:
  FaultSearch(const Burn& burn, Sightings& sightings, stage::Examination& examination)
      : burn_(burn), sightings_(sightings), examination_(examination) {
    for (const TestedDevice* device : burn.devices()) {
      for (const Burnt& burnt : device->rounds) {
        if (!burnt.failure) ++finished_[device->identity.kind];
        if (burnt.watched.link) ++links_[peer_group_of(device->identity)][*burnt.watched.link];
      }
    }
  }

  void examine(const TestedHost& host, const TestedDevice& device) {
    for (std::size_t round = 0; round < device.rounds.size(); ++round) {
      const Burnt& burnt = device.rounds[round];
      if (burnt.failure) note_failure(device, round, *burnt.failure);
      if (burnt.wrong_words > 0) {
        see(device, round, "memory",
            fmt::format("read back {} from {} of its memory",
                        counted(burnt.wrong_words, "wrong word"),
                        format_size(burnt.memory_tested)));
      }
      check_throttling(device, round);
      check_errors(device, round);
      check_link(device, round, host.copies.at(round));
    }
    note_what_was_seen(device);
  }

  void examine_copies(const TestedHost& host) {
    for (std::size_t round = 0; round < host.copies.size(); ++round) {
      const Copies& copies = host.copies[round];
      std::vector<std::string> faults;
      for (const Copy& copy : copies.made) {
        if (copy.wrong_words == 0) continue;
        faults.push_back(fmt::format(
            "{} from GPU {} to {}", counted(copy.wrong_words, "wrong word"), copy.from,
            copy.to == copy.from ? "the host and back" : fmt::format("GPU {}", copy.to)));
      }
      if (copies.failure && copies.failure->is_of_device && has_sound_copies()) {
        faults.push_back(copies.failure->cause);
      } else if (copies.failure) {
        add_unchecked(examination_.unchecked, {"copies", {host.name}, copies.failure->cause, true});
      }
      if (faults.empty()) continue;
      stage::Finding& finding =
          see(host.devices.front(), round, "copies", "fails at copies: " + list_briefly(faults, 3))
              .finding;
      finding.part = stage::Part::host;
      finding.device.clear();
    }
  }

 private:
  bool has_sound_copies() const {
    return std::ranges::any_of(burn_.hosts, [](const TestedHost& host) {
      return !host.copies.empty() && !host.copies[0].failure && !host.copies[0].made.empty();
    });
  }

  Sighting& see(const TestedDevice& device, std::size_t round, const std::string& check,
                std::string text) {
    return sightings_.emplace_back(
        Sighting{round, finding_about(burn_, device, check, std::move(text))});
  }

  // Where no like device gets through, the fault may be ours.
  void note_failure(const TestedDevice& device, std::size_t round, const Failure& failure) {
    if (failure.is_of_device && finished_[device.identity.kind] > 0) {
      see(device, round, "load", "failed under load: " + failure.cause);
    } else {
      add_unchecked(examination_.unchecked, {"compute", {device.host}, failure.cause, true});
    }
  }

  void check_throttling(const TestedDevice& device, std::size_t round) {
    const Watched& watched = device.rounds[round].watched;
    if (watched.throttled_readings <= most_throttled_share * watched.readings) return;
    Sighting& sighting = see(device, round, "throttling",
                             fmt::format("was held down by {} for {}% of its time under load",
                                         join(watched.throttled_by, " and "),
                                         100 * watched.throttled_readings / watched.readings));
    sighting.finding.evidence = {describe_sensors(watched)};
    sighting.may_pass = true;
  }

  void check_errors(const TestedDevice& device, std::size_t round) {
    const Watched& watched = device.rounds[round].watched;
    for (const auto& [count, noun, is_fault] :
         {std::tuple{&ErrorCounts::uncorrected, "uncorrected memory error", true},
          std::tuple{&ErrorCounts::remapped_rows, "remapped memory row", true},
          std::tuple{&ErrorCounts::corrected, "corrected memory error", false},
          std::tuple{&ErrorCounts::pcie_replays, "PCIe replay", false}}) {
      const auto before = watched.before.*count;
      const auto after = watched.after.*count;
      if (!before || !after || *after <= *before) continue;
      const std::string text = fmt::format(
          "had {} under load",
          counted(static_cast<std::size_t>(*after - *before), "new " + std::string(noun)));
      if (!is_fault) {
        examination_.warnings.push_back(
            fmt::format("{} of {} {}.", device.identity.name, device.host, text));
        continue;
      }
      stage::Finding& finding = see(device, round, "new-errors", text).finding;
      finding.evidence = {fmt::format("NVML counted {} before and {} after", *before, *after)};
      // The GPU's own count stays for anyone to read.
      finding.confirmed = true;
    }
  }

  void check_link(const TestedDevice& device, std::size_t round, const Copies& copies) {
    const Watched& watched = device.rounds[round].watched;
    const auto copy = std::ranges::find_if(copies.made, [&](const Copy& each) {
      return each.from == device.identity.index && each.to == each.from;
    });
    // An idle link narrows, so it is judged only where it has carried copies.
    if (copy == copies.made.end() || !watched.link) return;
    const PcieLink link = std::max(*watched.link, copy->link.value_or(PcieLink{}));
    // On Grace the copies take NVLink, and the PCIe link has one lane by design.
    if (std::ranges::max(copy->gb_per_s) > 1.1 * link_gb_per_s(link)) return;
    const auto by_count = [](const auto& entry) { return std::pair{entry.second, entry.first}; };
    const PcieLink usual =
        std::ranges::max_element(links_[peer_group_of(device.identity)], {}, by_count)->first;
    const PcieLink full = watched.full_link.value_or(link);
    const bool is_odd = link_gb_per_s(link) < link_gb_per_s(usual);
    if (!is_odd && link_gb_per_s(link) >= link_gb_per_s(full)) return;
    const std::string text = fmt::format(
        "has a PCIe link of {} under load, where {} {}", describe_link(link),
        is_odd ? "its peers have" : "it can have", describe_link(is_odd ? usual : full));
    // Some servers are a generation behind their GPUs, and some give each card fewer lanes.
    const bool is_by_design =
        !is_odd && link.generation + 1 >= full.generation &&
        (link.width >= full.width || !find_accelerator(device.identity.model));
    if (is_by_design) {
      const std::string warning = fmt::format("Each {} {}.", device.identity.model, text);
      if (std::ranges::count(examination_.warnings, warning) == 0) {
        examination_.warnings.push_back(warning);
      }
      return;
    }
    Sighting& sighting = see(device, round, "pcie-link", text);
    sighting.finding.yardstick = is_odd ? stage::Yardstick::peers : stage::Yardstick::type;
    sighting.may_pass = true;
  }

  void note_what_was_seen(const TestedDevice& device) {
    const auto whole =
        std::ranges::find_if(device.rounds, [](const Burnt& burnt) { return !burnt.failure; });
    if (whole == device.rounds.end()) return;
    examination_.figures.push_back({"memory", device.host, device.identity.name});
    if (!burn_.on_gpus) return;
    const Watched& watched = whole->watched;
    for (const auto& [check, was_seen] :
         {std::pair{"throttling", watched.readings > 0},
          std::pair{"new-errors", watched.before.uncorrected && watched.after.uncorrected},
          std::pair{"pcie-link", watched.link.has_value()}}) {
      if (was_seen) {
        examination_.figures.push_back({check, device.host, device.identity.name});
      } else {
        add_unchecked(examination_.unchecked, {check, {device.host}, "NVML does not report it"});
      }
    }
  }

  const Burn& burn_;
  Sightings& sightings_;
  stage::Examination& examination_;
  // Rounds without a failure, by kind.
  std::map<std::string, int> finished_;
  // How often each link was seen, by group of peers.
  std::map<std::string, std::map<PcieLink, int>> links_;
};

}  // namespace

void look_for_faults(const Burn& burn, Sightings& sightings, stage::Examination& examination) {
  FaultSearch search{burn, sightings, examination};
  for (const TestedHost& host : burn.hosts) {
    for (const TestedDevice& device : host.devices) search.examine(host, device);
    search.examine_copies(host);
  }
}

}  // namespace shakedown::burn
