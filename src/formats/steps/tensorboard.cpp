
#include <bit>
#include <boost/crc.hpp>
#include <cmath>

#include "formats/steps/metrics.h"

// An event file is a row of records: length, its checksum, an Event message, its checksum.
namespace shakedown::formats {
namespace {

Error damaged_event_file(const std::string& cause) {
  return bad_input({}, "the TensorBoard event file is damaged: " + cause, "copy the file again");
}

std::uint64_t little_endian_number(std::string_view bytes) {
  std::uint64_t number = 0;
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
    number = number << 8U | static_cast<unsigned char>(*byte);
  }
  return number;
}

// Of four bytes or eight.
std::optional<double> little_endian_real(std::string_view bytes) {
  const std::uint64_t bits = little_endian_number(bytes);
  if (bytes.size() == 4) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (bytes.size() == 8) return std::bit_cast<double>(bits);
  return std::nullopt;
}

void check_event_sum(std::string_view bytes, std::string_view stored) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> castagnoli;
  castagnoli.process_bytes(bytes.data(), bytes.size());
  const auto sum = static_cast<std::uint32_t>(castagnoli.checksum());
  if (std::rotr(sum, 15) + 0xA282EAD8U != little_endian_number(stored)) {
    throw damaged_event_file("a checksum is wrong");
  }
}

std::uint64_t take_proto_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= (byte & 0x7FU) << shift;
    if (byte < 0x80) return number;
  }
  throw damaged_event_file("a number has no end");
}

struct ProtoField {
  std::uint64_t id = 0;
  std::uint64_t number = 0;
  std::string_view bytes;
};

std::vector<ProtoField> proto_fields(std::string_view message) {
  std::vector<ProtoField> fields;
  while (!message.empty()) {
    const std::uint64_t tag = take_proto_varint(message);
    ProtoField field{.id = tag >> 3U};
    const std::uint64_t wire_type = tag & 7U;
    std::uint64_t size = 0;
    if (wire_type == 0) field.number = take_proto_varint(message);
    if (wire_type == 1) size = 8;
    if (wire_type == 2) size = take_proto_varint(message);
    if (wire_type == 5) size = 4;
    if (size > message.size()) throw damaged_event_file("a field has no end");
    field.bytes = message.substr(0, size);
    message.remove_prefix(size);
    fields.push_back(field);
  }
  return fields;
}

// TensorProto: 1 is the type (1 float, 2 double), 4 the raw content, 5 and 6 the values.
std::optional<double> scalar_in_tensor(std::string_view tensor) {
  std::size_t width = 0;
  std::string_view content;
  for (const ProtoField& field : proto_fields(tensor)) {
    if (field.id == 1 && field.number <= 2) width = 4 * field.number;
    if (field.id >= 4 && field.id <= 6) content = field.bytes;
  }
  return content.size() == width ? little_endian_real(content) : std::nullopt;
}

// Summary.Value: 1 is the tag, 2 a plain value, 8 a tensor.
void read_summary_value(std::string_view message, MetricRow& row) {
  std::string_view tag;
  std::optional<double> value;
  for (const ProtoField& field : proto_fields(message)) {
    if (field.id == 1) tag = field.bytes;
    if (field.id == 2) value = little_endian_real(field.bytes);
    if (field.id == 8) value = scalar_in_tensor(field.bytes);
  }
  if (value && is_step_metric(tag)) row.values.emplace(tag, *value);
}

// Event: 1 is the wall time, 2 the step, 5 the summary.
MetricRow row_of_event(std::string_view event) {
  MetricRow row;
  for (const ProtoField& field : proto_fields(event)) {
    if (field.id == 1) row.timestamp_s = little_endian_real(field.bytes);
    if (field.id == 2) row.step = static_cast<std::int64_t>(field.number);
    if (field.id != 5) continue;
    for (const ProtoField& value : proto_fields(field.bytes)) read_summary_value(value.bytes, row);
  }
  if (!std::isfinite(row.timestamp_s.value_or(0))) row.timestamp_s.reset();
  return row;
}

// Reads the whole records at the start of `bytes`, and returns what is left.
std::string_view read_event_records(std::string_view bytes, std::vector<MetricRow>& rows) {
  constexpr std::size_t header = 12;
  while (bytes.size() >= header) {
    check_event_sum(bytes.substr(0, 8), bytes.substr(8, 4));
    const std::uint64_t size = little_endian_number(bytes.substr(0, 8));
    if (size > TextSource::longest_line_bytes) {
      throw bad_input({}, "an event is longer than 64 MiB",
                      "log the scalars to a file of their own");
    }
    if (bytes.size() < header + size + 4) break;
    const std::string_view event = bytes.substr(header, size);
    check_event_sum(event, bytes.substr(header + size, 4));
    MetricRow row = row_of_event(event);
    if (!row.values.empty() && row.step >= 0) rows.push_back(std::move(row));
    bytes.remove_prefix(header + size + 4);
  }
  return bytes;
}

}  // namespace

StepLog read_event_file(TextSource& bytes) {
  const std::string source = bytes.where().file;
  std::vector<MetricRow> rows;
  std::string held;
  for (std::string_view block = bytes.next_block(); !block.empty(); block = bytes.next_block()) {
    held += block;
    const std::size_t left =
        located({source}, [&] { return read_event_records(held, rows).size(); });
    held.erase(0, held.size() - left);
  }
  StepLog log = step_log_from_metrics(rows, source, "tensorboard");
  if (!held.empty() || bytes.gzip_was_cut_off()) {
    log.warnings.push_back(source + ": the last event is cut off and left out");
  }
  return log;
}

}  // namespace shakedown::formats
