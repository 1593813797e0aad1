#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/host.h"
#include "fleet/launcher.h"
#include "supervise/providers/options.h"

namespace shakedown::supervise {

// Whoever owns the hosts: a scheduler or a cloud. Each call waits, for at most the options' limit,
// and throws an Error that names the host. Calls may come from several threads.
class Provider {
 public:
  Provider() = default;
  Provider(const Provider&) = delete;
  Provider& operator=(const Provider&) = delete;
  virtual ~Provider() = default;

  virtual std::string name() const = 0;
  // Keeps new work off the host, and ends nothing. A second call does no harm.
  virtual void cordon(const Host& host, const std::string& reason) = 0;
  virtual bool can_terminate() const = 0;
  // Ends the host itself, which may never come back.
  virtual void terminate(const Host& host) = 0;
  virtual bool can_replace() const = 0;
  // A new host in the place of `lost`, untested and perhaps still booting. Nothing if the provider
  // has none now.
  virtual std::optional<Host> replace(const Host& lost) = 0;
};

// Starts nothing. Throws a bad-input Error without a place.
std::unique_ptr<Provider> make_provider(const ProviderOptions& options,
                                        const std::shared_ptr<kubernetes::Pods>& pods = nullptr);

}  // namespace shakedown::supervise
