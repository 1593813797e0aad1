#include <filesystem>
#include <map>

#include "os/files.h"
#include "place/commands.h"
#include "place/parts.h"
#include "topology/launch_files.h"

namespace shakedown::place {
namespace {

struct PlacedSizes : topology::Plan {
  std::string dimension_order;
  double dp_bytes = 0;
  double pp_bytes = 0;
};
SHAKEDOWN_FIELDS(PlacedSizes, hosts, gpus_per_host, tp, cp, ep, dp, pp, dimension_order, dp_bytes,
                 pp_bytes)

struct BreachedLimit {
  // "zone", or its number.
  std::string layer;
  std::size_t most = 0;
  std::size_t spanned = 0;
};
SHAKEDOWN_FIELDS(BreachedLimit, layer, most, spanned)

struct WrittenFile {
  std::string path;
  std::optional<std::string> launch_line;
};
SHAKEDOWN_FIELDS(WrittenFile, path, launch_line)

struct PlacedJob {
  Flat<topology::PlaceResult> result;
  PlacedSizes plan;
  std::optional<std::vector<double>> lower_bound_bytes;
  std::vector<topology::BottomNode> bottom_nodes;
  std::vector<BreachedLimit> breaches;
  // By kind, with --out.
  Sometimes<std::map<std::string, WrittenFile>> files;
};
SHAKEDOWN_FIELDS(PlacedJob, result, plan, lower_bound_bytes, bottom_nodes, breaches, files)

PlacedJob record_of(const Topology& tree, const topology::PlaceRequest& request,
                    const topology::PlaceResult& result) {
  PlacedJob job{.result = result,
                .plan = {result.plan, topology::dimension_order_text(result.plan.dimensions),
                         request.dp_bytes, request.pp_bytes},
                .bottom_nodes = topology::bottom_nodes_of(tree, result)};
  if (result.lower_bound_bytes.size() == result.layers.size())
    job.lower_bound_bytes = result.lower_bound_bytes;
  for (const auto& [limit, spanned] : result.breaches) {
    job.breaches.push_back(
        {limit.layer == 0 ? "zone" : std::to_string(limit.layer), limit.most, spanned});
  }
  return job;
}

void refuse_to_overwrite_topology(const Arguments& arguments, const std::string& path) {
  for (const std::string& input : arguments.all("TOPOLOGY")) {
    std::error_code missing;
    if (!std::filesystem::equivalent(input, path, missing)) continue;
    throw bad_input({"--out"}, "this would overwrite the input " + input, "choose another folder");
  }
}

Lines write_launch_files(const Arguments& arguments, const Topology& tree, PlacedJob& job) {
  if (arguments.text("--out").empty()) throw bad_input({"--out"}, "it is empty", "name a folder");
  std::map<std::string, WrittenFile>& written = job.files.emplace();
  if (!job.breaches.empty()) return {{"No files were written."}};
  // The launch lines then work from any directory.
  const std::string folder = std::filesystem::absolute(arguments.text("--out")).lexically_normal();
  const std::vector<topology::LaunchFile> files = topology::launch_files(tree, job.result, folder);
  for (const topology::LaunchFile& file : files) refuse_to_overwrite_topology(arguments, file.path);
  Lines lines{{"Written to " + folder + ", each with the line that uses it:"}};
  for (const topology::LaunchFile& file : files) {
    os::write_file_atomically(file.path, file.content);
    written[file.kind].path = file.path;
    lines.items.push_back("  " + os::Path(file.path).filename().string());
    if (file.launch_line.empty()) continue;
    written[file.kind].launch_line = file.launch_line;
    lines.items.push_back("    " + file.launch_line);
  }
  return lines;
}

Answer<PlacedJob> answer_place(const Arguments& arguments) {
  const Topology tree = topology_from(arguments);
  Answer<PlacedJob> answer{.warnings = tree.warnings};
  const topology::PlaceRequest request = place_request_from(arguments, tree, answer.warnings);
  const topology::PlaceResult result = topology::place(tree, request);
  answer.warnings.insert(answer.warnings.end(), result.warnings.begin(), result.warnings.end());
  answer.record = record_of(tree, request, result);
  answer.shown = placement_summary(tree, request, result, answer.record.bottom_nodes);
  if (!result.breaches.empty()) answer.exit = ExitCode::rejected;
  if (arguments.has("--out"))
    answer.shown.emplace_back(write_launch_files(arguments, tree, answer.record));
  return answer;
}

}  // namespace

Command place_command() {
  std::vector<Option> options = {
      {.name = "TOPOLOGY", .help = "Files that say where the hosts sit", .many = true}};
  for (const Option& option : place_request_options()) options.push_back(option);
  options.push_back(
      {"--out", "DIR", "Write the files for mpirun, srun and torchrun, and the rank map"});
  for (const Option& option : topology_source_options()) options.push_back(option);
  return {.name = "place",
          .summary = "Choose hosts and order ranks so that the fewest bytes cross the network",
          .example = "place topology.json --use 32 --tp 8 --pp 4 --dp-bytes 30GB --pp-bytes 4GB",
          .options = options,
          .answer = answer_place};
}

}  // namespace shakedown::place
