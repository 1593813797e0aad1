#include "fleet/agent/kept_processes.h"

#include <fmt/format.h>

#include "core/json.h"
#include "fleet/agent/protocol.h"
#include "os/line_buffer.h"

namespace shakedown::agent {
namespace {

constexpr std::size_t longest_output_line = 1 << 20;
constexpr std::size_t backlog_that_holds_up_a_job = 256 << 10;
// A tool's output is read by a program, so none of it may give way.
constexpr std::size_t backlog_that_holds_up_a_tool = 8 << 20;
constexpr Seconds shutdown_limit{8};

}  // namespace

void KeptProcesses::start(std::uint64_t id, os::ProcessSpec spec, std::optional<Seconds> lease,
                          bool is_job) {
  spec.argv.insert(spec.argv.begin(), {executable_, "keep", "--"});
  if (lease) {
    spec.argv.insert(spec.argv.begin() + 2, fmt::format("--lease={:.3f}s", lease->count()));
  }
  try {
    Kept& process = processes_.try_emplace(id, spec).first->second;
    process.is_leased = lease.has_value();
    if (is_job) process.gate.emplace();
    process.keeper.make_streams_non_blocking();
  } catch (const Error& error) {
    backlog_.add_line(id, clock_s(), true, error.what());
    backlog_.add_end(id, clock_s(), os::ExitStatus{.code = 127});
  }
}

void KeptProcesses::stop(std::uint64_t id, Seconds grace) {
  if (!processes_.contains(id)) return;
  os::Descriptor& orders = processes_.at(id).keeper.input;
  os::write_all(orders.get(), fmt::format("{}\n", grace.count()));
  orders.close();
}

void KeptProcesses::renew_leases(Seconds lease) {
  for (const auto& [id, process] : processes_) {
    if (!process.is_leased) continue;
    os::write_all(process.keeper.input.get(), fmt::format("lease {}\n", lease.count()));
  }
}

void KeptProcesses::end_all(std::optional<Seconds> grace) {
  for (auto& [id, process] : processes_) {
    if (grace) stop(id, *grace);
    process.keeper.input.close();
    process.keeper.output.close();
    process.keeper.errors.close();
  }
  const os::Deadline deadline{shutdown_limit};
  for (auto& [id, process] : processes_) process.keeper.wait(deadline);
  processes_.clear();
  backlog_ = Backlog{};
}

bool KeptProcesses::must_wait(const Kept& process, bool is_being_read) const {
  if (!process.gate) return backlog_.bytes() > backlog_that_holds_up_a_tool;
  return is_being_read && process.gate->is_hasty() &&
         backlog_.bytes() > backlog_that_holds_up_a_job;
}

void KeptProcesses::watch(std::vector<pollfd>& watched, bool is_being_read) const {
  for (const auto& [id, process] : processes_) {
    if (must_wait(process, is_being_read)) continue;
    watched.push_back({process.keeper.output.get(), POLLIN, 0});
    watched.push_back({process.keeper.errors.get(), POLLIN, 0});
  }
}

bool KeptProcesses::relay_stream(std::uint64_t id, Kept& process, bool on_stderr) {
  os::Descriptor& stream = on_stderr ? process.keeper.errors : process.keeper.output;
  std::string& pending = on_stderr ? process.pending_errors : process.pending_output;
  const std::size_t before = pending.size();
  if (stream && !os::read_some(stream.get(), pending)) stream.close();
  const bool got_some = pending.size() > before;
  if (!stream || pending.size() > longest_output_line) pending += '\n';
  os::end_drawn_bar(pending);
  const double at_s = clock_s();
  os::take_lines(pending, [&](std::string_view text) {
    has_new_line_ = true;
    if (process.gate && !process.gate->admits(text, at_s)) return;
    backlog_.add_line(id, at_s, on_stderr, process.cleaner.clean(text));
  });
  return got_some;
}

bool KeptProcesses::relay_process(std::uint64_t id, Kept& process, bool is_being_read) {
  const std::optional<os::ExitStatus> status = process.keeper.wait(os::Deadline{Seconds{0}});
  if (!status && must_wait(process, is_being_read)) {
    if (process.gate) process.gate->note_wait(clock_s());
    return false;
  }
  const auto relay_both = [&] {
    const bool more = relay_stream(id, process, false);
    return relay_stream(id, process, true) || more;
  };
  // What an ended process wrote is all in its pipes, which hold 1 MiB at most.
  for (int reads = status ? 17 : 1; reads > 0 && relay_both();) --reads;
  const bool has_ended = status.has_value();
  if (const auto lines = process.gate ? process.gate->take_left_out(clock_s(), has_ended) : 0) {
    backlog_.add_line(id, clock_s(), true, left_out_note(lines, "which were like those above"));
  }
  if (status) backlog_.add_end(id, clock_s(), *status);
  return has_ended;
}

bool KeptProcesses::relay(bool is_being_read) {
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    const bool has_ended = relay_process(entry->first, entry->second, is_being_read);
    entry = has_ended ? processes_.erase(entry) : std::next(entry);
  }
  return std::exchange(has_new_line_, false);
}

}  // namespace shakedown::agent
