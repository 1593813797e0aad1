#pragma once

#include <sys/types.h>

#include <string_view>

#include "os/descriptor.h"

namespace shakedown::os {

// A child process that writes some words to pipes when this process ends, even by SIGKILL. The
// readers can then tell our end from a broken connection.
class LastWords {
 public:
  explicit LastWords(std::string_view words);
  LastWords(const LastWords&) = delete;
  LastWords& operator=(const LastWords&) = delete;
  ~LastWords();

  // Takes the place of the earlier pipe with this number. Numbers count from 0.
  void tell(int number, const Descriptor& pipe) const;

 private:
  Descriptor line_;
  pid_t child_ = -1;
};

}  // namespace shakedown::os
