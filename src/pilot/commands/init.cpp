#include <fmt/format.h>

#include "core/json.h"
#include "core/text.h"
#include "fleet/host_pool.h"
#include "pilot/commands.h"
#include "pilot/proposal.h"

namespace shakedown::pilot {
namespace {

// Relative where the hosts file is beside or below the recipe, so that the two can move together.
std::string hosts_path_for_recipe(const os::Path& hosts, const os::Path& recipe) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(hosts, ignored)) {
    throw bad_input({"--hosts"},
                    in_quotes(hosts.string()) + " is not a file that a recipe can name",
                    "save the hosts in a file, and give its path");
  }
  const os::Path absolute = std::filesystem::absolute(hosts).lexically_normal();
  const os::Path relative = absolute.lexically_relative(
      std::filesystem::absolute(recipe).lexically_normal().parent_path());
  return (relative.string().starts_with("..") ? absolute : relative).string();
}

Reply answer_init(const Arguments& arguments) {
  const std::string out = arguments.text("--out");
  std::error_code ignored;
  if (out != "-" && std::filesystem::exists(std::filesystem::symlink_status(out, ignored))) {
    throw bad_input({out}, "this already exists", "move it away, or name another file with --out");
  }
  const std::optional<std::string> hosts_file = arguments.find("--hosts");
  std::optional<std::string> hosts_path;
  if (hosts_file) hosts_path = hosts_path_for_recipe(*hosts_file, out);
  const std::optional<fleet::HostPool> pool = fleet::find_host_pool(hosts_file);
  if (!pool) {
    throw bad_input({}, "no hosts are known",
                    "give --hosts FILE, or run inside a Slurm allocation or `shakedown lab`");
  }
  const Proposal proposal = propose_placements(pool->hosts);
  const std::string recipe = proposed_recipe(proposal, hosts_path, arguments.find("--command"));
  Reply reply{.json = {{"recipe", nullptr},
                       {"baseline", names_of(proposal.baseline)},
                       {"candidate", names_of(proposal.candidate)},
                       {"text", recipe}},
              .text = recipe,
              .warnings = proposal.warnings};
  if (out == "-") return reply;
  os::write_file_atomically(out, recipe);
  reply.json["recipe"] = std::filesystem::absolute(out).lexically_normal().string();
  reply.text =
      fmt::format("Wrote {}: {}, from {}.\nCheck its [job], then: shakedown pilot {} --dry-run\n",
                  out, proposal.summary, pool->source, shell_quote(out));
  return reply;
}

}  // namespace

Command init_command() {
  return {.name = "init",
          .summary = "Write a commented recipe for the largest fair pilot on your hosts",
          .example = "init --hosts hosts.txt",
          .options = {{.name = "--hosts",
                       .value = "FILE",
                       .help = "The hosts file (default: the lab, or the Slurm allocation)"},
                      {.name = "--command",
                       .value = "TEXT",
                       .help = "The training command (default: the built-in step replay)"},
                      {.name = "--out",
                       .value = "FILE",
                       .help = "The recipe to write, or - to print it",
                       .fallback = "pilot.toml"}},
          .answer = answer_init};
}

}  // namespace shakedown::pilot
