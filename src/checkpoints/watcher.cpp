#include "checkpoints/watcher.h"

#include <fmt/format.h>

#include "checkpoints/host/order.h"
#include "core/json.h"

namespace shakedown::checkpoints {
namespace {

constexpr Seconds least_rest_between_looks{0.1};
constexpr Seconds most_rest_between_looks{5};

Environment resume_environment(const CheckpointOptions& options,
                               const std::optional<Checkpoint>& checkpoint) {
  Environment env;
  if (options.request.file) env["SHAKEDOWN_CHECKPOINT_REQUEST"] = *options.request.file;
  if (!checkpoint) return env;
  env["SHAKEDOWN_CHECKPOINT"] = options.folder + "/" + checkpoint->name;
  if (checkpoint->step) env["SHAKEDOWN_CHECKPOINT_STEP"] = std::to_string(*checkpoint->step);
  return env;
}

}  // namespace

Watcher::Watcher(const CheckpointOptions& options, const fleet::Launcher& launcher,
                 const Hosts& hosts, Copier* copier, Notes& notes)
    : options_(options),
      folder_(options, launcher, hosts),
      copier_(copier),
      notes_(notes),
      resumer_(options, folder_, copier, notes),
      worker_([this] { return look(); }, notes, "checkpoints are not being watched") {}

void Watcher::locate(const Hosts& hosts) {
  folder_.locate(hosts);
  located_ = true;
  if (copier_ != nullptr) copier_->move_to(hosts, folder_.sharing());
}

void Watcher::watch_from(FolderView view) {
  seen_.lock()->tracker.start_over(view.checkpoints, os::steady_now());
  to_adopt_.reset();
  prepared_ = true;
  publish(std::move(view));
}

ResumePoint Watcher::prepare_now(const Hosts& hosts, bool did_not_load) {
  to_adopt_.reset();
  locate(hosts);
  // The job may have finished one as it ended.
  look();
  if (stepped_.exchange(false)) resumer_.keep_aside();
  FolderView view = resumer_.prepare(did_not_load);
  write_request(false);
  const std::optional<Checkpoint> newest = newest_finished(view.checkpoints);
  watch_from(std::move(view));
  return ResumePoint{newest, resume_environment(options_, newest)};
}

std::future<ResumePoint> Watcher::prepare(const Hosts& hosts, bool did_not_load) {
  return worker_.post([this, hosts, did_not_load] {
    for (const os::Deadline patience{outage_patience};; std::this_thread::sleep_for(Seconds{1})) {
      try {
        return prepare_now(hosts, did_not_load);
      } catch (const Unreachable& error) {
        if (patience.passed() || folder_.is_cancelled()) throw;
        notes_.warn("the start waits until the checkpoints can be looked at", error);
      }
    }
  });
}

void Watcher::adopt(const Hosts& hosts) {
  worker_.post([this, hosts] { to_adopt_ = hosts; });
}

void Watcher::write_request(bool wanted) {
  if (!options_.request.file) return;
  try {
    // It is one file on a shared file system, or else lies beside each host's checkpoints.
    const Json request = {{"path", *options_.request.file}, {"wanted", wanted}};
    const bool is_on_each = options_.request.file->starts_with(options_.folder + "/");
    folder_.on_each_site([&](std::size_t i, Site& site) {
      if (i == 0 || is_on_each) site.call("set_checkpoint_request", request);
    });
  } catch (const Error& error) {
    notes_.warn("the job cannot be asked for a checkpoint", error);
  }
}

void Watcher::set_request(bool wanted) {
  worker_.post([this, wanted] { write_request(wanted); });
}

std::future<void> Watcher::close(const Hosts& hosts, bool ended_well) {
  return worker_.post([this, hosts, ended_well] {
    folder_.cancel(false);
    if (!located_) locate(hosts);
    look();
    if (ended_well) {
      folder_.vouch_for(seen_.lock()->tracker.unfinished(false));
      look();
    }
    prepared_ = false;
    write_request(false);
    if (stepped_) resumer_.keep_aside();
    resumer_.put_back();
    const FolderView view = folder_.look(Look::quick);
    publish(view);
    // With nothing to copy, nobody else would learn whether the store is empty.
    if (copier_ != nullptr && !newest_finished(view.checkpoints) && ended_well) {
      copier_->read_store(folder_.site(), view.checkpoints);
    }
  });
}

Seconds Watcher::look() {
  if (to_adopt_ && !folder_.is_cancelled()) {
    locate(*to_adopt_);
    resumer_.adopt();
    watch_from(folder_.look(Look::afresh));
  }
  if (!prepared_ || folder_.is_cancelled()) return most_rest_between_looks;
  const Seconds began = os::steady_now();
  folder_.vouch_for(seen_.lock()->tracker.unfinished(true));
  publish(folder_.look(Look::quick));
  return std::clamp(5 * (os::steady_now() - began), least_rest_between_looks,
                    most_rest_between_looks);
}

void Watcher::publish(FolderView view) {
  bool is_short = false;
  for (std::size_t i = 0; i < folder_.site_count() && !is_short; ++i) {
    const std::optional<std::uint64_t>& free_bytes = folder_.view_from(i).free_bytes;
    const std::optional<Checkpoint> newest = newest_finished(folder_.view_from(i).checkpoints);
    if (!newest || !free_bytes || *free_bytes >= newest->size_bytes) continue;
    is_short = true;
    if (warned_of_room_) continue;
    notes_.warn(fmt::format("the disk of {} is nearly full: {} are free, and a checkpoint takes {}",
                            options_.folder, format_size(Bytes{*free_bytes}),
                            format_size(Bytes{newest->size_bytes})));
  }
  warned_of_room_ = is_short;
  const auto seen = seen_.lock();
  seen->view = std::move(view);
  const CheckpointList& list = seen->view.checkpoints;
  const auto writes = prepared_ ? seen->tracker.see(list, os::steady_now()) : std::vector<Write>{};
  seen->writes.insert(seen->writes.end(), writes.begin(), writes.end());
  // A job whose steps cannot be read shows by this that it has loaded.
  if (!writes.empty()) stepped_ = true;
  if (copier_ != nullptr)
    copier_->offer(checkpoints_in(writes, &Write::checkpoint), resumable(list));
}

void Watcher::see_step(Seconds step_time) {
  stepped_ = true;
  seen_.lock()->tracker.see_step(os::steady_now(), step_time);
}

std::optional<std::string> Watcher::blindness() const {
  const auto seen = seen_.lock();
  const CheckpointList& list = seen->view.checkpoints;
  // A single one may be the first, still without its marker.
  if (std::ranges::count(list, CheckpointState::unknown, &Checkpoint::state) < 2 ||
      newest_finished(list) || seen->tracker.in_flight(os::steady_now())) {
    return std::nullopt;
  }
  return "nothing in " + options_.folder +
         " says whether it is finished, so nothing there is timed, copied or fallen back from; "
         "give --checkpoint-marker or --checkpoint-renamed";
}

}  // namespace shakedown::checkpoints
