#include "collective/mpi/net_probe.h"

#include <mpi.h>
#include <unistd.h>

#include <numeric>
#include <thread>
#include <vector>

#include "collective/mpi/machine.h"
#include "collective/round_trip_timer.h"
#include "collective/worker_protocol.h"
#include "core/json.h"
#include "os/clock.h"
#include "os/descriptor.h"
#include "records/probe.h"

namespace shakedown::collective {
namespace {

// Below the size from which Open MPI on TCP asks before it sends: the answer would wait behind the
// other direction's data, and halve the rate.
constexpr int stream_message_bytes = 60 << 10;
constexpr std::size_t messages_in_flight_for_a_stream = 8;

bool was_empty(const MPI_Status& status) {
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  return bytes == 0;
}

// True for MPI_REQUEST_NULL too.
bool is_complete(MPI_Request& request, MPI_Status* status = MPI_STATUS_IGNORE) {
  int done = 0;
  MPI_Test(&request, &done, status);
  return done != 0;
}

std::vector<MPI_Request> requests_for_streams(int streams) {
  std::vector<MPI_Request> requests(
      static_cast<std::size_t>(streams) * messages_in_flight_for_a_stream, MPI_REQUEST_NULL);
  return requests;
}

enum NetTag : int { greeting_tag = 7000, data_tag, stop_tag, ping_tag, echo_tag };

// The three flows of a probe. A rank plays them all at once on one thread, so none blocks:
// advance() does what it can, and returns whether more is to come. An empty message ends a flow.

// Keeps messages in flight until the receiver says stop.
class StreamSender {
 public:
  StreamSender(int to, int streams)
      : to_(to), block_(stream_message_bytes, 1), sends_(requests_for_streams(streams)) {
    MPI_Irecv(nullptr, 0, MPI_BYTE, to_, stop_tag, MPI_COMM_WORLD, &stop_);
  }

  bool advance() {
    if (!has_ended_ && is_complete(stop_)) {
      has_ended_ = true;
      MPI_Isend(nullptr, 0, MPI_BYTE, to_, data_tag, MPI_COMM_WORLD,
                &sends_.emplace_back(MPI_REQUEST_NULL));
    }
    int count = 0;
    std::vector<int> finished(sends_.size());
    MPI_Testsome(static_cast<int>(sends_.size()), sends_.data(), &count, finished.data(),
                 MPI_STATUSES_IGNORE);
    if (has_ended_) return count != MPI_UNDEFINED;
    for (MPI_Request& send : sends_) {
      if (send != MPI_REQUEST_NULL) continue;
      MPI_Isend(block_.data(), stream_message_bytes, MPI_BYTE, to_, data_tag, MPI_COMM_WORLD,
                &send);
    }
    return true;
  }

 private:
  int to_;
  std::vector<char> block_;
  std::vector<MPI_Request> sends_;
  MPI_Request stop_ = MPI_REQUEST_NULL;
  bool has_ended_ = false;
};

class StreamReceiver {
 public:
  StreamReceiver(int from, int streams, RateMeter meter)
      : from_(from), meter_(std::move(meter)), receives_(requests_for_streams(streams)) {
    room_.resize(receives_.size() * stream_message_bytes);
    for (std::size_t slot = 0; slot < receives_.size(); ++slot) post(slot);
  }

  // The stream goes on at least until `may_stop`.
  bool advance(bool may_stop) {
    MPI_Status status;
    std::size_t bytes = 0;
    for (std::size_t i = 0; i < receives_.size() && !has_ended_; ++i) {
      if (!is_complete(receives_[oldest_], &status)) break;
      has_ended_ = was_empty(status);
      if (has_ended_) break;
      bytes += stream_message_bytes;
      post(oldest_);
      oldest_ = (oldest_ + 1) % receives_.size();
    }
    if (bytes > 0) meter_.count(bytes, os::steady_now());
    if (may_stop && !has_said_stop_ && meter_.is_past(overlap_of_streams)) {
      has_said_stop_ = true;
      MPI_Isend(nullptr, 0, MPI_BYTE, from_, stop_tag, MPI_COMM_WORLD, &stop_);
    }
    if (!has_ended_) return true;
    for (MPI_Request& receive : receives_) {
      if (receive == MPI_REQUEST_NULL) continue;
      MPI_Cancel(&receive);
      MPI_Wait(&receive, MPI_STATUS_IGNORE);
    }
    return !is_complete(stop_);
  }

