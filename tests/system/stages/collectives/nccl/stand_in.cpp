// Stands in for both libcuda and libnccl. Ranks exchange their data through files in
// STAND_IN_FOLDER. Every call is "in progress" at first, as the real ones may be.
// STAND_IN_FAULT=RANK:kill, stop or corrupt strikes in that rank's first all-to-all.

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "stand_in_cuda.h"

namespace {

struct Id {
  std::array<char, 128> bytes;
};

struct Config {
  std::size_t size;
  unsigned magic, version;
  int blocking;
};

struct Comm {
  std::string folder;
  int rank, ranks;
  std::vector<int> sent, received, processes;
  std::atomic<int> error = 0;
  std::atomic<bool> ended = false;
  bool finalized = false;
  // Polled until it says that the call in progress is over.
  std::function<bool()> progress;

  std::string file(int from, int to, int number) const {
    return folder + "/" + std::to_string(from) + "-" + std::to_string(to) + "-" +
           std::to_string(number);
  }
  static void put(const std::string& path, const std::string& data) {
    std::ofstream(path + ".part") << data;
    std::filesystem::rename(path + ".part", path);
  }
  static std::string get(const std::string& path) {
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  }
  void send(int to, const char* data, std::size_t bytes) {
    put(file(rank, to, sent[to]++), {data, bytes});
  }
  std::string receive(int from, std::size_t bytes) {
    const std::string path = file(from, rank, received[from]++);
    while (!std::filesystem::exists(path)) {
      if (kill(processes[from], 0) != 0 && !std::filesystem::exists(path)) error = 6;
      while (error != 0 && !ended) usleep(1000);
      if (ended) return std::string(bytes, '\0');
      usleep(50);
    }
    const std::string data = get(path);
    std::filesystem::remove(path);
    require(data.size() == bytes, "the ranks' calls do not match");
    return data;
  }
};

struct Transfer {
  bool sends;
  char* data;
  std::size_t bytes;
  int peer;
  Comm* comm;
  Stream* stream;
};
bool in_group = false;
std::vector<Transfer> transfers;

std::size_t bytes_of(std::size_t count, int type) {
  require(count > 0, "a call is empty");
  return count * std::map<int, std::size_t>{{1, 1}, {5, 8}, {7, 4}, {8, 8}}.at(type);
}

char* memory(const void* address, std::size_t bytes) {
  return device_memory(reinterpret_cast<Address>(address), bytes);
}

template <typename T>
void combine(std::string& total, const std::string& part, int operation) {
  require(operation == 0 || operation == 2, "only sum and max are known");
  auto* into = reinterpret_cast<T*>(total.data());
  const auto* from = reinterpret_cast<const T*>(part.data());
  for (std::size_t i = 0; i < part.size() / sizeof(T); ++i) {
    into[i] = operation == 0 ? into[i] + from[i] : std::max(into[i], from[i]);
  }
}

int launch(Comm* comm, Stream* stream, const std::function<void()>& kernel) {
  require_context();
  require(!comm->progress && !comm->ended && !comm->finalized, "the communicator is not ready");
  stream->awaits_nccl = true;
  comm->progress = [=, polls = 0]() mutable {
    if (++polls < 2) return false;
    stream->awaits_nccl = false;
    stream->add(kernel);
    return true;
  };
  return 7;
}

// Each rank gets `bytes` from every other, `stride` apart in their inputs.
int reduce(const void* in, void* out, std::size_t bytes, std::size_t stride, int type,
           int operation, Comm* comm, Stream* stream) {
  char* from = memory(in, bytes + stride * (comm->ranks - 1));
  char* to = memory(out, bytes);
  return launch(comm, stream, [=] {
    for (int peer = 0; peer < comm->ranks; ++peer) comm->send(peer, from + peer * stride, bytes);
    std::string total = comm->receive(0, bytes);
    for (int peer = 1; peer < comm->ranks; ++peer) {
      (type == 7   ? combine<float>
       : type == 8 ? combine<double>
                   : combine<Address>)(total, comm->receive(peer, bytes), operation);
    }
    total.copy(to, bytes);
  });
}

int transfer(bool sends, const void* data, std::size_t bytes, int peer, Comm* comm,
             Stream* stream) {
  require(in_group, "sends and receives outside a group would wait for each other");
  require(peer >= 0 && peer < comm->ranks, "there is no such rank");
  transfers.push_back({sends, memory(data, bytes), bytes, peer, comm, stream});
  return 0;
}

void note(const Comm* comm, const std::string& event) {
  std::ofstream(setting("FOLDER") + "/events", std::ios::app)
      << event + " rank " + std::to_string(comm->rank) + " of " + std::to_string(comm->ranks) +
             "\n";
}

}  // namespace

