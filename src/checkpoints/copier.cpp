#include "checkpoints/copier.h"

#include <fmt/format.h>

namespace shakedown::checkpoints {
namespace {

constexpr Seconds copier_rest{3600};

bool has_newer_than(CheckpointList list, const Checkpoint& checkpoint, bool or_as_new) {
  list.push_back(checkpoint);
  const CheckpointOrder order{list};
  list.pop_back();
  return std::ranges::any_of(list, [&](const Checkpoint& each) {
    return or_as_new ? !order.is_older(each, checkpoint) : order.is_older(checkpoint, each);
  });
}

bool may_be_intact(Upload& upload) {
  try {
    return upload.is_intact();
  } catch (const Error&) {
    return true;
  }
}

}  // namespace

bool CopyStatus::holds_as_new_as(const Checkpoint& checkpoint) const {
  return has_newer_than(durable, checkpoint, true);
}

Copier::Copier(CheckpointOptions options, std::unique_ptr<Folder> folder, Notes& notes)
    : options_(std::move(options)),
      folder_(std::move(folder)),
      notes_(notes),
      worker_([this] { return copy_next(); }, notes, "a durable copy failed") {}

Copier::~Copier() {
  const auto status = status_.lock();
  ending_ = true;
  folder_->cancel();
}

void Copier::offer(const CheckpointList& written, const CheckpointList& needed) {
  const auto status = status_.lock();
  const std::size_t waiting_before = status->waiting.size();
  for (const CheckpointList* list : {&written, &needed}) {
    for (const Checkpoint& each : *list) {
      if (!status->holds(each) && !lists(status->waiting, each)) status->waiting.push_back(each);
    }
  }
  if (status->waiting.size() == waiting_before) return;
  sort_oldest_first(status->waiting);
  // Catching up on an old one gives way.
  if (status->under_way && !lists(needed, *status->under_way) &&
      has_newer_than(status->durable, *status->under_way, false)) {
    folder_->cancel();
  }
  worker_.wake();
}

void Copier::move_to(const Hosts& hosts, Sharing sharing) {
  worker_.post([this, hosts, sharing] { folder_->move_to(hosts, sharing); });
}

void Copier::read_store(Site& site, const CheckpointList& local) {
  if (status()->stored) return;
  const Ownership own = find_own_copies(Store{options_.durable, site}.list(), local, options_);
  if (own.warning) notes_.warn(*own.warning);
  const auto status = status_.lock();
  if (status->stored) return;
  status->stored = own.copies;
  status->owner = own.owner;
}

CheckpointList Copier::forget_what_is_gone() {
  CheckpointList gone = status()->waiting;
  CheckpointList present = folder_->look(Look::quick).checkpoints;
  std::erase_if(gone, [&](const Checkpoint& each) { return lists(present, each); });
  std::erase_if(status()->waiting, [&](const Checkpoint& each) { return lists(gone, each); });
  for (const Checkpoint& each : gone) {
    const auto now = std::ranges::find(present, each.name, &Checkpoint::name);
    // A slow rank may have added its file.
    const bool has_grown = now != present.end() && now->files > each.files;
    if (!has_grown && !status()->failure) warn_of_rotation();
  }
  return present;
}

void Copier::warn_of_rotation() {
  notes_.warn(
      fmt::format("the job removes or overwrites checkpoints faster than they are copied "
                  "to {}, so not all of them become durable; save less often, keep more of "
                  "them, or use a faster store",
                  shown_url(options_.durable)));
}

void Copier::copy(Upload& upload) {
  const Seconds began = os::steady_now();
  const CopyStatus before = status().value;
  const std::string key = upload.describe(holding_).key;
  const bool is_new =
      !before.stored || std::ranges::count(*before.stored, key, &Manifest::key) == 0;
  if (is_new && !upload.send(before.owner)) {
    throw could_not_run("it changed while it was copied", "wait for the next one");
  }
  StoredCopy stored = upload.copy();
  stored.drop_files();
  const Checkpoint& checkpoint = stored.checkpoint;
  const Seconds took = os::steady_now() - began;
  if (is_new) {
    notes_.tell(EventKind::checkpoint_durable,
                fmt::format("{} is durable in {} after {}", checkpoint.name,
                            shown_url(options_.durable), format_duration(took)),
                {{"name", checkpoint.name}, {"step", checkpoint.step}, {"copy_s", took.count()}});
  }
  // Before it is known to be durable, since that may end the supervisor.
  release(upload);
  const auto status = status_.lock();
  status->durable.push_back(checkpoint);
  status->failures = 0;
  status->failure.reset();
  if (!is_new || !status->stored) return;
  status->stored->push_back(stored);
  sort_oldest_first(*status->stored, &StoredCopy::checkpoint);
  ++status->copies;
  status->longest_copy = std::max(status->longest_copy.value_or(Seconds{0}), took);
}

void Copier::release(Upload& upload) {
  {
    const auto status = status_.lock();
    status->under_way.reset();
    folder_->cancel(false);
  }
  try {
    upload.release();
  } catch (const Error&) {
    // The next copy removes what is left.
    return;
  }
}

void Copier::copy_or_drop(const Checkpoint& checkpoint) {
  Upload upload{*folder_, options_.durable, checkpoint};
  try {
    copy(upload);
  } catch (const Error&) {
    const bool is_lost = !folder_->is_cancelled() && !may_be_intact(upload);
    gave_way_ = folder_->is_cancelled();
    release(upload);
    if (!is_lost) throw;
    // Links did not keep it. Unless it was only added to, the next is kept by a copy.
    const auto now = part_named(folder_->look(Look::quick), checkpoint.name);
    if (!now || now->files <= checkpoint.files) {
      holding_ = Holding::by_copying;
      warn_of_rotation();
    }
  }
  std::erase_if(status()->waiting, [&](const auto& each) { return is_same(each, checkpoint); });
}

Seconds Copier::rest_after(const Checkpoint& checkpoint, const Error& error) {
  const auto status = status_.lock();
  status->failure = error;
  status->is_unreachable = dynamic_cast<const Unreachable*>(&error) != nullptr;
  status->under_way.reset();
  if (++status->failures == 1) {
    notes_.warn(checkpoint.name + " is not durable yet; it stays in place and is tried again",
                error);
  }
  return Seconds{std::min(std::exp2(status->failures), 60.0)};
}

std::optional<Checkpoint> Copier::take_next() {
  const auto status = status_.lock();
  status->under_way.reset();
  if (!ending_ && !status->waiting.empty()) status->under_way = status->waiting.back();
  folder_->cancel(ending_);
  return status->under_way;
}

Seconds Copier::copy_next() {
  const std::optional<Checkpoint> next = take_next();
  if (!next) return copier_rest;
  gave_way_ = false;
  try {
    const CheckpointList present = forget_what_is_gone();
    if (!lists(present, *next)) return Seconds{0};
    read_store(folder_->site(), present);
    copy_or_drop(*next);
  } catch (const Error& error) {
    if (!gave_way_ && !folder_->is_cancelled()) return rest_after(*next, error);
  }
  return Seconds{0};
}

}  // namespace shakedown::checkpoints