  const RateMeter& meter() const { return meter_; }

 private:
  void post(std::size_t slot) {
    MPI_Irecv(&room_[slot * stream_message_bytes], stream_message_bytes, MPI_BYTE, from_, data_tag,
              MPI_COMM_WORLD, &receives_[slot]);
  }

  int from_;
  RateMeter meter_;
  std::vector<char> room_;
  // A ring, since messages match in order.
  std::vector<MPI_Request> receives_;
  std::size_t oldest_ = 0;
  MPI_Request stop_ = MPI_REQUEST_NULL;
  bool has_said_stop_ = false;
  bool has_ended_ = false;
};

class Echoer {
 public:
  Echoer(int from, std::uint64_t message_bytes) : from_(from), message_(message_bytes) { post(); }

  bool advance() {
    MPI_Status status;
    if (has_ended_ || !is_complete(request_, &status)) return !has_ended_;
    if (is_answering_) {
      post();
      return true;
    }
    has_ended_ = was_empty(status);
    if (has_ended_) return false;
    is_answering_ = true;
    MPI_Isend(message_.data(), static_cast<int>(message_.size()), MPI_BYTE, from_, echo_tag,
              MPI_COMM_WORLD, &request_);
    return true;
  }

 private:
  void post() {
    is_answering_ = false;
    MPI_Irecv(message_.data(), static_cast<int>(message_.size()), MPI_BYTE, from_, ping_tag,
              MPI_COMM_WORLD, &request_);
  }

  int from_;
  std::vector<char> message_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  bool is_answering_ = false;
  bool has_ended_ = false;
};

// MPI spins while it waits, and a rank that sits out should not disturb those that measure.
void rest_until_all_ranks_are_here() {
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
  while (!is_complete(barrier)) std::this_thread::sleep_for(std::chrono::milliseconds{2});
}

// One rank's parts in a batch.
class RankInBatch final : public EchoPath {
 public:
  RankInBatch(const ProbeBatch& batch, int rank) : spec_(batch.spec) {
    for (const Direction& direction : batch.directions) {
      if (static_cast<int>(direction.from) == rank) out_ = direction;
      if (static_cast<int>(direction.to) == rank) in_ = direction;
    }
    if (out_) to_ = static_cast<int>(out_->to);
    if (in_) from_ = static_cast<int>(in_->from);
  }

  std::vector<NetFinding> play() {
    const Seconds warm_up = greet();
    start_flows(warm_up);
    std::vector<NetFinding> findings;
    if (out_ && spec_.message_bytes > 0) {
      const Direction direction = *out_;
      ping_.resize(spec_.message_bytes, 1);
      echo_.resize(spec_.message_bytes);
      findings.push_back(
          {direction, time_round_trips(*this, spec_, warm_up, direction.wants_samples)});
      MPI_Request end = MPI_REQUEST_NULL;
      MPI_Isend(nullptr, 0, MPI_BYTE, to_, ping_tag, MPI_COMM_WORLD, &end);
      await(end);
    }
    while (advance()) {
    }
    if (in_ && receiver_)
      findings.push_back({*in_, {.throughput = throughput_of(receiver_->meter())}});
    return findings;
  }

