#include <fmt/format.h>

#include "core/text.h"
#include "fleet/rank_probe.h"
#include "formats/rank_lines.h"
#include "os/process.h"
#include "place/commands.h"

namespace shakedown::place {
namespace {

std::vector<topology::SeenRank> probe_ranks(const Arguments& arguments,
                                            std::vector<std::string>& warnings) {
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
  warnings.push_back(cause);
  return seen;
}

Blocks verification_blocks(const topology::Verification& result) {
  constexpr std::size_t most_rows = 32;
  if (result.check.state == order_verified)
    return {Paragraph{"Verified: " + result.check.text + "."}};
  if (result.check.state == order_unverified) {
    return {Lines{
        {"Cannot tell: " + result.check.text + ".",
         "It takes a line from every rank (the probe's, or NCCL's under NCCL_DEBUG=INFO), and "
         "an order that names hosts as they name themselves."}}};
  }
  Table table{.header = {"rank", "meant for", "ran on"}};
  for (const topology::MisplacedRank& wrong : result.mismatches) {
    if (table.rows.size() == most_rows) break;
    table.rows.push_back(
        {std::to_string(wrong.rank), wrong.intended_host.value_or("-"), wrong.actual_host});
  }
  Blocks blocks = {Paragraph{"Mismatch: " + result.check.text + "."}};
  if (!table.rows.empty()) blocks.emplace_back(table);
  blocks.emplace_back(Lines{{result.mismatches.size() > most_rows ? "--json lists them all." : "",
                             "Start the job with the launch line that `shakedown place` prints."}});
  return blocks;
}

SHAKEDOWN_ENUM(RankWitness, probe, nccl_log)

struct VerifiedOrder {
  std::string state;
  std::string finding;
  RankWitness source = RankWitness::probe;
  std::size_t intended_ranks = 0;
  RankMap ranks;
  std::vector<topology::MisplacedRank> mismatches;
  std::vector<int> unseen_ranks;
};
SHAKEDOWN_FIELDS(VerifiedOrder, state, finding, source, intended_ranks, ranks, mismatches,
                 unseen_ranks)

Answer<VerifiedOrder> answer_place_verify(const Arguments& arguments) {
  const std::vector<std::string> logs = arguments.all("LOG");
  if (logs.empty() == arguments.command.empty()) {
    throw bad_input(
        {}, logs.empty() ? "nothing says what really ran" : "there is both a log and a command",
        "give either the job's NCCL logs, or its launch line after --");
  }
  const topology::IntendedOrder intended = formats::read_intended_order(arguments.text("ORDER"));
  formats::RankSightings sightings = formats::read_rank_sightings(logs);
  if (logs.empty()) sightings.probed = probe_ranks(arguments, sightings.warnings);
  const bool by_probe = sightings.logged.empty() && (logs.empty() || !sightings.probed.empty());
  const topology::Verification result =
      topology::verify_order(intended, by_probe ? sightings.probed : sightings.logged,
                             by_probe ? "the probe" : "the NCCL log");
  Answer<VerifiedOrder> answer{
      {result.check.state, result.check.text, by_probe ? RankWitness::probe : RankWitness::nccl_log,
       result.intended_ranks, result.seen, result.mismatches, result.unseen_ranks},
      verification_blocks(result),
      sightings.warnings};
  if (result.check.state == order_mismatch) answer.exit = ExitCode::rejected;
  if (result.check.state == order_unverified) answer.exit = ExitCode::inconclusive;
  return answer;
}

}  // namespace

Command place_verify_command() {
  const std::string log_help =
      "The job's output under NCCL_DEBUG=INFO; or give its launch line, without the program, after "
      "--";
  const std::vector<Option> options = {
      {.name = "ORDER", .help = "A rank map (JSON or CSV) or a hosts file", .required = true},
      {.name = "LOG", .help = log_help, .many = true},
      {"--timeout", "TIME", "For the launch line", "5min"}};
  return {.name = "place verify",
          .summary = "Check that the ranks really run in the intended order",
          .example = "place verify ranks.json -- mpirun --hostfile hostfile --map-by seq",
          .options = options,
          .answer = answer_place_verify,
          .takes_command = true,
          .command_is_optional = true};
}

}  // namespace shakedown::place
