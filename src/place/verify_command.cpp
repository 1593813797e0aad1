#include <fmt/format.h>

#include "core/json.h"
#include "core/text.h"
#include "document/table.h"
#include "fleet/rank_probe.h"
#include "formats/intended_order.h"
#include "formats/rank_lines.h"
#include "os/process.h"
#include "place/commands.h"

namespace shakedown::place {
namespace {

std::vector<topology::SeenRank> probe_ranks(const Arguments& arguments, Reply& reply) {
  const Seconds limit = arguments.parsed("--timeout", parse_duration);
  const os::Finished probe = os::run({.argv = fleet::with_rank_probe(arguments.command)}, limit);
  std::vector<topology::SeenRank> seen =
      formats::probed_ranks_in(probe.output + "\n" + probe.errors);
  if (probe.succeeded()) return seen;
  const std::string cause = fmt::format(
      "{} {}", arguments.command[0],
      probe.status ? os::describe(*probe.status) : "did not end within " + format_duration(limit));
  const std::string said{trim(probe.errors.substr(0, 1000))};
  if (seen.empty()) {
    throw could_not_run(
        said.empty() ? cause : cause + ":\n    " + replace_all(said, "\n", "\n    "),
        "give the job's launch line without its program, and check that it can start one");
  }
  reply.warnings.push_back(cause);
  return seen;
}

std::string verification_text(const topology::Verification& result) {
  constexpr std::size_t most_rows = 32;
  if (result.check.state == order_verified) return "Verified: " + result.check.text + ".\n";
  if (result.check.state == order_unverified) {
    return "Cannot tell: " + result.check.text +
           ".\nIt takes a line from every rank (the probe's, or NCCL's under NCCL_DEBUG=INFO), and "
           "an "
           "order that names hosts as they name themselves.\n";
  }
  Table table{.header = {"rank", "meant for", "ran on"}};
  for (const topology::MisplacedRank& wrong : result.mismatches) {
    if (table.rows.size() == most_rows) break;
    table.rows.push_back(
        {std::to_string(wrong.rank), wrong.intended_host.value_or("-"), wrong.actual_host});
  }
  std::string text = "Mismatch: " + result.check.text + ".\n";
  if (!table.rows.empty()) text += "\n" + to_terminal(table);
  if (result.mismatches.size() > most_rows) text += "--json lists them all.\n";
  return text + "\nStart the job with the launch line that `shakedown place` prints.\n";
}

Reply answer_place_verify(const Arguments& arguments) {
  const std::vector<std::string> logs = arguments.all("LOG");
  if (logs.empty() == arguments.command.empty()) {
    throw bad_input(
        {}, logs.empty() ? "nothing says what really ran" : "there is both a log and a command",
        "give either the job's NCCL logs, or its launch line after --");
  }
  const topology::IntendedOrder intended = formats::read_intended_order(arguments.text("ORDER"));
  Reply reply;
  formats::RankSightings sightings = formats::read_rank_sightings(logs);
  reply.warnings = sightings.warnings;
  if (logs.empty()) sightings.probed = probe_ranks(arguments, reply);
  const bool by_probe = sightings.logged.empty() && (logs.empty() || !sightings.probed.empty());
  const topology::Verification result =
      topology::verify_order(intended, by_probe ? sightings.probed : sightings.logged,
                             by_probe ? "the probe" : "the NCCL log");
  reply.json = {{"state", result.check.state},
                {"finding", result.check.text},
                {"source", by_probe ? "probe" : "nccl-log"},
                {"intended_ranks", result.intended_ranks},
                {"ranks", result.seen},
                {"mismatches", result.mismatches},
                {"unseen_ranks", result.unseen_ranks}};
  reply.text = verification_text(result);
  if (result.check.state == order_mismatch) reply.exit = ExitCode::rejected;
  if (result.check.state == order_unverified) reply.exit = ExitCode::inconclusive;
  return reply;
}

}  // namespace

Command place_verify_command() {
  return {.name = "place verify",
          .summary = "Check that the ranks really run in the intended order",
          .example = "place verify ranks.json -- mpirun --hostfile hostfile --map-by seq",
          .options = {{.name = "ORDER",
                       .help = "A rank map (JSON or CSV) or a hosts file",
                       .required = true},
                      {.name = "LOG",
                       .help = "The job's output under NCCL_DEBUG=INFO; or give its launch line, "
                               "without the program, after --",
                       .many = true},
                      {.name = "--timeout",
                       .value = "TIME",
                       .help = "For the launch line",
                       .fallback = "5min"}},
          .answer = answer_place_verify,
          .takes_command = true,
          .command_is_optional = true};
}

}  // namespace shakedown::place
