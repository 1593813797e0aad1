#include "topology/job_shape.h"

#include "core/text.h"

namespace shakedown::topology {
namespace {

Binding as_step_volume(std::optional<double>& target) {
  return {"SIZE", [&target](const OptionValue& value) {
            target = value.is_flag() ? parse_finite(value.text()) : std::nullopt;
            if (!target) target = static_cast<double>(value.size().count);
            if (target < 0 || target > 1e14)
              throw value.wrong("is out of range", "give a size from 0 to 100TB");
          }};
}

}  // namespace

SettingList settings_of(JobShape& shape) {
  const auto size = [&shape](const std::string& key, const std::string& help) -> Setting {
    return {key,
            {"N",
             [&shape, key](const OptionValue& n) {
               shape.sizes[key] = static_cast<int>(n.integer(1, 100'000'000));
             }},
            help};
  };
  return {size("tp", "Tensor size; by default one host"),
          size("cp", "Context size; by default 1"),
          size("pp", "Pipeline size; by default what --dp leaves, or 1"),
          size("dp", "Data size; by default what the other sizes leave"),
          size("ep", "Expert size, which divides the ranks of a stage; by default 1"),
          {"order",
           as_parsed("DIMENSIONS", shape.order, parse_dimension_order,
                     dimension_order_text(shape.order)),
           "Rank order, fastest first"},
          {"dp_bytes", as_step_volume(shape.dp_bytes),
           "From a host to the next in its ring, each step; 1GB if unknown"},
          {"pp_bytes", as_step_volume(shape.pp_bytes),
           "From a host to the next stage, each step; 100MB if unknown"}};
}

PlaceRequest request_for(const JobShape& shape) {
  const auto size = [&](const std::string& key) -> std::optional<std::int64_t> {
    return shape.sizes.contains(key) ? std::optional(shape.sizes.at(key)) : std::nullopt;
  };
  PlaceRequest request{.tp = size("tp"),
                       .cp = size("cp"),
                       .pp = size("pp"),
                       .dp = size("dp"),
                       .ep = size("ep"),
                       .dimensions = shape.order};
  request.dp_bytes = shape.dp_bytes.value_or(request.dp_bytes);
  request.pp_bytes = shape.pp_bytes.value_or(request.pp_bytes);
  return request;
}

}  // namespace shakedown::topology
