#include "lab/zone_link.h"

#include <net/ethernet.h>
#include <netinet/in.h>

#include <algorithm>

namespace shakedown::lab {

ZoneLink::ZoneLink(const LabSpec& spec, std::uint32_t seed)
    : spec_(spec),
      // The queue holds 100 ms of traffic, but a few whole frames at least, and bounded memory.
      longest_wait_(
          std::clamp(Seconds{0.1}, Bytes{256 << 10} / spec_.rate, Bytes{64 << 20} / spec_.rate)),
      random_(seed) {}

std::optional<Seconds> ZoneLink::admit(Seconds arrival, std::size_t bytes) {
  std::uniform_real_distribution<double> share;
  if (busy_until_ - arrival > longest_wait_) return std::nullopt;
  if (spec_.loss > 0 && share(random_) < spec_.loss) return std::nullopt;
  busy_until_ = std::max(busy_until_, arrival) + Bytes{bytes} / spec_.rate;
  last_delivery_ =
      std::max(last_delivery_, busy_until_ + spec_.delay + spec_.jitter * share(random_));
  return last_delivery_;
}

std::size_t tcp_payload_bytes(std::string_view frame) {
  const auto byte = [&](std::size_t at) -> std::size_t {
    return at < frame.size() ? static_cast<unsigned char>(frame[at]) : 0;
  };
  constexpr std::size_t ip = ETHER_HDR_LEN;
  const std::size_t type = byte(ip - 2) * 256 + byte(ip - 1);
  std::size_t tcp = 0;
  if (type == ETHERTYPE_IP && byte(ip + 9) == IPPROTO_TCP) tcp = ip + byte(ip) % 16 * 4;
  if (type == ETHERTYPE_IPV6 && byte(ip + 6) == IPPROTO_TCP) tcp = ip + 40;
  if (tcp == 0) return 0;
  const std::size_t payload = tcp + byte(tcp + 12) / 16 * 4;
  return frame.size() - std::min(payload, frame.size());
}

}  // namespace shakedown::lab
