#include "collective/nccl/nccl_communicator.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "collective/sweep.h"

namespace shakedown::collective::gpu {
namespace {

constexpr std::size_t values_in_a_note = 4096;
// Bounded, because a first call may wait for the GPU while it connects.
constexpr Seconds longest_hold{0.02};

std::atomic<bool> stream_is_held = false;

// Runs in the stream, and keeps it back until a whole iteration is queued behind it. Otherwise the
// time between the events would include the CPU's time to launch the call.
void hold_stream(void* /*unused*/) {
  const os::Deadline deadline{longest_hold};
  while (stream_is_held && !deadline.passed()) std::this_thread::yield();
}

void* address_of(DevicePointer pointer, std::uint64_t offset_bytes = 0) {
  return reinterpret_cast<void*>(pointer + offset_bytes);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

NcclCommunicator::NcclCommunicator(const Libraries& libraries, const UniqueId& id, int rank,
                                   int ranks, Seconds limit)
    : libraries_(libraries),
      rank_(rank),
      ranks_(ranks),
      membership_(libraries, id, rank, ranks, limit) {
  // Without flags, the stream stays in order with the copies and fills below.
  libraries.check_cuda(libraries.cuda.create_stream(&stream_, 0), "make a stream");
  libraries.check_cuda(libraries.cuda.create_event(&began_, 0), "make an event");
  libraries.check_cuda(libraries.cuda.create_event(&ended_, 0), "make an event");
  notes_ = allocate(std::max(values_in_a_note * sizeof(double),
                             static_cast<std::size_t>(ranks) * sizeof(UniqueId)));
}

DevicePointer NcclCommunicator::allocate(std::size_t bytes) const {
  DevicePointer pointer = 0;
  libraries_.check_cuda(libraries_.cuda.allocate(&pointer, bytes),
                        "take " + format_size(Bytes{bytes}) + " of the GPU's memory");
  return pointer;
}

void NcclCommunicator::copy_in(DevicePointer to, const void* from, std::size_t bytes) const {
  libraries_.check_cuda(libraries_.cuda.copy_to_device(to, from, bytes), "copy to the GPU");
}

void NcclCommunicator::copy_out(void* to, DevicePointer from, std::size_t bytes) const {
  libraries_.check_cuda(libraries_.cuda.copy_to_host(to, from, bytes), "copy from the GPU");
}

void NcclCommunicator::reserve(std::uint64_t elements) {
  for (DevicePointer* buffer : {&input_, &output_}) {
    if (*buffer != 0) libraries_.check_cuda(libraries_.cuda.release(*buffer), "free GPU memory");
    *buffer = allocate(std::max<std::uint64_t>(elements, 1) * sizeof(Element));
  }
}

void NcclCommunicator::write_input(std::uint64_t offset, std::span<const Element> values) {
  copy_in(input_ + offset * sizeof(Element), values.data(), values.size_bytes());
}

void NcclCommunicator::read_output(std::uint64_t offset, std::span<Element> values) {
  copy_out(values.data(), output_ + offset * sizeof(Element), values.size_bytes());
}

void NcclCommunicator::zero_output(std::uint64_t elements) {
  libraries_.check_cuda(libraries_.cuda.fill(output_, 0, elements * sizeof(Element)),
                        "clear GPU memory");
}

Result NcclCommunicator::enqueue(const Call& call) const {
  const Nccl& nccl = libraries_.nccl;
  const void* in = address_of(input_);
  void* out = address_of(output_);
  Comm comm = membership_.get();
  switch (call.operation) {
    case Operation::all_reduce:
      return nccl.all_reduce(in, out, call.count, nccl_float32, nccl_sum, comm, stream_);
    case Operation::all_gather:
      return nccl.all_gather(in, out, call.count, nccl_float32, comm, stream_);
    case Operation::reduce_scatter:
      return nccl.reduce_scatter(in, out, call.count, nccl_float32, nccl_sum, comm, stream_);
    default:
      return enqueue_exchange(call);
  }
}

// NCCL has no all-to-all of its own before 2.28.
Result NcclCommunicator::enqueue_exchange(const Call& call) const {
  const Nccl& nccl = libraries_.nccl;
  Result fault = nccl.group_start();
  const auto note = [&](Result result) {
    if (result != success && (fault == success || fault == nccl_in_progress)) fault = result;
  };
  const auto exchange = [&](int to, int from, std::uint64_t offset_bytes) {
    note(nccl.send(address_of(input_, offset_bytes), call.count, nccl_float32, to,
                   membership_.get(), stream_));
    note(nccl.receive(address_of(output_, offset_bytes), call.count, nccl_float32, from,
                      membership_.get(), stream_));
  };
  if (call.operation == Operation::send_recv) {
    exchange((rank_ + 1) % ranks_, (rank_ + ranks_ - 1) % ranks_, 0);
  } else {
    for (int peer = 0; peer < ranks_; ++peer) {
      exchange(peer, peer, static_cast<std::uint64_t>(peer) * call.count * sizeof(Element));
    }
  }
  note(nccl.group_end());
  return fault;
}

void NcclCommunicator::enqueue_reduction(std::size_t count, int type, int operation) const {
  membership_.settle(libraries_.nccl.all_reduce(address_of(notes_), address_of(notes_), count, type,
                                                operation, membership_.get(), stream_),
                     "meet the other ranks");
}

void NcclCommunicator::record(Event event) const {
  libraries_.check_cuda(libraries_.cuda.record_event(event, stream_), "record an event");
}

bool NcclCommunicator::has_ended() const {
  const Result result = libraries_.cuda.query_event(ended_);
  if (result != cuda_not_ready) libraries_.check_cuda(result, "run a collective on the GPU");
  return result == success;
}

void NcclCommunicator::drain(std::string_view doing) const {
  record(ended_);
  membership_.wait_until([&] { return has_ended(); }, doing);
}

void NcclCommunicator::start(const Call& call) {
  running_ = "run " + name_of(call);
  started_at_ = os::steady_now();
  record(began_);
  membership_.settle(enqueue(call), running_);
  record(ended_);
}

std::optional<double> NcclCommunicator::finished_in_s() {
  if (!has_ended()) {
    membership_.bear_with(started_at_, running_);
    return std::nullopt;
  }
  float ms = 0;
  libraries_.check_cuda(libraries_.cuda.elapsed_ms(&ms, began_, ended_), "read the GPU's clock");
  return static_cast<double>(ms) / 1e3;
}

void NcclCommunicator::run(const Call& call) {
  start(call);
  membership_.wait_until([&] { return has_ended(); }, running_);
}

std::vector<double> NcclCommunicator::time(const Call& call, int iterations) {
  std::vector<double> times_s;
  while (std::ssize(times_s) < iterations) {
    stream_is_held = true;
    libraries_.check_cuda(libraries_.cuda.call_on_host(stream_, hold_stream, nullptr),
                          "hold the stream");
    enqueue_reduction(1, nccl_uint64, nccl_max);
    start(call);
    stream_is_held = false;
    std::optional<double> time_s;
    while (!time_s) time_s = finished_in_s();
    times_s.push_back(*time_s);
  }
  return times_s;
}

void NcclCommunicator::barrier() {
  enqueue_reduction(1, nccl_uint64, nccl_max);
  drain("meet the other ranks");
}

std::vector<double> NcclCommunicator::max_over_ranks(std::vector<double> values) {
  for (std::size_t first = 0; first < values.size(); first += values_in_a_note) {
    const std::size_t count = std::min(values_in_a_note, values.size() - first);
    copy_in(notes_, &values[first], count * sizeof(double));
    enqueue_reduction(count, nccl_float64, nccl_max);
    drain("compare the ranks' times");
    copy_out(&values[first], notes_, count * sizeof(double));
  }
  return values;
}

std::uint64_t NcclCommunicator::sum_over_ranks(std::uint64_t value) {
  copy_in(notes_, &value, sizeof value);
  enqueue_reduction(1, nccl_uint64, nccl_sum);
  drain("add up the ranks' counts");
  copy_out(&value, notes_, sizeof value);
  return value;
}

// Each group's first rank makes an id, and all are gathered. ncclCommSplit would need NCCL 2.18.
std::unique_ptr<GroupCommunicator> NcclCommunicator::split(const std::vector<int>& members) {
  const auto id_of = [&](int rank) {
    return notes_ + static_cast<std::size_t>(rank) * sizeof(UniqueId);
  };
  UniqueId id = members.front() == rank_ ? libraries_.new_id() : UniqueId{};
  copy_in(id_of(rank_), &id, sizeof id);
  membership_.settle(libraries_.nccl.all_gather(address_of(id_of(rank_)), address_of(notes_),
                                                sizeof id, nccl_uint8, membership_.get(), stream_),
                     "form groups");
  drain("form groups");
  copy_out(&id, id_of(members.front()), sizeof id);
  const auto place = static_cast<int>(std::ranges::find(members, rank_) - members.begin());
  return std::make_unique<NcclCommunicator>(libraries_, id, place, static_cast<int>(members.size()),
                                            membership_.limit());
}

}  // namespace shakedown::collective::gpu
