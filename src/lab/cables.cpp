#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <thread>

#include "core/text.h"
#include "lab/parts.h"

namespace shakedown::lab {

bool plug_cable(const os::Descriptor& bridge_side, const std::string& port, bool is_in) {
  ifreq request{};
  port.copy(request.ifr_name, sizeof request.ifr_name - 1);
  request.ifr_flags = static_cast<short>(IFF_MULTICAST | (is_in ? IFF_UP : 0));
  return ::ioctl(bridge_side.get(), SIOCSIFFLAGS, &request) == 0;
}

void flap(const std::string& host, const std::string& interface, int times) {
  require_host(host);
  const os::Descriptor bridge_side{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  const std::string port = port_name(host, interface);
  for (int i = 0; i < times; ++i) {
    if (i > 0) std::this_thread::sleep_for(Seconds{0.8});
    if (is_silent(host)) {
      throw could_not_run("host " + host + " is frozen or cut off", "choose another host");
    }
    if (!plug_cable(bridge_side, port, false)) {
      throw bad_input({}, "there is no link " + in_quotes(host + "/" + interface) + " to be seen",
                      "check --interface, and run this from the lab's command, not from a host");
    }
    std::this_thread::sleep_for(Seconds{0.2});
    plug_cable(bridge_side, port, true);
  }
}

}  // namespace shakedown::lab
