#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <vector>

#include "core/units.h"

namespace shakedown::checkpoints {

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
