// A kernel, decoded for the interpreter.
#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "numbers.hpp"

namespace emulator {

inline constexpr unsigned kLanes = 32;
/// Words from one register to the next. The odd one spreads a single lane's registers over the processor's cache sets.
inline constexpr unsigned kRowWords = kLanes + 1;
using LaneMask = std::uint32_t;

/// The offset of a row of lanes among the warp's registers or, with kConstant, among the kernel's constants. Before
/// `allocate_registers`, a register is the number of its name.
using Operand = std::uint32_t;
inline constexpr Operand kConstant = 1U << 31;
inline constexpr Operand kNoGuard = kConstant;

/// Every address is generic, so `cvta` only copies. These spaces lie in windows that no pointer of the host reaches.
enum class Space : std::uint8_t { shared, parameter, local, constant };
constexpr Word window_of(Space space) { return (Word{0xf0} + static_cast<Word>(space)) << 56; }

enum class Control : std::uint8_t { none, branch, barrier, nap, exit };
enum class Scope : std::uint8_t { none, block, device, system };
enum class Special : std::uint8_t { thread, threads, block, blocks, lane, timer };

struct Warp;
struct Instruction;
using Handler = void (*)(Warp&, const Instruction&, LaneMask);

struct Instruction {
  Handler handler = nullptr;  ///< Null for control flow.
  Word offset = 0;            ///< Of an address, or a branch's target.
  Operand operands[5] = {kConstant, kConstant, kConstant, kConstant, kConstant};  ///< Results come first.
  Operand guard = kNoGuard;
  std::uint32_t line = 0;
  Type type;
  Type source_type;
  Control control = Control::none;
  Scope scope = Scope::none;  ///< None for a plain access.
  bool acquires = false;
  bool releases = false;
  bool guard_negated = false;
  std::uint8_t results = 0;
  std::uint8_t count = 0;    ///< Of operands.
  std::uint8_t variant = 0;  ///< A comparison, rounding or the like, which the handler understands.
};

/// An opcode such as `ld.acquire.sys.u32`. Decoding takes the modifiers that it understands; none may be left.
class Opcode {
 public:
  explicit Opcode(std::string_view text);

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] bool exhausted() const { return modifiers_.empty(); }
  bool take(std::string_view modifier);
  /// Returns the index of the choice taken, or -1.
  int take_one_of(std::initializer_list<std::string_view> choices);
  Type take_type();

 private:
  std::string_view name_;
  std::vector<std::string_view> modifiers_;
};

/// These complete an instruction that has its operands. They return false for a form that they do not know.
bool decode_arithmetic(Opcode& opcode, Instruction& instruction);
bool decode_access(Opcode& opcode, Instruction& instruction);
void read_special(Warp& warp, const Instruction& instruction, LaneMask lanes);

struct Variable {
  Space space = Space::constant;
  std::size_t size = 0;
  std::size_t alignment = 1;
  Word address = 0;  ///< Zero until it has a place.
};

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  std::vector<Word> constants;
  std::vector<Variable> parameters;
  std::vector<std::byte> constant_bytes;
  std::size_t register_words = 0;
  std::size_t parameter_bytes = 0;
  std::size_t shared_bytes = 0;
  std::size_t local_bytes = 0;
  unsigned max_threads = kMaxThreadsPerBlock;
};

/// Lets registers that are never live together share a row. LLVM names thousands, which would take megabytes a warp.
void allocate_registers(Kernel& kernel, std::size_t names);

/// One PTX text. A kernel is decoded when first asked for, so those that never run may use anything.
class Module {
 public:
  explicit Module(const char* image);

  std::shared_ptr<const Kernel> kernel(const std::string& name);

 private:
  struct Entry {
    std::size_t offset;
    std::uint32_t line;
    std::shared_ptr<const Kernel> kernel;
  };

  std::string text_;
  std::map<std::string, Entry> entries_;
  std::map<std::string_view, Variable> variables_;
  std::vector<std::byte> constant_bytes_;
};

}  // namespace emulator
