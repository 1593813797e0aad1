#pragma once

#include <atomic>
#include <future>

#include "core/json.h"
#include "os/files.h"

namespace shakedown::checkpoints {

// Nothing if the file is missing, or holds something else.
template <typename Record>
std::optional<Record> read_record(const os::Path& path) {
  try {
    const Json json = parse_json_text(os::read_file(path).value_or(""));
    return json.is_object() ? std::optional(json.get<Record>()) : std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

template <typename Result>
bool has_result(const std::future<Result>& future) {
  return future.valid() && future.wait_for(Seconds{0}) == std::future_status::ready;
}

// Does `work` for each index below `count`. Throws the first error, once all threads are done.
inline void side_by_side(std::size_t count, std::size_t threads,
                         const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers(std::min(count, threads));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (std::size_t i = next++; i < count; i = next++) work(i);
    });
  }
  for (const std::future<void>& worker : workers) worker.wait();
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace shakedown::checkpoints
