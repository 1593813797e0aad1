#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "records/host_reports.h"

namespace shakedown::formats {

// What nvidia-smi has said of one host so far, in whatever forms.
class SmiHost {
 public:
  // Ends the description of the GPU before, and starts one.
  SmiGpu& start_gpu();
  // Adds the description to that of the same GPU, if there was one before.
  void end_gpu();

  SmiReport report{.complete = true};
  // The GPU that is being described.
  std::optional<SmiGpu> gpu;

 private:
  // By UUID, by address and by index.
  std::map<std::string, std::size_t> places_;
};

// The sections and fields of -q and of its XML, by column_key().
class SmiQuery {
 public:
  void read_text(std::string_view line, SmiHost& host);
  void read_xml(std::string_view line, SmiHost& host);
  void end_run(SmiHost& host);

 private:
  enum class Part {
    other,
    volatile_ecc,
    volatile_double_bit,
    remapped_rows,
    processes,
    module_power,
    fabric,
    // Its fields have the names of --query-gpu, but for the start that `prefix_` holds.
    prefixed
  };

  void start_gpu(std::string_view address, SmiHost& host);
  void read_section(const std::string& name);
  void read_field(const std::string& key, std::string_view value, SmiHost& host);
  void read_health(const std::string& key, std::string_view value, SmiGpu& gpu);
  void read_set_up(const std::string& key, std::string_view value, SmiGpu& gpu);

  Part part_ = Part::other;
  std::string prefix_;
  std::optional<int> attached_;
  int described_ = 0;
  std::string process_id_;
  bool process_computes_ = false;
  bool started_ = false;
  bool in_gpu_ = false;
  // A full description starts with the product's name and ends with its processes.
  bool awaits_processes_ = false;
  bool awaits_closing_tag_ = false;
};

// One cell of --query-gpu or --query-remapped-rows, under its heading without the unit.
void read_smi_cell(std::string_view heading, std::string_view value, SmiHost& host);

}  // namespace shakedown::formats
