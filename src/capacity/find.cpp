#include <fmt/format.h>

#include "capacity/commands.h"
#include "capacity/request.h"
#include "cloud/aws.h"
#include "core/calendar.h"
#include "core/json.h"
#include "core/text.h"
#include "formats/capacity.h"
#include "formats/log_line.h"
#include "models/block.h"
#include "models/offers.h"
#include "os/clock.h"
#include "os/files.h"
#include "records/run_directory.h"
#include "verdict/judge.h"

namespace shakedown::capacity {
namespace {

std::optional<double> date_option(const Arguments& arguments, const std::string& name,
                                  const std::string& time_of_day) {
  if (!arguments.has(name)) return std::nullopt;
  const std::string text = arguments.text(name);
  const auto seconds = formats::find_timestamp(contains(text, ":") ? text : text + time_of_day);
  if (seconds) return seconds;
  throw bad_input({name}, in_quotes(text) + " is not a date",
                  "write it like 2027-01-15 or 2027-01-15T11:30:00Z");
}

OfferQuery offer_query_from(const Arguments& arguments) {
  OfferQuery query;
  query.is_ultraserver = arguments.has("--ultraserver-type");
  const char* type = query.is_ultraserver ? "--ultraserver-type" : "--instance-type";
  for (const char* name : {type, "--count", "--duration"}) {
    if (!arguments.has(name)) throw bad_input({name}, "is needed", "give it, or --from FILE");
  }
  query.type = arguments.text(type);
  query.count = static_cast<int>(arguments.integer("--count", 1, models::most_hosts_in_a_block));
  query.days = arguments.parsed("--duration", [](const std::string& text) {
    return models::block_days_of(parse_duration(text));
  });
  query.earliest_start_s = date_option(arguments, "--earliest-start", "T00:00:00Z");
  query.latest_end_s = date_option(arguments, "--latest-end", "T23:59:59Z");
  return query;
}

JsonDocument fetch_offers(const cloud::AwsOptions& aws, const OfferQuery& query) {
  const char* unit = query.is_ultraserver ? "ultraserver" : "instance";
  std::vector<std::string> arguments = {
      fmt::format("--{}-type={}", unit, query.type),
      fmt::format("--{}-count={}", unit, query.count),
      fmt::format("--capacity-duration-hours={}", query.days * 24)};
  if (query.earliest_start_s) {
    arguments.push_back("--start-date-range=" + format_utc(*query.earliest_start_s));
  }
  if (query.latest_end_s)
    arguments.push_back("--end-date-range=" + format_utc(*query.latest_end_s));
  JsonDocument reply = cloud::call_aws(aws, "ec2", "describe-capacity-block-offerings", arguments);
  // With no offers the list may be left out.
  if (reply.value.empty()) reply.value["CapacityBlockOfferings"] = JsonValue::array();
  return reply;
}

// Refuses a folder that holds a purchase, or files of the user's.
void write_request(const os::Path& folder, const Request& request) {
  std::error_code ignored;
  const bool is_foreign = std::filesystem::exists(folder, ignored) &&
                          !std::filesystem::is_empty(folder, ignored) &&
                          !std::filesystem::exists(folder / request_file, ignored);
  if (is_foreign || std::filesystem::exists(folder / purchase_file)) {
    throw bad_input({folder.string()},
                    is_foreign ? "holds other files" : "holds a purchase already",
                    "give --out a new folder");
  }
  os::write_file_atomically(folder / request_file, to_text(request, 2) + "\n");
}

void save_capacity_request(const Arguments& arguments, Request request) {
  const os::Path folder = arguments.text("--out");
  if (!arguments.has("--pilot")) return write_request(folder, request);
  const Evidence evidence = read_run_directory(arguments.text("--pilot"));
  const Verdict judged = verdict::judge(evidence);
  request.pilot_verdict = judged.verdict;
  write_request(folder, request);
  os::write_file_atomically(folder / "recipe.toml", evidence.plan.recipe);
  os::write_file_atomically(folder / "verdict.json", to_text(judged, 2) + "\n");
}

struct FoundOffers {
  std::vector<models::RankedOffer> offers;
};
SHAKEDOWN_FIELDS(FoundOffers, offers)

Answer<FoundOffers> answer_capacity_find(const Arguments& arguments) {
  if (arguments.has("--pilot") && !arguments.has("--out")) {
    throw bad_input({"--pilot"}, "there is no request to keep it beside", "add --out DIR");
  }
  for (const char* name : {"--instance-type", "--ultraserver-type", "--count", "--duration",
                           "--earliest-start", "--latest-end"}) {
    if (!arguments.has("--from") || !arguments.has(name)) continue;
    throw bad_input({name}, "cannot change a saved reply", "leave it out, or leave out --from");
  }
  const cloud::AwsOptions aws = cloud::aws_options_from(arguments);
  const double setup_s = arguments.parsed("--setup", parse_duration).count();
  Request request{.region = aws.region, .profile = aws.profile};
  if (!arguments.has("--from")) request.query = offer_query_from(arguments);
  const CapacityReply found = request.query
                                  ? formats::capacity_in(fetch_offers(aws, *request.query))
                                  : formats::read_capacity_file(arguments.text("--from"), true);
  const std::vector<models::RankedOffer> ranked = models::rank_offers(found.offers, setup_s);
  Answer<FoundOffers> answer{.record = {ranked}, .warnings = found.warnings};
  for (const models::RankedOffer& offer : ranked) {
    request.offers.push_back(static_cast<const Offer&>(offer));
    if (offer.start_s && *offer.start_s < os::wall_clock_s()) {
      answer.warnings.push_back(offer.id + " started in the past, so it is on offer no longer");
    }
    if (request.query && offer.duration_h && *offer.duration_h < request.query->days * 24) {
      answer.warnings.push_back(fmt::format("{} lasts {:.1f} of the {} hours that you asked for",
                                            offer.id, *offer.duration_h, request.query->days * 24));
    }
  }
  if (ranked.empty()) {
    answer.shown = {
        Paragraph{"No block is on offer. Try fewer hosts, other dates or another region."}};
    answer.exit = ExitCode::rejected;
    return answer;
  }
  answer.shown = {models::offers_table(ranked)};
  if (!arguments.has("--out")) return answer;
  save_capacity_request(arguments, request);
  answer.shown.emplace_back(Paragraph{fmt::format("Next: shakedown capacity buy {} --max-price USD",
                                                  shell_quote(arguments.text("--out")))});
  return answer;
}

}  // namespace

Command capacity_find_command() {
  return {
      .name = "capacity find",
      .summary = "Rank AWS Capacity Blocks by the price of a usable GPU-hour",
      .example = "capacity find --instance-type p5.48xlarge --count 16 --duration 7d --out block",
      .options = cloud::with_aws_options(
          {{"--instance-type", "TYPE", "Such as p5.48xlarge"},
           {"--ultraserver-type", "TYPE", "Instead of an instance type"},
           {"--count", "N", "Instances, or UltraServers"},
           {"--duration", "TIME", "1 to 14 days, or whole weeks up to 182 days"},
           {"--earliest-start", "DATE", "In UTC"},
           {"--latest-end", "DATE", "In UTC"},
           {"--from", "FILE", "Rank a saved reply instead of asking AWS"},
           {"--setup", "TIME", "From the block's start to the first useful step", "30min"},
           {"--out", "DIR", "Keep the request here, for `capacity buy`"},
           {"--pilot", "RUN_DIR", "Keep this pilot's recipe and verdict beside the request"}}),
      .answer = answer_capacity_find};
}

}  // namespace shakedown::capacity
