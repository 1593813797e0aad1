#include "os/own_addresses.h"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "core/text.h"
#include "os/descriptor.h"

namespace shakedown::os {
namespace {

std::string address_as_text(const sockaddr* address) {
  std::array<char, NI_MAXHOST> text{};
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  ::getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

std::string subnet_of(const ifaddrs& own) {
  if (own.ifa_netmask == nullptr) return "";
  if (own.ifa_addr->sa_family == AF_INET) {
    sockaddr_in subnet = *reinterpret_cast<const sockaddr_in*>(own.ifa_addr);
    subnet.sin_addr.s_addr &= reinterpret_cast<sockaddr_in*>(own.ifa_netmask)->sin_addr.s_addr;
    return address_as_text(reinterpret_cast<const sockaddr*>(&subnet));
  }
  sockaddr_in6 subnet = *reinterpret_cast<const sockaddr_in6*>(own.ifa_addr);
  const in6_addr& mask = reinterpret_cast<sockaddr_in6*>(own.ifa_netmask)->sin6_addr;
  for (std::size_t i = 0; i < sizeof mask; ++i) subnet.sin6_addr.s6_addr[i] &= mask.s6_addr[i];
  return address_as_text(reinterpret_cast<const sockaddr*>(&subnet));
}

Error no_such_own_address(const std::vector<OwnAddress>& all,
                          const std::optional<std::string>& interface,
                          std::optional<int> ip_version) {
  std::vector<std::string> choices;
  choices.reserve(all.size());
  for (const OwnAddress& own : all) choices.push_back(own.interface + " " + own.text);
  return could_not_run(
      fmt::format("it has no {} address{}", ip_version ? fmt::format("IPv{}", *ip_version) : "IP",
                  interface ? " on an interface " + in_quotes(*interface) : " for other hosts"),
      "choose among what it has: " + list_briefly(choices));
}

}  // namespace

std::set<std::string> addresses_behind_name(const std::string& name) {
  addrinfo* found = nullptr;
  if (::getaddrinfo(name.c_str(), nullptr, nullptr, &found) != 0) return {};
  std::set<std::string> texts;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    texts.insert(address_as_text(each->ai_addr));
  }
  ::freeaddrinfo(found);
  return texts;
}

std::string own_hostname() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

bool is_host_internal(std::string_view interface) {
  return std::ranges::any_of(split_words("docker br- cni virbr flannel tunl vxlan veth_def_agent"),
                             [&](std::string_view start) { return interface.starts_with(start); });
}

std::vector<OwnAddress> list_own_addresses(bool with_all_others) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) {
    throw system_error("list the interfaces", "give address= in the hosts file instead");
  }
  std::vector<OwnAddress> addresses;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const int family = each->ifa_addr == nullptr ? AF_UNSPEC : each->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    std::string text = address_as_text(each->ifa_addr);
    // A link-local address means nothing on another host.
    if (!with_all_others && ((each->ifa_flags & IFF_UP) == 0 || text.starts_with("fe80:")))
      continue;
    addresses.push_back({each->ifa_name, std::move(text), family == AF_INET ? 4 : 6,
                         (each->ifa_flags & IFF_LOOPBACK) != 0, subnet_of(*each)});
  }
  ::freeifaddrs(first);
  return addresses;
}

std::optional<std::string> interface_towards(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), "9", &hints, &found) != 0) return std::nullopt;
  const Descriptor socket{::socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  sockaddr_in6 room{};
  auto* source = reinterpret_cast<sockaddr*>(&room);
  socklen_t size = sizeof room;
  const bool has_route = ::connect(socket.get(), found->ai_addr, found->ai_addrlen) == 0 &&
                         ::getsockname(socket.get(), source, &size) == 0;
  ::freeaddrinfo(found);
  if (!has_route) return std::nullopt;
  for (const OwnAddress& own : list_own_addresses()) {
    if (own.text == address_as_text(source)) return own.interface;
  }
  return std::nullopt;
}

std::string choose_own_address(const std::string& known_as,
                               const std::optional<std::string>& interface,
                               std::optional<int> ip_version) {
  const std::vector<OwnAddress> all = list_own_addresses();
  const std::set<std::string> named = addresses_behind_name(known_as);
  std::set<std::string> named_interfaces;
  for (const OwnAddress& own : all) {
    if (named.contains(own.text)) named_interfaces.insert(own.interface);
  }
  std::vector<OwnAddress> fitting = all;
  std::erase_if(fitting, [&](const OwnAddress& own) {
    if (own.ip_version != ip_version.value_or(own.ip_version)) return true;
    if (interface) return own.interface != *interface;
    return own.is_loopback && !named_interfaces.contains(own.interface);
  });
  if (fitting.empty()) throw no_such_own_address(all, interface, ip_version);
  const auto remoteness = [&](const OwnAddress& own) {
    return std::tuple(!named.contains(own.text), !named_interfaces.contains(own.interface),
                      is_host_internal(own.interface), own.ip_version);
  };
  return std::ranges::min(fitting, {}, remoteness).text;
}

}  // namespace shakedown::os
