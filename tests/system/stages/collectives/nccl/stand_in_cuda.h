// A CUDA driver without a GPU. A stream is a thread, and device memory is host memory behind an
// address that cannot be followed. Misuse ends the process with code 99.
#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

using Address = unsigned long long;

inline void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "stand-in: %s\n", rule);
  _exit(99);
}

inline std::string setting(const char* name, const char* otherwise = "") {
  const char* value = std::getenv((std::string("STAND_IN_") + name).c_str());
  return value != nullptr ? value : otherwise;
}

struct Stream {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> work;
  // NCCL has taken a call and not yet put it here.
  bool awaits_nccl = false;

  void add(std::function<void()> item) {
    require(!awaits_nccl, "a stream was used while NCCL was still in progress");
    const std::lock_guard lock{mutex};
    work.push_back(std::move(item));
    changed.notify_all();
  }
  void serve() {
    for (std::unique_lock lock{mutex};; work.pop_front(), changed.notify_all()) {
      changed.wait(lock, [&] { return !work.empty(); });
      const auto item = work.front();
      lock.unlock();
      item();
      lock.lock();
    }
  }
};

struct Event {
  std::atomic<int> pending = 0;
  std::chrono::steady_clock::time_point at;
};

inline bool driver_is_up = false;
inline thread_local int current_gpu = -1;
inline std::map<Address, std::size_t> allocations;
inline std::vector<Stream*> streams;
constexpr Address device_bit = 1ULL << 62;

inline void require_context() { require(current_gpu >= 0, "no context is current"); }

inline char* device_memory(Address address, std::size_t bytes) {
  auto block = allocations.upper_bound(address);
  require(block != allocations.begin() && address + bytes <= (--block)->first + block->second,
          "an access lies outside device memory");
  return reinterpret_cast<char*>(address ^ device_bit);
}

// The real ones would wait for the streams, without a deadline.
inline char* memory_at_rest(Address address, std::size_t bytes) {
  require_context();
  for (Stream* stream : streams) {
    std::unique_lock lock{stream->mutex};
    require(stream->changed.wait_for(lock, std::chrono::seconds{5},
                                     [&] { return stream->work.empty(); }),
            "a blocking call would hang");
  }
  return device_memory(address, bytes);
}

extern "C" {
int cuInit(unsigned flags) {
  driver_is_up = flags == 0;
  return setting("GPUS") == "0" ? 100 : 0;
}
int cuGetErrorString(int result, const char** text) {
  *text = result == 2 ? "out of memory" : "no CUDA-capable device is detected";
  return 0;
}
int cuDeviceGetCount(int* count) {
  require(driver_is_up, "cuInit comes first");
  *count = std::stoi(setting("GPUS", "4"));
  return 0;
}
// A device's handle need not be its number.
int cuDeviceGet(int* device, int number) {
  require(driver_is_up && number < std::stoi(setting("GPUS", "4")), "there is no such GPU");
  *device = 100 + number;
  return 0;
}
int cuDevicePrimaryCtxRetain(int** context, int device) {
  require(device >= 100, "that is no device's handle");
  *context = new int(device - 100);
  return 0;
}
int cuCtxSetCurrent(const int* context) {
  current_gpu = *context;
  return 0;
}
int cuMemAlloc_v2(Address* address, std::size_t bytes) {
  require_context();
  require(bytes > 0, "an allocation is empty");
  if (bytes > (1U << 28)) return 2;
  *address = reinterpret_cast<Address>(std::memset(std::malloc(bytes), 0x7f, bytes)) | device_bit;
  allocations[*address] = bytes;
  return 0;
}
int cuMemFree_v2(Address address) {
  std::free(memory_at_rest(address, 1));
  allocations.erase(address);
  return 0;
}
int cuMemcpyHtoD_v2(Address to, const void* from, std::size_t bytes) {
  std::memcpy(memory_at_rest(to, bytes), from, bytes);
  return 0;
}
int cuMemcpyDtoH_v2(void* to, Address from, std::size_t bytes) {
  std::memcpy(to, memory_at_rest(from, bytes), bytes);
  return 0;
}
int cuMemsetD8_v2(Address to, unsigned char value, std::size_t bytes) {
  std::memset(memory_at_rest(to, bytes), value, bytes);
  return 0;
}
int cuStreamCreate(Stream** stream, unsigned flags) {
  require_context();
  require(flags == 0, "this stream would race with copies and fills");
  *stream = streams.emplace_back(new Stream);
  std::thread{&Stream::serve, *stream}.detach();
  return 0;
}
int cuLaunchHostFunc(Stream* stream, void (*function)(void*), void* argument) {
  stream->add([=] { function(argument); });
  return 0;
}
int cuEventCreate(Event** event, unsigned flags) {
  require_context();
  require(flags == 0, "this event would not keep time");
  *event = new Event;
  return 0;
}
int cuEventRecord(Event* event, Stream* stream) {
  ++event->pending;
  stream->add([=] {
    event->at = std::chrono::steady_clock::now();
    --event->pending;
  });
  return 0;
}
int cuEventQuery(const Event* event) { return event->pending > 0 ? 600 : 0; }
int cuEventElapsedTime(float* ms, const Event* from, const Event* to) {
  require(from->pending == 0 && to->pending == 0 && from->at <= to->at, "an event has not come");
  *ms = std::chrono::duration<float, std::milli>(to->at - from->at).count();
  // STAND_IN_SLOW_RAIL=HOST:GPU. Every call then takes a fixed time, and on that rail thrice that.
  if (const std::string slow = setting("SLOW_RAIL"); !slow.empty()) {
    const std::string own = std::getenv("SHAKEDOWN_MPI_HOST") + (":" + std::to_string(current_gpu));
    *ms = own == slow && std::getenv("NCCL_MNNVL_ENABLE") != nullptr ? 300 : 100;
  }
  return 0;
}
}