extern "C" {
int ncclGetVersion(int* version) {
  *version = std::stoi(setting("VERSION", "22809"));
  return 0;
}
const char* ncclGetErrorString(int) { return "remote process exited or there was a network error"; }
const char* ncclGetLastError(Comm*) { return ""; }
// The name comes last, after bytes that no text could carry.
int ncclGetUniqueId(Id* id) {
  std::string folder = setting("FOLDER") + "/XXXXXX";
  require(mkdtemp(folder.data()) != nullptr, "STAND_IN_FOLDER is no folder");
  id->bytes = {0, '\n', '\xff'};
  folder.copy(&id->bytes[122], 6, folder.size() - 6);
  return 0;
}
int ncclCommInitRankConfig(Comm** made, int ranks, Id id, int rank, const Config* config) {
  require_context();
  require(config->magic == 0xcafebeef && config->version >= 21400 && config->size >= sizeof(Config),
          "the configuration is not one");
  require(config->blocking == 0, "a blocking communicator cannot be aborted");
  require(id.bytes[2] == '\xff', "the id is damaged");
  const std::vector<int> zeros(ranks);
  Comm* comm = *made =
      new Comm{setting("FOLDER") + "/" + std::string(&id.bytes[122], 6), rank, ranks, zeros, zeros};
  note(comm, "GPU " + std::to_string(current_gpu) + " is");
  if (std::getenv("NCCL_DEBUG") != nullptr) {
    std::printf("h%d:%d:1 [0] NCCL INFO Using network %s\n", rank, getpid(),
                setting("NETWORK", "IB").c_str());
  }
  if (!setting("ADAPTERS").empty()) {
    const std::string start = "h:" + std::to_string(getpid()) + ":1 [0] NCCL INFO ";
    std::printf("%sNET/IB : Using %s\n%sChannel 00/0 : 0[0] -> 1[0] [send] via NET/IB/%d\n",
                start.c_str(), setting("ADAPTERS").c_str(), start.c_str(), current_gpu);
  }
  Comm::put(comm->file(rank, rank, -1), std::to_string(getpid()));
  comm->progress = [=] {
    for (int peer = static_cast<int>(comm->processes.size()); peer < ranks; ++peer) {
      if (!std::filesystem::exists(comm->file(peer, peer, -1))) return false;
      comm->processes.push_back(std::stoi(Comm::get(comm->file(peer, peer, -1))));
    }
    return true;
  };
  return 7;
}
int ncclCommGetAsyncError(Comm* comm, int* state) {
  require(!comm->ended, "the communicator is gone");
  if (comm->progress && comm->progress()) comm->progress = nullptr;
  *state = comm->progress ? 7 : comm->error.load();
  return 0;
}
int ncclCommAbort(Comm* comm) {
  require(!comm->ended.exchange(true), "the communicator is gone");
  note(comm, "aborted");
  return 0;
}
int ncclCommFinalize(Comm* comm) {
  comm->finalized = true;
  comm->progress = [] { return true; };
  return 7;
}
int ncclCommDestroy(Comm* comm) {
  require(comm->finalized && !comm->progress && !comm->ended.exchange(true),
          "to destroy it now could block");
  return 0;
}
int ncclAllReduce(const void* in, void* out, std::size_t count, int type, int operation, Comm* comm,
                  Stream* stream) {
  return reduce(in, out, bytes_of(count, type), 0, type, operation, comm, stream);
}
int ncclReduceScatter(const void* in, void* out, std::size_t count, int type, int operation,
                      Comm* comm, Stream* stream) {
  return reduce(in, out, bytes_of(count, type), bytes_of(count, type), type, operation, comm,
                stream);
}
int ncclAllGather(const void* in, void* out, std::size_t count, int type, Comm* comm,
                  Stream* stream) {
  const std::size_t bytes = bytes_of(count, type);
  char* from = memory(in, bytes);
  char* to = memory(out, bytes * comm->ranks);
  return launch(comm, stream, [=] {
    for (int peer = 0; peer < comm->ranks; ++peer) comm->send(peer, from, bytes);
    for (int peer = 0; peer < comm->ranks; ++peer)
      comm->receive(peer, bytes).copy(to + peer * bytes, bytes);
  });
}
int ncclSend(const void* data, std::size_t count, int type, int peer, Comm* comm, Stream* stream) {
  return transfer(true, data, bytes_of(count, type), peer, comm, stream);
}
int ncclRecv(void* data, std::size_t count, int type, int peer, Comm* comm, Stream* stream) {
  return transfer(false, data, bytes_of(count, type), peer, comm, stream);
}
int ncclGroupStart() {
  require(!std::exchange(in_group, true), "a group was left open");
  return 0;
}
int ncclGroupEnd() {
  require(std::exchange(in_group, false), "no group is open");
  const std::vector<Transfer> all = std::exchange(transfers, {});
  Comm* comm = all.at(0).comm;
  const auto strikes = [=](const char* fault) {
    return setting("FAULT") == std::to_string(comm->rank) + ":" + fault;
  };
  if (strikes("kill")) raise(SIGKILL);
  if (strikes("stop")) raise(SIGSTOP);
  return launch(comm, all[0].stream, [=] {
    for (const Transfer& each : all) {
      if (each.sends) comm->send(each.peer, each.data, each.bytes);
    }
    for (const Transfer& each : all) {
      if (!each.sends) comm->receive(each.peer, each.bytes).copy(each.data, each.bytes);
    }
    if (strikes("corrupt")) all.back().data[1] ^= 1;
  });
}
}
