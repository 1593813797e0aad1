
#include <fmt/format.h>
#include <zlib.h>

#include "checkpoints/host/order.h"
#include "checkpoints/store.h"
#include "core/text.h"
#include "os/random_token.h"
#include "records/digest.h"

namespace shakedown::checkpoints {
namespace {

// For a machine without the key that sealed the command. One byte gives no password away, since
// one guess in 256 matches it.
std::string command_check(const std::string& id, const std::string& command) {
  const std::string text = id + command;
  return fmt::format("{:02x}",
                     ::crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()) % 256);
}

bool is_same_command(const CopyOwner& owner, const std::string& command) {
  const std::optional<std::string> sealed = comparable_digest(owner.command);
  if (sealed) return sealed == comparable_digest(short_digest(command));
  return owner.command_check == command_check(owner.id, command);
}

bool is_made_by_this_job(const StoredCopy& copy, const CheckpointList& local,
                         const CheckpointOptions& options) {
  const CopyOwner& owner = copy.owner;
  const JobIdentity& job = options.job;
  if (lists(local, copy.checkpoint)) return true;
  const bool is_by_hand = owner.run.empty() || job.run.empty();
  return owner.folder == options.folder &&
         (is_by_hand || owner.run == job.run || is_same_command(owner, job.command));
}

Error refusal_of_store(const StoredCopy& newest, const CheckpointOptions& options,
                       const std::string& url) {
  const std::string by = newest.owner.folder == options.folder
                             ? "with another command and another --out"
                             : "from the folder " + in_quotes(newest.owner.folder);
  return bad_input({"--durable"},
                   fmt::format("{} may be another job's: its newest copy, {}, was made {}", url,
                               newest.checkpoint.name, by),
                   "give a new job a place of its own; if these are this job's checkpoints, add "
                   "--durable-claim to go on from them");
}

}  // namespace

Ownership find_own_copies(std::vector<StoredCopy> stored, const CheckpointList& local,
                          const CheckpointOptions& options) {
  const DurableOptions& durable = options.durable;
  const std::string url = shown_url(durable);
  std::set<std::string> ids;
  std::string id;
  const StoredCopy* last_owned = nullptr;
  for (const StoredCopy& copy : stored) {
    if (copy.owner.id.empty()) continue;
    if (last_owned == nullptr || last_owned->checkpoint.changed_s <= copy.checkpoint.changed_s) {
      last_owned = &copy;
    }
    if (is_made_by_this_job(copy, local, options)) ids.insert(id = copy.owner.id);
  }
  if (ids.empty() && last_owned != nullptr) {
    if (!durable.claim) throw refusal_of_store(*last_owned, options, url);
    ids.insert(id = last_owned->owner.id);
  }
  Ownership found;
  const auto is_anothers = [&](const StoredCopy& copy) {
    return !copy.owner.id.empty() && !ids.contains(copy.owner.id);
  };
  const auto is_in_the_folder = [&](const StoredCopy& copy) {
    return std::ranges::any_of(local, [&](const Checkpoint& each) {
      return each.name == copy.checkpoint.name && each.size_bytes == copy.checkpoint.size_bytes;
    });
  };
  if (std::erase_if(stored, is_anothers) > 0) {
    found.warning = url + " also holds another job's copies, which are not used";
  } else if (!stored.empty() && ids.empty() && !durable.claim && !options.job.run.empty() &&
             std::ranges::none_of(stored, is_in_the_folder)) {
    found.warning = fmt::format(
        "an earlier release wrote the copies in {}, so they do not say whose they are; they are "
        "taken for this job's",
        url);
  }
  if (id.empty()) id = os::random_token(16);
  found.owner = {id, options.folder, options.job.run,
                 seal_digest(short_digest(options.job.command)),
                 command_check(id, options.job.command)};
  found.copies = std::move(stored);
  sort_oldest_first(found.copies, &StoredCopy::checkpoint);
  return found;
}

}  // namespace shakedown::checkpoints