  std::uint64_t exchange_ns() override {
    const auto bytes = static_cast<int>(ping_.size());
    MPI_Request sent = MPI_REQUEST_NULL;
    MPI_Request answered = MPI_REQUEST_NULL;
    MPI_Isend(ping_.data(), bytes, MPI_BYTE, to_, ping_tag, MPI_COMM_WORLD, &sent);
    MPI_Irecv(echo_.data(), bytes, MPI_BYTE, to_, echo_tag, MPI_COMM_WORLD, &answered);
    await(answered);
    await(sent);
    return 0;
  }

  void rest(std::chrono::nanoseconds /*time*/) override { advance(); }

 private:
  // The first message makes the connection. Gives a warm-up that suits the longest path.
  Seconds greet() const {
    Seconds there_and_back{0};
    for (int turn = 0; turn < 3; ++turn) {
      const Seconds start = os::steady_now();
      for (const auto& [to, from] : {std::pair(to_, from_), std::pair(from_, to_)}) {
        MPI_Sendrecv(nullptr, 0, MPI_BYTE, to, greeting_tag, nullptr, 0, MPI_BYTE, from,
                     greeting_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      }
      const Seconds taken = os::steady_now() - start;
      there_and_back = turn == 0 ? taken : std::min(taken, there_and_back);
    }
    double longest_s = there_and_back.count();
    MPI_Allreduce(MPI_IN_PLACE, &longest_s, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return spec_.streams > 0 ? stream_warm_up(Seconds{longest_s}) : least_warm_up(spec_);
  }

  void start_flows(Seconds warm_up) {
    if (in_ && spec_.message_bytes > 0) echoer_.emplace(from_, spec_.message_bytes);
    if (spec_.streams == 0) return;
    if (in_) {
      receiver_.emplace(from_, spec_.streams,
                        RateMeter(os::steady_now(), warm_up, Seconds{spec_.duration_s}));
    }
    if (out_) sender_.emplace(to_, spec_.streams);
  }

  bool advance() {
    const bool is_echoing = echoer_ && echoer_->advance();
    const bool is_receiving = receiver_ && receiver_->advance(!is_echoing);
    const bool is_sending = sender_ && sender_->advance();
    return is_echoing || is_receiving || is_sending;
  }

  void await(MPI_Request& request) {
    while (!is_complete(request)) advance();
  }

  ProbeSpec spec_;
  std::optional<Direction> out_;
  std::optional<Direction> in_;
  int to_ = MPI_PROC_NULL;
  int from_ = MPI_PROC_NULL;
  std::vector<char> ping_;
  std::vector<char> echo_;
  std::optional<Echoer> echoer_;
  std::optional<StreamSender> sender_;
  std::optional<StreamReceiver> receiver_;
};

// Long lines of several ranks would be mixed on their way, so one rank prints them all.
std::string gather_lines_at_first_rank(const std::string& own) {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const auto size = static_cast<int>(own.size());
  std::vector<int> sizes(static_cast<std::size_t>(ranks));
  MPI_Gather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, 0, MPI_COMM_WORLD);
  std::vector<int> starts(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
  std::string all(std::accumulate(sizes.begin(), sizes.end(), std::size_t{0}), ' ');
  MPI_Gatherv(own.data(), size, MPI_CHAR, all.data(), sizes.data(), starts.data(), MPI_CHAR, 0,
              MPI_COMM_WORLD);
  return all;
}

}  // namespace

void run_net_probes(const std::vector<ProbeBatch>& batches) {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::optional<std::string> transport = try_mpi_transport();
  for (std::size_t number = 0; number < batches.size(); ++number) {
    const std::vector<NetFinding> findings = RankInBatch(batches[number], rank).play();
    rest_until_all_ranks_are_here();
    std::string lines;
    for (const NetFinding& finding : findings) lines += to_text(NetMessage{number, finding}) + "\n";
    lines = gather_lines_at_first_rank(lines);
    if (rank == 0)
      os::write_all(STDOUT_FILENO,
                    lines + to_text(NetMessage{number, std::nullopt, transport}) + "\n");
  }
  MPI_Finalize();
}

}  // namespace shakedown::collective
