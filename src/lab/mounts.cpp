#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mount.h>
#include <unistd.h>

#include <map>

#include "core/text.h"
#include "lab/child.h"
#include "lab/parts.h"

namespace shakedown::lab {
namespace {

// Mounts a new file system over `target`. The folders in `kept` stay visible, where they exist.
void mount_over(const char* type, const os::Path& target, const std::vector<std::string>& kept) {
  std::map<os::Path, os::Descriptor> folders;
  for (const std::string& name : kept) {
    const os::Path path = target / name;
    os::Descriptor folder{::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
    if (folder) folders[path] = std::move(folder);
  }
  // Where the old one is read-only, the kernel allows only another such.
  if (::mount(type, target.c_str(), type, MS_NOSUID | MS_NODEV, nullptr) != 0 &&
      ::mount(type, target.c_str(), type, MS_NOSUID | MS_NODEV | MS_RDONLY, nullptr) != 0) {
    throw os::system_error("mount the lab's " + target.string(), namespace_advice());
  }
  for (const auto& [path, folder] : folders) {
    os::make_folders(path);
    const std::string source = fmt::format("/proc/self/fd/{}", folder.get());
    ::mount(source.c_str(), path.c_str(), nullptr, MS_BIND | MS_REC, nullptr);
  }
}

void cover_file(const os::Path& target, std::string_view content) {
  const os::Path source = state_folder / "etc" / target.filename();
  os::write_file_atomically(source, content);
  if (::mount(source.c_str(), target.c_str(), nullptr, MS_BIND, nullptr) != 0) {
    throw os::system_error("mount the lab's " + target.string(), "check that the file exists");
  }
}

void make_names_resolve(const std::vector<LabHost>& hosts) {
  std::string names = "127.0.0.1 localhost\n::1 ip6-localhost\n";
  names += fmt::format("{} {}\n", login_node.ipv4(), login_name);
  for (const LabHost& host : hosts) names += fmt::format("{} {}\n", host.ipv4(), host.name());
  cover_file("/etc/hosts", names);

  // No name server can be reached, so asking one would only waste time.
  const std::optional<std::string> sources = os::read_file("/etc/nsswitch.conf");
  if (!sources) return;
  std::string files_only = "hosts: files\n";
  for (const std::string_view line : split(*sources, '\n')) {
    if (!trim(line).starts_with("hosts")) files_only += fmt::format("{}\n", line);
  }
  cover_file("/etc/nsswitch.conf", files_only);
}

}  // namespace

void take_identity(const std::string& name) {
  if (::sethostname(name.data(), name.size()) != 0 ||
      ::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) {
    throw os::system_error("set up the lab's namespaces", namespace_advice());
  }
  mount_over("proc", "/proc", {});
  mount_over("sysfs", "/sys", {"fs/cgroup"});
}

void mount_lab_files(const std::vector<LabHost>& hosts) {
  const os::Path binary = os::own_executable();
  mount_over("tmpfs", "/run", {"user", "media", "shm", "current-system"});
  std::string lines;
  for (const LabHost& host : hosts) {
    lines += fmt::format("{} slots=1 zone={}\n", host.name(), zone_name(host.zone));
  }
  os::write_file_atomically(hosts_file_path, lines);
  os::make_folders(state_folder / "bin");
  std::filesystem::create_symlink(binary, state_folder / "bin" / "shakedown");
  make_names_resolve(hosts);
}

}  // namespace shakedown::lab
