#include "stages/storage/host/tasks.h"

#include <mutex>

#include "core/json.h"
#include "stages/storage/host/host_files.h"

namespace shakedown::storage {
namespace {

std::mutex host_files_mutex;
std::map<std::string, std::shared_ptr<HostFiles>> host_files_by_folder;

std::shared_ptr<HostFiles> host_files_for(const Json& order) {
  const std::scoped_lock lock{host_files_mutex};
  return host_files_by_folder.at(order.at("folder"));
}

// {folder}. A mount that is missing on one host must not pass for storage.
Json storage_require_folder(const Json& arguments) {
  const std::string folder = arguments.at("folder");
  std::error_code unreadable;
  if (std::filesystem::is_directory(folder, unreadable)) return nullptr;
  throw could_not_run("there is no directory " + folder, "make it, or mount it on every host");
}

Json storage_write(const Json& order) {
  const auto files = std::make_shared<HostFiles>(order.get<StorageOrder>());
  {
    const std::scoped_lock lock{host_files_mutex};
    host_files_by_folder[order.at("folder")] = files;
  }
  return files->write();
}

Json storage_read(const Json& order) { return host_files_for(order)->read(); }

Json storage_start_load(const Json& order) {
  host_files_for(order)->start_load();
  return nullptr;
}

Json storage_stop_load(const Json& order) { return host_files_for(order)->stop_load(); }

Json storage_close(const Json& order) {
  std::unique_lock lock{host_files_mutex};
  const auto closing = host_files_by_folder.extract(order.at("folder").get<std::string>());
  lock.unlock();
  return !closing.empty();
}

}  // namespace

agent::Tasks storage_tasks() {
  return {{"storage_require_folder", storage_require_folder},
          {"storage_write", storage_write},
          {"storage_read", storage_read},
          {"storage_start_load", storage_start_load},
          {"storage_stop_load", storage_stop_load},
          {"storage_close", storage_close}};
}

}  // namespace shakedown::storage
