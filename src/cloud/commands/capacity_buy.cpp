#include <fmt/format.h>

#include <algorithm>

#include "cloud/aws_options.h"
#include "cloud/commands.h"
#include "cloud/purchase.h"
#include "core/json.h"
#include "core/text.h"
#include "models/capacity_table.h"

namespace shakedown::cloud {
namespace {

const Offer& offer_to_buy(const Arguments& arguments, const Request& request) {
  const char* flag = arguments.has("--confirm") ? "--confirm" : "--offer";
  if (arguments.has("--offer") && arguments.text("--offer") != arguments.text(flag)) {
    throw bad_input({flag}, "names another offer than --offer", "name the same one in both");
  }
  const std::string id = arguments.find(flag).value_or(request.offers.at(0).id);
  const auto offer = std::ranges::find(request.offers, id, &Offer::id);
  if (offer != request.offers.end()) return *offer;
  throw bad_input({flag}, in_quotes(id) + " is not among this request's offers",
                  "name one by its id, such as " + request.offers[0].id);
}

void require_price_within_cap(const Arguments& arguments, const Offer& offer) {
  if (!arguments.has("--max-price")) {
    if (!arguments.has("--confirm")) return;
    throw bad_input({"--max-price"}, "a purchase needs a price cap", "give it, in dollars");
  }
  const double cap = arguments.number("--max-price", 0, 1e9);
  if (offer.fee_usd && *offer.fee_usd <= cap) return;
  const std::string fee = offer.fee_usd ? fmt::format("${:.2f}", *offer.fee_usd) : "an unknown sum";
  throw Error(ExitCode::rejected, {"--max-price"},
              fmt::format("{} costs {}, and the cap is ${:.2f}", offer.id, fee, cap),
              "nothing was bought; choose another offer, or raise the cap");
}

Reply purchase_reply(const Purchase& purchase, bool was_tried_before) {
  Reply reply{.json = {{"dry_run", false},
                       {"offer", purchase.offer},
                       {"bought", purchase.reservation ? Json(true) : Json()},
                       {"reservation", purchase.reservation}}};
  if (was_tried_before) {
    reply.warnings.push_back("this request holds an earlier purchase, of " + purchase.offer +
                             ", so no new one was sent");
  }
  if (purchase.reservation) {
    reply.text = to_terminal(models::reservations_table({*purchase.reservation})) +
                 "\nBought. `shakedown capacity status` shows when the payment has cleared.\n";
    return reply;
  }
  reply.text =
      "It is not known whether the block was bought: AWS's reply was lost, and no reservation\n"
      "shows yet. Run this command again later; it will only look. If `shakedown capacity status`\n"
      "shows nothing after an hour, start a new request with `shakedown capacity find`.\n";
  reply.exit = ExitCode::inconclusive;
  return reply;
}

Reply answer_capacity_buy(const Arguments& arguments) {
  const std::string folder = arguments.text("REQUEST");
  const Request request = read_request(folder);
  AwsOptions aws = aws_options_from(arguments);
  if (!aws.region) aws.region = request.region;
  if (!aws.profile) aws.profile = request.profile;
  const Seconds patience = arguments.parsed("--wait", parse_duration);
  const Offer& offer = offer_to_buy(arguments, request);
  const bool was_tried = read_purchase(folder).has_value();
  if (!was_tried) require_price_within_cap(arguments, offer);
  if (arguments.has("--confirm")) {
    return purchase_reply(purchase_once(aws, folder, offer, patience), was_tried);
  }
  if (was_tried) return purchase_reply(settle_purchase(aws, folder, patience), true);

  rehearse_purchase(aws, offer);
  Reply reply{.json = {{"dry_run", true}, {"offer", offer.id}, {"bought", false}}};
  reply.text =
      to_terminal(models::offers_table(models::rank_offers({offer}, 0))) +
      fmt::format(
          "\nDry run: nothing was bought. A block is paid up front and cannot be "
          "cancelled. To buy it:\n  shakedown capacity buy {} --max-price {} --confirm {}\n",
          shell_quote(folder), arguments.find("--max-price").value_or("USD"),
          shell_quote(offer.id));
  if (request.pilot_verdict.value_or("accept") != "accept") {
    reply.warnings.push_back("the verdict of this request's pilot is " + *request.pilot_verdict);
  }
  return reply;
}

}  // namespace

Command capacity_buy_command() {
  return {.name = "capacity buy",
          .summary = "Buy a Capacity Block, at most once; a dry run unless confirmed",
          .example = "capacity buy block --max-price 90000",
          .options = with_aws_options(
              {{.name = "REQUEST", .help = "A folder from `capacity find --out`", .required = true},
               {"--offer", "ID", "By default, the one with the cheapest usable hour"},
               {"--max-price", "USD", "The most that the whole block may cost"},
               {"--confirm", "ID", "Really buy this offer, which cannot be undone"},
               {"--wait", "TIME", "How long to look for the block after a lost reply", "2min"}}),
          .answer = answer_capacity_buy};
}

}  // namespace shakedown::cloud
