#include <fmt/format.h>

#include <algorithm>

#include "capacity/commands.h"
#include "capacity/purchase.h"
#include "cloud/aws.h"
#include "core/text.h"
#include "models/offers.h"

namespace shakedown::capacity {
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

struct RehearsedPurchase {
  bool dry_run = true;
  std::string offer;
  bool bought = false;
};
SHAKEDOWN_FIELDS(RehearsedPurchase, dry_run, offer, bought)

struct SentPurchase {
  bool dry_run = false;
  std::string offer;
  // Both are unknown while the reply is lost.
  std::optional<bool> bought;
  std::optional<Reservation> reservation;
};
SHAKEDOWN_FIELDS(SentPurchase, dry_run, offer, bought, reservation)

using BuyAnswer = Answer<std::variant<RehearsedPurchase, SentPurchase>>;

BuyAnswer answer_of_purchase(const Purchase& purchase, bool was_tried_before) {
  BuyAnswer answer{SentPurchase{.offer = purchase.offer,
                                .bought = purchase.reservation ? std::optional(true) : std::nullopt,
                                .reservation = purchase.reservation}};
  if (was_tried_before) {
    answer.warnings.push_back("this request holds an earlier purchase, of " + purchase.offer +
                              ", so no new one was sent");
  }
  if (purchase.reservation) {
    answer.shown = {
        models::reservations_table({*purchase.reservation}),
        Paragraph{"Bought. `shakedown capacity status` shows when the payment has cleared."}};
    return answer;
  }
  answer.shown = {Lines{
      {"It is not known whether the block was bought: AWS's reply was lost, and no reservation",
       "shows yet. Run this command again later; it will only look. If `shakedown capacity status`",
       "shows nothing after an hour, start a new request with `shakedown capacity find`."}}};
  answer.exit = ExitCode::inconclusive;
  return answer;
}

BuyAnswer answer_capacity_buy(const Arguments& arguments) {
  const std::string folder = arguments.text("REQUEST");
  const Request request = read_request(folder);
  cloud::AwsOptions aws = cloud::aws_options_from(arguments);
  if (!aws.region) aws.region = request.region;
  if (!aws.profile) aws.profile = request.profile;
  const Seconds patience = arguments.parsed("--wait", parse_duration);
  const Offer& offer = offer_to_buy(arguments, request);
  const bool was_tried = read_purchase(folder).has_value();
  if (!was_tried) require_price_within_cap(arguments, offer);
  if (arguments.has("--confirm")) {
    return answer_of_purchase(purchase_once(aws, folder, offer, patience), was_tried);
  }
  if (was_tried) return answer_of_purchase(settle_purchase(aws, folder, patience), true);

  rehearse_purchase(aws, offer);
  BuyAnswer answer{RehearsedPurchase{.offer = offer.id}};
  answer.shown = {
      models::offers_table(models::rank_offers({offer}, 0)),
      Lines{{"Dry run: nothing was bought. A block is paid up front and cannot be cancelled. To "
             "buy it:",
             fmt::format("  shakedown capacity buy {} --max-price {} --confirm {}",
                         shell_quote(folder), arguments.find("--max-price").value_or("USD"),
                         shell_quote(offer.id))}}};
  if (request.pilot_verdict && request.pilot_verdict != Outcome::accept) {
    answer.warnings.push_back("the verdict of this request's pilot is " +
                              name_of(*request.pilot_verdict));
  }
  return answer;
}

}  // namespace

Command capacity_buy_command() {
  return {.name = "capacity buy",
          .summary = "Buy a Capacity Block, at most once; a dry run unless confirmed",
          .example = "capacity buy block --max-price 90000",
          .options = cloud::with_aws_options(
              {{.name = "REQUEST", .help = "A folder from `capacity find --out`", .required = true},
               {"--offer", "ID", "By default, the one with the cheapest usable hour"},
               {"--max-price", "USD", "The most that the whole block may cost"},
               {"--confirm", "ID", "Really buy this offer, which cannot be undone"},
               {"--wait", "TIME", "How long to look for the block after a lost reply", "2min"}}),
          .answer = answer_capacity_buy};
}

}  // namespace shakedown::capacity
