#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/host.h"
#include "fleet/launcher.h"
#include "supervise/options.h"

namespace shakedown::supervise {

// Whoever owns the hosts: a scheduler or a cloud. Each call waits, for at most the options' limit,
// and throws an Error that names the host. Calls may come from several threads. By default it can
// do nothing.
class Provider {
 public:
  virtual ~Provider() = default;

  virtual std::string name() const { return name_of(ProviderKind::none); }
  // Keeps new work off the host, and ends nothing. A second call does no harm.
  virtual void cordon(const Host& /*host*/, const std::string& /*reason*/) {}
  virtual bool can_terminate() const { return false; }
  // Ends the host itself, which may never come back.
  virtual void terminate(const Host& host);
  virtual bool can_replace() const { return false; }
  // A new host in the place of `lost`, untested and perhaps still booting. Nothing if the provider
  // has none now.
  virtual std::optional<Host> replace(const Host& /*lost*/) { return std::nullopt; }
};

// Starts nothing. Throws a bad-input Error without a place.
std::unique_ptr<Provider> make_provider(const ProviderOptions& options,
                                        const std::shared_ptr<kubernetes::Pods>& pods = nullptr);

// Cordons with a tag, and replaces from a launch template, through the `aws` command.
std::unique_ptr<Provider> ec2_provider(const ProviderOptions& options);

// Refuses words in which a host's name would be read by a shell. Throws a bad-input Error without
// a place.
void check_provider_command(const std::vector<std::string>& words);

// Throws unless the name and zone are safe as arguments.
void require_plain_host(const Host& host);
// A reason quotes the job's output, so all but letters, digits and a little punctuation go.
std::string plain_reason(const std::string& reason);

}  // namespace shakedown::supervise
