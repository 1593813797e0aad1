#include "capacity/purchase.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <thread>

#include "core/json.h"
#include "formats/capacity.h"
#include "os/clock.h"
#include "os/progress.h"
#include "os/random_token.h"

namespace shakedown::capacity {
namespace {

constexpr const char* purchase_tag = "shakedown-purchase";
constexpr const char* purchase_operation = "purchase-capacity-block";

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
    if (from_aws != nullptr && !from_aws->may_have_acted()) {
      forget_purchase(folder);
      throw offer_refused(*from_aws);
    }
    os::progress::note(fmt::format("the reply was lost ({})", error.what()));
    return std::nullopt;
  }
}

// A new reservation takes a while to show.
std::optional<Reservation> look_for_purchase(const cloud::AwsOptions& aws, const Purchase& intent,
                                             Seconds patience) {
  const os::Deadline deadline{patience};
  for (Seconds pause{1};; pause = std::min(pause * 2, Seconds{30})) {
    os::progress::show("looking for the reservation", 1 - deadline.left() / (patience + pause));
    try {
      const auto found = cloud::fetch_reservations_tagged(aws, purchase_tag, intent.token);
      if (!found.empty()) return found.front();
    } catch (const cloud::AwsError& error) {
      os::progress::warn(error.what());
    }
    if (deadline.passed()) return std::nullopt;
    std::this_thread::sleep_for(std::min(pause, deadline.left()));
  }
}

}  // namespace

void rehearse_purchase(const cloud::AwsOptions& aws, const Offer& offer) {
  try {
    cloud::try_without_acting(aws, purchase_operation, purchase_arguments(offer, "dry-run"));
  } catch (const cloud::AwsError& error) {
    throw offer_refused(error);
  }
}

Purchase purchase_once(const cloud::AwsOptions& aws, const os::Path& folder, const Offer& offer,
                       Seconds patience) {
  const os::Descriptor lock = lock_for_purchase(folder);
  if (!read_purchase(folder)) {
    Purchase purchase{offer.id, os::random_token(24), os::wall_clock_s()};
    write_purchase(folder, purchase);
    purchase.reservation = send_purchase(aws, folder, offer, purchase);
    write_purchase(folder, purchase);
  }
  return settle_purchase(aws, folder, patience);
}

Purchase settle_purchase(const cloud::AwsOptions& aws, const os::Path& folder, Seconds patience) {
  Purchase purchase = read_purchase(folder).value();
  if (purchase.reservation) return purchase;
  purchase.reservation = look_for_purchase(aws, purchase, patience);
  if (purchase.reservation) write_purchase(folder, purchase);
  return purchase;
}

}  // namespace shakedown::capacity
