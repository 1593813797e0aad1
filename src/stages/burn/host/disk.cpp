#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>

#include "core/json.h"
#include "os/clock.h"
#include "os/descriptor.h"
#include "stages/burn/host/device.h"
#include "stages/burn/host/tasks.h"

namespace shakedown::burn {

Json time_disk(const Json& arguments) {
  const auto folder = arguments.at("folder").get<std::string>();
  const auto failed = [&](const std::string& doing) {
    return os::system_error(doing + " in " + folder, "check that it can be written");
  };
  std::string name = folder + "/shakedown-disk-XXXXXX";
  const os::Descriptor file{::mkostemp(name.data(), O_CLOEXEC)};
  if (!file) throw failed("make a file");
  ::unlink(name.c_str());

  // Random, so that no disk can compress it.
  std::vector<Word> block(std::size_t{1} << 17);
  for (std::size_t i = 0; i < block.size(); ++i) block[i] = scramble(0, i);
  const std::size_t block_bytes = block.size() * sizeof(Word);
  struct statvfs space {};
  ::fstatvfs(file.get(), &space);
  const auto blocks = std::min<std::uint64_t>(arguments.at("mib").get<std::uint64_t>(),
                                              space.f_bavail * space.f_frsize / 4 / block_bytes);
  if (blocks == 0) throw could_not_run(folder + " is full", "make room there");

  const os::Deadline deadline{Seconds{5}};
  const Seconds start = os::steady_now();
  double gb = 0;
  for (std::uint64_t done = 1; done <= blocks; ++done) {
    const ssize_t written = ::write(file.get(), block.data(), block_bytes);
    if (written < 0) throw failed("write");
    gb += static_cast<double>(written) / 1e9;
    if (done % 64 != 0 && done < blocks) continue;
    if (::fdatasync(file.get()) != 0) throw failed("write");
    if (deadline.passed()) break;
  }
  DiskSpeed speed{.write_gb_per_s = gb / (os::steady_now() - start).count()};

  ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  ::lseek(file.get(), 0, SEEK_SET);
  const Seconds reading = os::steady_now();
  for (ssize_t got = 1; got != 0;) {
    got = ::read(file.get(), block.data(), block_bytes);
    if (got < 0) throw failed("read");
  }
  speed.read_gb_per_s = gb / (os::steady_now() - reading).count();
  return speed;
}

}  // namespace shakedown::burn
