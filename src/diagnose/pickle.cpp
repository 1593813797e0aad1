#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "core/error.h"
#include "core/json.h"
#include "diagnose/readers.h"

namespace shakedown::diagnose {
namespace {

constexpr int deepest_pickle = 32;
constexpr std::size_t entries_with_frames = 16;

Error damaged_pickle(const std::string& cause) {
  return bad_input({}, cause, "give a flight-recorder dump as PyTorch wrote it");
}

// A pickle refers to a value many times, and fills it after the first. So values are kept by
// number, and become a tree only at the end.
class Unpickler {
 public:
  explicit Unpickler(std::string_view bytes) : rest_(bytes), room_(200 * bytes.size()) {}

  Json read() {
    for (char code = take(1)[0]; code != '.'; code = take(1)[0]) follow(code);
    return tree_of(top(), 0, true);
  }

 private:
  enum class Kind { null, boolean, integer, real, text, list, dict };
  struct Value {
    Kind kind = Kind::null;
    std::int64_t bits = 0;
    std::string_view text;
    // A dict's keys and values take turns.
    std::vector<std::size_t> items;
  };

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) throw damaged_pickle("the pickle is cut off");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint64_t number(std::uint64_t size) {
    const std::string_view bytes = take(size);
    std::uint64_t value = 0;
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
      value = value << 8 | static_cast<unsigned char>(*byte);
    }
    return value;
  }

  std::uint64_t signed_number(std::uint64_t size) {
    const std::uint64_t value = number(size);
    const bool is_negative = size > 0 && size < 8 && value >> (8 * size - 1) != 0;
    return is_negative ? value | ~std::uint64_t{0} << 8 * size : value;
  }

  void push(Value value) {
    stack_.push_back(values_.size());
    values_.push_back(std::move(value));
  }
  void push(Kind kind, std::uint64_t bits) { push({kind, static_cast<std::int64_t>(bits)}); }
  void push_text(std::uint64_t size) { push({Kind::text, 0, take(size)}); }
  void push_list(std::vector<std::size_t> items) { push({Kind::list, 0, {}, std::move(items)}); }
  void remember(std::uint64_t key) { memo_[key] = top(); }

  std::size_t top() const {
    if (stack_.empty()) throw damaged_pickle("the pickle is damaged");
    return stack_.back();
  }

  std::vector<std::size_t> pop(std::size_t count) {
    if (count > stack_.size()) throw damaged_pickle("the pickle is damaged");
    std::vector<std::size_t> items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<std::size_t> pop_to_mark() {
    if (marks_.empty()) throw damaged_pickle("the pickle is damaged");
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return pop(stack_.size() - mark);
  }

  void extend(const std::vector<std::size_t>& items) {
    std::ranges::copy(items, std::back_inserter(values_[top()].items));
  }

  void recall(std::uint64_t key) {
    if (!memo_.contains(key)) throw damaged_pickle("the pickle is damaged");
    stack_.push_back(memo_.at(key));
  }

  // clang-format off
  void follow(char code) {
    switch (code) {
      case 'N': return push(Kind::null, 0);
      case '\x88': return push(Kind::boolean, 1);
      case '\x89': return push(Kind::boolean, 0);
      case 'K': return push(Kind::integer, number(1));
      case 'M': return push(Kind::integer, number(2));
      case 'J': return push(Kind::integer, signed_number(4));
      case '\x8a': return push(Kind::integer, signed_number(number(1)));
      case 'G': return push(Kind::real, __builtin_bswap64(number(8)));
      case '\x8c': case 'U': case 'C': return push_text(number(1));
      case 'X': case 'T': case 'B': return push_text(number(4));
      case '}': return push(Kind::dict, 0);
      case ']': case ')': case '\x8f': return push(Kind::list, 0);
      case '\x85': return push_list(pop(1));
      case '\x86': return push_list(pop(2));
      case '\x87': return push_list(pop(3));
      case 't': return push_list(pop_to_mark());
      case 'a': return extend(pop(1));
      case 's': return extend(pop(2));
      case 'e': case 'u': case '\x90': return extend(pop_to_mark());
      case '\x80': take(1); return;
      case '\x95': take(8); return;
      case '(': return marks_.push_back(stack_.size());
      case 'q': return remember(number(1));
      case 'r': return remember(number(4));
      case '\x94': return remember(memo_.size());
      case 'h': return recall(number(1));
      case 'j': return recall(number(4));
      default: throw damaged_pickle(fmt::format(
          "the pickle holds more than plain data (opcode 0x{:02x}), and none of it was run",
          static_cast<unsigned char>(code)));
    }
  }
  // clang-format on

  void spend(std::size_t bytes, int depth) {
    if (bytes > room_ || depth > deepest_pickle) {
      throw damaged_pickle("the pickle refers to itself, or unfolds to many times its size");
    }
    room_ -= bytes;
  }

  Json tree_of(std::size_t place, int depth, bool with_frames) {
    const Value& value = values_[place];
    spend(16 + value.text.size(), depth);
    if (value.kind == Kind::null) return nullptr;
    if (value.kind == Kind::boolean) return value.bits != 0;
    if (value.kind == Kind::integer) return value.bits;
    if (value.kind == Kind::real) return std::bit_cast<double>(value.bits);
    if (value.kind == Kind::text) return value.text;
    const std::vector<std::size_t>& items = value.items;
    Json tree = value.kind == Kind::list ? Json::array() : Json::object();
    for (std::size_t i = 0; value.kind == Kind::list && i < items.size(); ++i) {
      tree.push_back(tree_of(items[i], depth + 1, items.size() - i <= entries_with_frames));
    }
    if (value.kind == Kind::dict) tree.get_ref<Json::object_t&>().reserve(items.size() / 2);
    for (std::size_t i = 0; value.kind == Kind::dict && i + 1 < items.size(); i += 2) {
      const Value& key = values_[items[i]];
      if (key.text == "frames" && !with_frames) continue;
      spend(key.text.size(), depth);
      const std::string name =
          key.kind == Kind::text ? std::string(key.text) : std::to_string(key.bits);
      json_step::append_member(tree, name) = tree_of(items[i + 1], depth + 1, true);
    }
    return tree;
  }

  std::string_view rest_;
  std::size_t room_;
  std::vector<Value> values_;
  std::vector<std::size_t> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint64_t, std::size_t> memo_;
};

}  // namespace

bool is_pickle(std::string_view bytes) {
  return bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5;
}

Json read_pickle(std::string_view bytes) { return Unpickler{bytes}.read(); }

}  // namespace shakedown::diagnose
