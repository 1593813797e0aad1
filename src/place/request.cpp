#include "place/request.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "core/host.h"
#include "core/json.h"
#include "core/text.h"
#include "core/units.h"
#include "formats/host_names.h"
#include "options/large_count.h"
#include "topology/volumes.h"

namespace shakedown::place {
namespace {

constexpr std::int64_t largest_place_size = 100'000'000;

double parse_step_volume(std::string_view text) {
  const std::optional<double> bare = parse_finite(text);
  const double bytes = bare ? *bare : static_cast<double>(parse_size(text).count);
  if (bytes >= 0 && bytes <= 1e14) return bytes;
  throw bad_input({}, in_quotes(text) + " is out of range", "give a size from 0 to 100TB");
}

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
  const double bytes = topology::modelled_pp_bytes(plan, values[0], values[1] * values[2]);
  if (bytes <= 1e14) return bytes;
  throw bad_input({"--global-batch"}, "this shape sends over 100 TB from each host in a step",
                  "count the batch in sequences, not in tokens");
}

void set_step_volumes(const Arguments& arguments, const topology::Plan& plan,
                      topology::PlaceRequest& request, std::vector<std::string>& warnings) {
  std::optional<double> ring;
  if (arguments.has("--params")) {
    ring = topology::modelled_dp_bytes(plan, arguments.parsed("--params", parse_model_parameters));
  }
  std::optional<double> pipeline = pp_bytes_from_shape(arguments, plan);
  if (arguments.has("--dp-bytes")) ring = arguments.parsed("--dp-bytes", parse_step_volume);
  if (arguments.has("--pp-bytes")) pipeline = arguments.parsed("--pp-bytes", parse_step_volume);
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

}  // namespace

std::vector<Option> place_request_options() {
  return {
      {"--use", "N", "Hosts to use; the rest are spares. By default all"},
      {"--gpus-per-host", "N", "Ranks on each host, unless all hosts declare their slots", "8"},
      {"--tp", "N", "Tensor size; by default one host"},
      {"--cp", "N", "Context size; by default 1"},
      {"--pp", "N", "Pipeline size; by default what --dp leaves, or 1"},
      {"--dp", "N", "Data size; by default what the other sizes leave"},
      {"--ep", "N", "Expert size, which divides the ranks of a stage; by default 1"},
      {"--order", "DIMENSIONS", "Rank order, fastest first", "tp-cp-ep-dp-pp"},
      {"--dp-bytes", "SIZE", "From a host to the next in its ring, each step; 1GB if unknown"},
      {"--pp-bytes", "SIZE", "From a host to the next stage, each step; 100MB if unknown"},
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
  };
}

topology::PlaceRequest place_request_from(const Arguments& arguments, const Topology& tree,
                                          std::vector<std::string>& warnings) {
  const auto size = [&](const std::string& flag) -> std::optional<std::int64_t> {
    if (!arguments.has(flag)) return std::nullopt;
    return arguments.integer(flag, 1, largest_place_size);
  };
  topology::PlaceRequest request{
      .use = size("--use"),
      .gpus_per_host = gpus_per_host_from(arguments, tree),
      .tp = size("--tp"),
      .cp = size("--cp"),
      .pp = size("--pp"),
      .dp = size("--dp"),
      .ep = size("--ep"),
      .dimensions = arguments.parsed("--order", topology::parse_dimension_order),
      .exclude = excluded_names(arguments),
      .limits = spread_limits_from(arguments)};
  if (const std::optional<std::string> path = arguments.find("--previous")) {
    request.previous = formats::read_host_names(*path);
    if (request.previous.empty()) {
      throw bad_input({*path}, "the previous order lists no hosts",
                      "give the output of `shakedown place --json`, or one host a line");
    }
  }
  set_step_volumes(arguments, topology::plan_for(tree, request), request, warnings);
  return request;
}

}  // namespace shakedown::place
