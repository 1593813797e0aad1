
#include "stage/stage.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "collective/nccl/job_library.h"
#include "core/text.h"

namespace shakedown::stage {

std::vector<Placement> Placements::sides() const {
  if (baseline) return {*baseline, candidate};
  return {candidate};
}

Hosts Placements::hosts() const {
  Hosts all;
  std::set<std::string> seen;
  for (const Placement& side : sides()) {
    for (const Host& host : side.hosts) {
      if (seen.insert(host.name).second) all.push_back(host);
    }
  }
  return all;
}

Environment env_of_both_sides(const Placements& placements) {
  Environment env = placements.candidate.env;
  const Environment& other =
      placements.baseline ? placements.baseline->env : placements.candidate.env;
  std::erase_if(env, [&](const auto& entry) {
    const auto twin = other.find(entry.first);
    return twin == other.end() || twin->second != entry.second || contains(entry.second, "{");
  });
  return env;
}

Environment with_job_python(Environment env, const job::JobSpec& job) {
  static const RE2 program(
      R"((?:^|[\s"'])([\w./+-]*bin/)(?:(python[\d.]*)|torchrun|deepspeed|accelerate|activate)\b)");
  const auto* command = std::get_if<std::string>(&job.work);
  if (command == nullptr) return env;
  std::string folder;
  std::string name;
  if (!RE2::PartialMatch(*command, program, &folder, &name)) {
    if (!contains(*command, "uv run ")) return env;
    folder = ".venv/bin/";
  }
  env.emplace(collective::job_python_variable,
              os::Path(job.directory) / folder / (name.empty() ? "python" : name));
  return env;
}

double most_sent_bytes_per_s(const Context& context, int streams) {
  // What a P5 gets with one address.
  constexpr double most_tcp_bits_per_s = 100e9;
  if (context.host_rate) return context.host_rate->bits_per_s / 8;
  return std::min(streams * assumed_stream_rate.bits_per_s, most_tcp_bits_per_s) / 8;
}

std::optional<std::string> why_skipped(const Stage& stage, const Context& context) {
  if (stage.read_options != nullptr && !context.options.is_on(stage.name)) {
    return "the recipe turns it off";
  }
  return stage.why_idle ? stage.why_idle(context) : std::nullopt;
}

Gate gate_from(const std::string& stage, const Error& error) {
  return {stage, error.what(), error.next_step + "; then go on with --resume"};
}

std::optional<Gate> gate_for_lost_hosts(const std::string& stage, const Context& context,
                                        fleet::Fleet& fleet) {
  // A host that died while idle must be noticed now, not charged to the next run.
  while (fleet.next_event(os::Deadline(Seconds{0.02}))) {
  }
  std::vector<std::string> lost;
  for (const Host& host : context.placements.hosts()) {
    if (fleet.is_lost(host.name)) lost.push_back(host.name);
  }
  const std::optional<Error> first = lost.empty() ? std::nullopt : fleet.loss(lost.front());
  if (!first) return std::nullopt;
  Gate gate = gate_from(stage, *first);
  if (lost.size() > 1) gate.cause += " (lost in all: " + list_briefly(lost) + ")";
  return gate;
}

}  // namespace shakedown::stage
