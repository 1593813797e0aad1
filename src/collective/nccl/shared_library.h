#pragma once

#include <dlfcn.h>

#include <string>
#include <utility>

#include "core/error.h"

namespace shakedown::collective::gpu {

// It stays loaded for as long as the process lives.
class SharedLibrary {
 public:
  SharedLibrary(std::string what, const std::string& file, std::string advice)
      : what_(std::move(what)),
        advice_(std::move(advice)),
        handle_(::dlopen(file.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) {
      const std::string why = ::dlerror();
      throw could_not_run("cannot load " + what_ + ": " + why, advice_);
    }
  }

  template <typename Function>
  bool try_find(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(::dlsym(handle_, symbol));
    return function != nullptr;
  }

  template <typename Function>
  void find(Function*& function, const char* symbol) const {
    if (!try_find(function, symbol)) throw could_not_run(what_ + " lacks " + symbol, advice_);
  }

 private:
  std::string what_;
  std::string advice_;
  void* handle_;
};

}  // namespace shakedown::collective::gpu
