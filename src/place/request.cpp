#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iterator>
#include <set>

#include "cloud/live_topology.h"
#include "core/text.h"
#include "fleet/slurm.h"
#include "formats/hosts_file.h"
#include "formats/topology/topology_reader.h"
#include "options/large_count.h"
#include "place/parts.h"
#include "topology/job_shape.h"

namespace shakedown::place {
namespace {

// What a host sends in a step is modelled for a dense transformer with 16-bit values.
constexpr double bytes_per_model_value = 2;

// A ring all-reduce of the gradients that the host holds.
double modelled_dp_bytes(const topology::Plan& plan, double parameters) {
  const double share_of_stage =
      std::min(1.0, static_cast<double>(plan.gpus_per_host) / static_cast<double>(plan.tp));
  const double held = parameters / static_cast<double>(plan.pp) * share_of_stage;
  const auto ring = static_cast<double>(plan.dp * plan.cp);
  return std::round(2 * (ring - 1) / ring * held * bytes_per_model_value);
}

// The host's share of the activations, and of their gradients on the way back.
double modelled_pp_bytes(const topology::Plan& plan, double hidden_size, double tokens_per_step) {
  if (plan.pp == 1) return 0;
  const double hosts_per_stage =
      std::max(1.0, static_cast<double>(plan.hosts) / static_cast<double>(plan.pp));
  return std::round(2 * tokens_per_step * hidden_size * bytes_per_model_value / hosts_per_stage);
}

constexpr std::int64_t largest_place_size = 100'000'000;

double parse_model_parameters(std::string_view text) {
  const double count = parse_large_count(text).value_or(0);
  if (count >= 1000 && count <= 2e13) return count;
  throw bad_input({}, in_quotes(text) + " is not a model's number of parameters",
                  "write it as 70B, 350M or 7e10");
}

std::vector<std::string> excluded_names(const Arguments& arguments) {
  std::vector<std::string> names;
  for (const std::string& value : arguments.all("--exclude")) {
    if (value.empty()) continue;
    std::error_code ignored;
    const bool is_file = value == "-" || contains(value, "/") || value.ends_with(".txt") ||
                         value.ends_with(".json") || value.ends_with(".csv") ||
                         std::filesystem::is_regular_file(value, ignored);
    std::ranges::move(is_file ? formats::read_host_names(value)
                              : located({"--exclude"}, [&] { return expand_host_list(value); }),
                      std::back_inserter(names));
  }
  return names;
}

std::vector<topology::SpreadLimit> spread_limits_from(const Arguments& arguments) {
  std::vector<topology::SpreadLimit> limits;
  if (arguments.has("--max-zones")) {
    const std::int64_t most = arguments.integer("--max-zones", 1, largest_place_size);
    limits.push_back({0, static_cast<std::size_t>(most)});
  }
  for (const std::string& text : arguments.list("--max-groups")) {
    const std::vector<std::string_view> parts = split(text, '=');
    const bool is_zone = to_lower(trim(parts.front())) == "zone";
    const std::int64_t layer = parse_integer(trim(parts.front())).value_or(0);
    const std::int64_t most = parse_integer(trim(parts.back())).value_or(0);
    if (parts.size() != 2 || (layer < 1 && !is_zone) || most < 1) {
      throw bad_input({"--max-groups"}, in_quotes(text) + " is not of the form LAYER=N",
                      "count layers from 1 at the top: 2=4 allows four nodes of the second layer");
    }
    limits.push_back({static_cast<std::size_t>(layer), static_cast<std::size_t>(most)});
  }
  return limits;
}

// One slot is what a hosts file means by saying nothing, so it overrules nothing.
std::int64_t gpus_per_host_from(const Arguments& arguments, const Topology& tree) {
  const int declared = tree.hosts.empty() ? 1 : tree.hosts[0].slots.value_or(1);
  const auto agrees = [&](const SitedHost& host) { return host.slots == declared; };
  if (!arguments.has("--gpus-per-host") && declared > 1 &&
      std::ranges::all_of(tree.hosts, agrees)) {
    return declared;
  }
  return arguments.integer("--gpus-per-host", 1, 4096);
}

std::optional<double> pp_bytes_from_shape(const Arguments& arguments, const topology::Plan& plan) {
  const std::vector<std::string> flags = {"--hidden", "--seq-len", "--global-batch"};
  if (std::ranges::none_of(flags, [&](const auto& flag) { return arguments.has(flag); })) return {};
  std::vector<double> values;
  for (const std::string& flag : flags) {
    if (!arguments.has(flag)) {
      throw bad_input({flag}, "it is missing from the model's shape",
                      "give --hidden, --seq-len and --global-batch together, or --pp-bytes");
    }
    values.push_back(static_cast<double>(arguments.integer(flag, 1, largest_place_size)));
  }
  const double bytes = modelled_pp_bytes(plan, values[0], values[1] * values[2]);
  if (bytes <= 1e14) return bytes;
  throw bad_input({"--global-batch"}, "this shape sends over 100 TB from each host in a step",
                  "count the batch in sequences, not in tokens");
}

void set_step_volumes(const Arguments& arguments, const topology::Plan& plan,
                      const topology::JobShape& shape, topology::PlaceRequest& request,
                      std::vector<std::string>& warnings) {
  std::optional<double> ring;
  if (arguments.has("--params")) {
    ring = modelled_dp_bytes(plan, arguments.parsed("--params", parse_model_parameters));
  }
  std::optional<double> pipeline = pp_bytes_from_shape(arguments, plan);
  if (shape.dp_bytes) ring = shape.dp_bytes;
  if (shape.pp_bytes) pipeline = shape.pp_bytes;
  request.dp_bytes = ring.value_or(request.dp_bytes);
  request.pp_bytes = pipeline.value_or(request.pp_bytes);
  if (plan.pp == 1 || plan.dp * plan.cp == 1) return;
  const std::string consequence = "is assumed, and the best order depends on it";
  if (!ring) warnings.push_back(fmt::format("--dp-bytes {}; give it, or --params", consequence));
  if (!pipeline) {
    warnings.push_back(fmt::format(
        "--pp-bytes {}; give it, or --hidden, --seq-len and --global-batch", consequence));
  }
}

std::vector<Option> live_topology_options() {
  std::vector<Option> options = {
      {.name = "--instance-ids", .value = "ID", .help = "Only these instances", .many = true},
      {.name = "--placement-group",
       .value = "NAME",
       .help = "Only the instances of this placement group",
       .many = true}};
  return cloud::with_aws_options(options);
}

// Split at white space too, as "$(aws ... --output text)" gives them.
std::vector<std::string> typed_instance_ids(const Arguments& arguments) {
  std::vector<std::string> ids;
  std::set<std::string> seen;
  for (const std::string& value : arguments.list("--instance-ids")) {
    for (const std::string_view id : split_words(value)) {
      if (!id.starts_with("i-")) {
        throw bad_input({"--instance-ids"}, in_quotes(id) + " is not an instance id",
                        "give ids such as i-0123456789abcdef0, or the names in a hosts file");
      }
      if (!seen.emplace(id).second) {
        throw bad_input({"--instance-ids"}, "duplicate instance " + in_quotes(id),
                        "give each id once");
      }
      ids.emplace_back(id);
    }
  }
  if (ids.empty() && arguments.has("--instance-ids")) {
    throw bad_input({"--instance-ids"}, "the list is empty", "give at least one id");
  }
  return ids;
}

}  // namespace

std::vector<Option> place_options() {
  std::vector<Option> options = {
      {.name = "TOPOLOGY", .help = "Files that say where the hosts sit", .many = true},
      {"--use", "N", "Hosts to use; the rest are spares. By default all"},
      {"--gpus-per-host", "N", "Ranks on each host, unless all hosts declare their slots", "8"},
      {"--params", "N", "The model's parameters, such as 70B; gives --dp-bytes"},
      {"--hidden", "N", "The model's hidden size; with the next two it gives --pp-bytes"},
      {"--seq-len", "N", "Tokens in a sequence"},
      {"--global-batch", "N", "Sequences in a step"},
      {.name = "--exclude", .value = "FILE|NAMES", .help = "Hosts to leave out", .many = true},
      {"--previous", "FILE", "An earlier order, whose usable hosts keep their ranks"},
      {"--max-zones", "N", "Exit 1 if the job cannot keep to this many zones"},
      {.name = "--max-groups",
       .value = "LAYER=N",
       .help = "The same for the nodes of a layer; 1 is the top",
       .many = true},
      {"--out", "DIR", "Write the files for mpirun, srun and torchrun, and the rank map"},
      {"--aws", "", "Ask AWS for the topology, through the aws command"}};
  std::ranges::move(flags_of<topology::JobShape>(), std::inserter(options, options.begin() + 3));
  std::ranges::move(live_topology_options(), std::back_inserter(options));
  return options;
}

Topology topology_from(const Arguments& arguments) {
  std::vector<formats::TopologyFile> files =
      formats::read_topology_files(arguments.all("TOPOLOGY"));
  if (arguments.has("--aws")) {
    const cloud::InstanceChoice choice{typed_instance_ids(arguments),
                                       arguments.all("--placement-group")};
    std::ranges::move(cloud::fetch_topology(cloud::aws_options_from(arguments), choice),
                      std::back_inserter(files));
    return formats::join_topology(files);
  }
  for (const Option& option : live_topology_options()) {
    if (!arguments.has(option.name)) continue;
    throw bad_input({option.name}, "it goes with --aws", "add --aws, or leave it out");
  }
  if (!files.empty()) return formats::join_topology(files);
  if (const auto live = fleet::slurm_topology()) return formats::join_topology({*live});
  throw bad_input(
      {"TOPOLOGY"}, "no topology is given",
      "name a file, or ask AWS with --aws, or run in an allocation of a Slurm that has one");
}

topology::PlaceRequest place_request_from(const Arguments& arguments, const Topology& tree,
                                          std::vector<std::string>& warnings) {
  topology::JobShape shape;
  read_flags(settings_of(shape), arguments);
  topology::PlaceRequest request = topology::request_for(shape);
  if (arguments.has("--use")) request.use = arguments.integer("--use", 1, largest_place_size);
  request.gpus_per_host = gpus_per_host_from(arguments, tree);
  request.exclude = excluded_names(arguments);
  request.limits = spread_limits_from(arguments);
  if (const std::optional<std::string> path = arguments.find("--previous")) {
    request.previous = formats::read_host_names(*path);
    if (request.previous.empty()) {
      throw bad_input({*path}, "the previous order lists no hosts",
                      "give the output of `shakedown place --json`, or one host a line");
    }
  }
  set_step_volumes(arguments, topology::plan_for(tree, request), shape, request, warnings);
  return request;
}

}  // namespace shakedown::place
