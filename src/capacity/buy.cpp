#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "capacity/commands.h"
#include "capacity/request.h"
#include "cloud/aws.h"
#include "core/json.h"
#include "core/text.h"
#include "formats/capacity.h"
#include "models/offers.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/progress.h"
#include "os/random_token.h"

namespace shakedown::capacity {
namespace {

constexpr const char* purchase_tag = "shakedown-purchase";
constexpr const char* purchase_operation = "purchase-capacity-block";

template <typename Record>
Record read_request_record(const os::Path& path, const std::string& next_step) {
  try {
    return parse_json_text(os::read_file(path).value_or("")).get<Record>();
  } catch (const Json::exception&) {
    throw bad_input({path.string()}, "is missing or damaged", next_step);
  }
}

Request read_request(const os::Path& folder) {
  auto request = read_request_record<Request>(
      folder / request_file, "name a folder that `shakedown capacity find --out` wrote");
  if (request.format > Request{}.format) {
    throw bad_input({folder.string()}, "was written by a newer shakedown", "use that one");
  }
  return request;
}

std::optional<Purchase> read_purchase(const os::Path& folder) {
  if (!std::filesystem::exists(folder / purchase_file)) return std::nullopt;
  return read_request_record<Purchase>(
      folder / purchase_file, "a block may have been bought: see `shakedown capacity status`");
}

void write_purchase(const os::Path& folder, const Purchase& purchase) {
  os::write_file_atomically(folder / purchase_file, to_text(purchase, 2) + "\n");
  // The file's name must outlast a power cut too.
  const os::Descriptor entries{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  ::fsync(entries.get());
}

std::vector<std::string> purchase_arguments(const Offer& offer, const std::string& token) {
  const Json tag = {{"Key", purchase_tag}, {"Value", token}};
  const Json tags = {{"ResourceType", "capacity-reservation"}, {"Tags", Json::array({tag})}};
  return {"--capacity-block-offering-id=" + offer.id, "--instance-platform=Linux/UNIX",
          "--tag-specifications", to_text(Json::array({tags}))};
}

os::Descriptor lock_for_purchase(const os::Path& folder) {
  os::Descriptor lock{::open((folder / "lock").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)};
  if (!lock || ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    throw os::system_error("lock " + folder.string(),
                           "let the other purchase finish, and check that the folder is writable");
  }
  return lock;
}

Error offer_refused(const cloud::AwsError& error) {
  Error refusal = error;
  if (error.fault == cloud::AwsFault::refused) {
    refusal.code = ExitCode::could_not_run;
    refusal.next_step = "offers go to the first buyer; run `shakedown capacity find` again";
  }
  refusal.next_step = "nothing was bought; " + refusal.next_step;
  return refusal;
}

// Nothing if the reply was lost.
std::optional<Reservation> send_purchase(cloud::AwsOptions aws, const os::Path& folder,
                                         const Offer& offer, const Purchase& intent) {
  // The command's own retry of a request whose reply was lost would buy a second block.
  aws.attempts = 1;
  try {
    const JsonDocument reply =
        cloud::call_aws(aws, "ec2", purchase_operation, purchase_arguments(offer, intent.token));
    return formats::capacity_in(reply).reservations.at(0);
  } catch (const Error& error) {
    const auto* from_aws = dynamic_cast<const cloud::AwsError*>(&error);
    if (from_aws != nullptr && from_aws->fault != cloud::AwsFault::unanswered) {
      // AWS is known not to have made it.
      std::filesystem::remove(folder / purchase_file);
      throw offer_refused(*from_aws);
    }
    os::progress::note(fmt::format("the reply was lost ({})", error.what()));
    return std::nullopt;
  }
}

// Looks for a purchase whose reply was lost, and never buys. A new reservation takes a while to
// show.
void look_for_purchase(const cloud::AwsOptions& aws, const os::Path& folder, Purchase& purchase,
                       Seconds patience) {
  const Json filter = {{"Name", std::string("tag:") + purchase_tag},
                       {"Values", Json::array({purchase.token})}};
  const os::Deadline deadline{patience};
  for (Seconds pause{1};; pause = std::min(pause * 2, Seconds{30})) {
    os::progress::show("looking for the reservation", 1 - deadline.left() / (patience + pause));
    try {
      const CapacityReply found =
          formats::capacity_in(cloud::call_aws(aws, "ec2", "describe-capacity-reservations",
                                               {"--filters", to_text(Json::array({filter}))}));
      if (!found.reservations.empty()) purchase.reservation = found.reservations.front();
    } catch (const cloud::AwsError& error) {
      os::progress::warn(error.what());
    }
    if (purchase.reservation) return write_purchase(folder, purchase);
    if (deadline.passed()) return;
    std::this_thread::sleep_for(std::min(pause, deadline.left()));
  }
}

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

// Asks AWS whether the purchase would be allowed.
BuyAnswer rehearse_purchase(const Arguments& arguments, const cloud::AwsOptions& aws,
                            const Request& request, const Offer& offer) {
  try {
    cloud::try_without_acting(aws, purchase_operation, purchase_arguments(offer, "dry-run"));
  } catch (const cloud::AwsError& error) {
    throw offer_refused(error);
  }
  BuyAnswer answer{RehearsedPurchase{.offer = offer.id}};
  answer.shown = {
      models::offers_table(models::rank_offers({offer}, 0)),
      Lines{{"Dry run: nothing was bought. A block is paid up front and cannot be cancelled. To "
             "buy it:",
             fmt::format("  shakedown capacity buy {} --max-price {} --confirm {}",
                         shell_quote(arguments.text("REQUEST")),
                         arguments.find("--max-price").value_or("USD"), shell_quote(offer.id))}}};
  if (request.pilot_verdict && request.pilot_verdict != Outcome::accept) {
    answer.warnings.push_back("the verdict of this request's pilot is " +
                              name_of(*request.pilot_verdict));
  }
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
  const bool is_confirmed = arguments.has("--confirm");
  const os::Descriptor lock = is_confirmed ? lock_for_purchase(folder) : os::Descriptor{};
  const std::optional<Purchase> earlier = read_purchase(folder);
  if (!earlier) require_price_within_cap(arguments, offer);
  if (!earlier && !is_confirmed) return rehearse_purchase(arguments, aws, request, offer);
  Purchase purchase =
      earlier.value_or(Purchase{offer.id, os::random_token(24), os::wall_clock_s()});
  if (!earlier) {
    write_purchase(folder, purchase);
    purchase.reservation = send_purchase(aws, folder, offer, purchase);
    write_purchase(folder, purchase);
  }
  if (!purchase.reservation) look_for_purchase(aws, folder, purchase, patience);
  return answer_of_purchase(purchase, earlier.has_value());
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
