#include "collective/worker.h"

#include <fmt/format.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>

#include "collective/sweep.h"
#include "core/json.h"
#include "core/text.h"
#include "os/own_addresses.h"

namespace shakedown::collective {
namespace {

int report_worker_error(const Error& error) {
  os::write_all(STDERR_FILENO, fmt::format("{}{}: {}{}{}\n", worker_error_prefix, own_host(),
                                           error.what(), worker_advice_separator, error.next_step));
  return static_cast<int>(error.code);
}

}  // namespace

std::optional<WorkerError> parse_worker_error(std::string_view line) {
  if (!line.starts_with(worker_error_prefix)) return std::nullopt;
  line.remove_prefix(worker_error_prefix.size());
  const std::size_t advice = line.rfind(worker_advice_separator);
  WorkerError error{.cause = std::string(line.substr(0, advice))};
  if (advice != std::string_view::npos) {
    error.next_step = line.substr(advice + worker_advice_separator.size());
  }
  return error;
}

std::optional<SweepMessage> parse_sweep_message(std::string_view line) {
  const Json json = contains(line, "\"rank\"") ? try_json_text(line) : Json();
  if (!json.is_object() || !json.contains("rank")) return std::nullopt;
  return json.get<SweepMessage>();
}

std::string too_few_gpus(int gpus, int slots) {
  return "CUDA shows " + counted(static_cast<std::size_t>(gpus), "GPU") + " for " +
         counted(static_cast<std::size_t>(slots), "slot");
}

void print_line(const std::string& line) { os::write_all(STDOUT_FILENO, line + "\n"); }

void print_message(const SweepMessage& message) { print_line(to_text(message)); }

std::string own_host() { return os::environment_value(host_variable).value_or(os::own_hostname()); }

std::optional<int> own_mpi_rank() {
  const auto rank = parse_integer(os::environment_value("OMPI_COMM_WORLD_RANK").value_or(""));
  return rank ? std::optional(static_cast<int>(*rank)) : std::nullopt;
}

std::jthread start_heartbeat(int rank) {
  return std::jthread{[line = to_text({{"rank", rank}})](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock{mutex};
    std::condition_variable_any stopped;
    while (!stop.stop_requested()) {
      print_line(line);
      stopped.wait_for(lock, stop, heartbeat_interval, [] { return false; });
    }
  }};
}

void serve_sweep(GroupCommunicator& communicator, const SweepSpec& spec, const std::string& library,
                 const std::function<std::optional<std::string>()>& try_transport) {
  const int rank = communicator.rank();
  print_message(
      {.rank = rank, .host = own_host(), .hostname = os::own_hostname(), .library = library});
  if (const auto transport = try_transport ? try_transport() : std::nullopt;
      transport && rank == 0) {
    print_message({.rank = 0, .transport = transport});
  }
  run_sweep(communicator, spec, [&](const CollectiveRow& row) {
    if (rank == 0) print_message({.rank = 0, .row = row});
  });
  run_groups(communicator, spec, [&](const GroupRow& row) {
    if (rank == 0) print_message({.rank = 0, .group = row});
  });
}

int run_as_worker(const std::function<void()>& work) {
  try {
    work();
    return 0;
  } catch (const Error& error) {
    return report_worker_error(error);
  } catch (const std::bad_alloc&) {
    return report_worker_error(could_not_run("out of memory", "use smaller sizes"));
  } catch (const std::exception& error) {
    return report_worker_error(could_not_run(
        error.what(), "check that every shakedown and shakedown-mpi is of the same release"));
  }
}

}  // namespace shakedown::collective
