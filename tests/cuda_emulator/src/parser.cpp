// Reads the PTX that LLVM writes.
#include <cctype>
#include <charconv>
#include <cstring>

#include "program.hpp"

namespace emulator {
namespace {

using Text = std::string_view;

class Tokens {
 public:
  Tokens(Text text, std::size_t offset, std::uint32_t line) : text_(text), end_(offset), line_(line) { advance(); }

  [[nodiscard]] Text peek() const { return token_; }
  [[nodiscard]] std::size_t offset() const { return end_ - token_.size(); }
  [[nodiscard]] std::uint32_t line() const { return line_; }

  Text next() {
    const Text token = token_;
    if (token.empty()) refuse("the text ends early");
    advance();
    return token;
  }

  bool take(Text token) {
    if (token_ != token) return false;
    advance();
    return true;
  }

  void expect(Text token) {
    if (!take(token)) refuse("expected " + std::string(token) + " before " + std::string(token_));
  }

  void skip_past(Text token) {
    while (next() != token) {
    }
  }

  [[nodiscard]] bool at_number() const { return token_ == "-" || (!token_.empty() && std::isdigit(token_[0]) != 0); }

  /// A float is given by its bits, as in 0f3F800000.
  Word number() {
    const bool negative = take("-");
    Text digits = next();
    const bool hexadecimal = digits.size() > 2 && digits[0] == '0' && std::strchr("xXfFdD", digits[1]) != nullptr;
    if (hexadecimal) digits.remove_prefix(2);
    if (digits.ends_with('U')) digits.remove_suffix(1);
    Word value = 0;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, value, hexadecimal ? 16 : 10).ptr != end) {
      refuse("bad number " + std::string(digits));
    }
    return negative ? -value : value;
  }

  [[noreturn]] void refuse(const std::string& reason) const {
    fail(cudaErrorInvalidPtx, "PTX line " + std::to_string(line_) + ": " + reason);
  }

 private:
  static bool is_word(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$' || letter == '%' ||
           letter == '.';
  }

  void skip_blanks() {
    for (bool in_comment = false; end_ < text_.size(); ++end_) {
      const char letter = text_[end_];
      if (letter == '\n') {
        ++line_;
        in_comment = false;
      } else if (letter == '/' && text_.substr(end_, 2) == "//") {
        in_comment = true;
      } else if (!in_comment && letter > ' ') {
        return;
      }
    }
  }

  void advance() {
    skip_blanks();
    const std::size_t start = end_;
    while (end_ < text_.size() && is_word(text_[end_])) ++end_;
    if (end_ == start && end_ < text_.size()) ++end_;
    token_ = text_.substr(start, end_ - start);
  }

  Text text_;
  Text token_;
  std::size_t end_;
  std::uint32_t line_;
};

Type type_named(Text name) {
  if (name == "pred") return {Kind::unsigned_integer, 1};
  if (name == "f16") return {Kind::f16, 16};
  if (name == "bf16") return {Kind::bf16, 16};
  if (name == "f32") return {Kind::f32, 32};
  if (name == "f64") return {Kind::f64, 64};
  if (name.empty() || std::strchr("bus", name[0]) == nullptr) return {};
  const Text size = name.substr(1);
  const std::uint8_t bits = size == "8" ? 8 : size == "16" ? 16 : size == "32" ? 32 : size == "64" ? 64 : 0;
  if (bits == 0) return {};
  return {name[0] == 's' ? Kind::signed_integer : Kind::unsigned_integer, bits};
}

struct Declaration {
  Text name;
  Variable variable;
  std::size_t element_size = 0;
};

/// Reads `.align 4 .b8 name[16]`.
Declaration read_declaration(Tokens& tokens, Space space) {
  const Word alignment = tokens.take(".align") ? tokens.number() : 0;
  const std::size_t element_size = type_named(tokens.next().substr(1)).bits / 8;
  if (element_size == 0) tokens.refuse("a variable has an unknown type");
  Declaration declaration{
      tokens.next(), {space, element_size, alignment != 0 ? alignment : element_size}, element_size};
  if (tokens.take("[")) {
    declaration.variable.size *= tokens.at_number() ? tokens.number() : 0;
    tokens.expect("]");
  }
  return declaration;
}

void place(Variable& variable, std::size_t& used) {
  used = round_up(used, variable.alignment);
  variable.address = window_of(variable.space) + used;
  used += variable.size;
}

/// Returns false if the value is not plain numbers.
bool read_constant(Tokens& tokens, Declaration& declaration, std::vector<std::byte>& bytes) {
  std::size_t used = bytes.size();
  place(declaration.variable, used);
  bytes.resize(used);
  if (!tokens.take("=")) return true;
  tokens.take("{");
  for (std::size_t offset = used - declaration.variable.size; offset < used; offset += declaration.element_size) {
    if (!tokens.at_number()) return false;
    const Word value = tokens.number();
    std::memcpy(&bytes[offset], &value, declaration.element_size);
    if (!tokens.take(",")) break;
  }
  return true;
}

void skip_function(Tokens& tokens) {
  for (int depth = 0;;) {
    const Text token = tokens.next();
    if (token == "{") ++depth;
    if ((token == "}" && --depth == 0) || (token == ";" && depth == 0)) return;
  }
}

class KernelParser {
 public:
  KernelParser(Tokens tokens, std::map<Text, Variable> variables, Kernel& kernel)
      : tokens_(tokens), variables_(std::move(variables)), kernel_(kernel) {
    constant(0);
  }

  void parse() {
    read_parameters();
    while (!tokens_.take("{")) {
      if (tokens_.next() == ".maxntid") kernel_.max_threads = tokens_.number();
    }
    scopes_.emplace_back();
    while (!scopes_.empty()) read_statement();
    kernel_.code.push_back({.control = Control::exit});
    for (const auto& [index, label] : branches_) {
      if (!labels_.contains(label)) tokens_.refuse("unknown label " + std::string(label));
      kernel_.code[index].offset = labels_[label];
    }
    if (kernel_.shared_bytes > kMaxSharedBytes) tokens_.refuse(kernel_.name + " has too much shared memory");
    kernel_.local_bytes = round_up(kernel_.local_bytes, 16);
    allocate_registers(kernel_, register_names_);
  }

 private:
  void read_parameters() {
    tokens_.expect("(");
    while (tokens_.take(".param")) {
      kernel_.parameters.push_back(declare(Space::parameter, kernel_.parameter_bytes));
      tokens_.take(",");
    }
    tokens_.expect(")");
  }

  Variable declare(Space space, std::size_t& used) {
    Declaration declaration = read_declaration(tokens_, space);
    place(declaration.variable, used);
    return variables_[declaration.name] = declaration.variable;
  }

  void read_statement() {
    if (tokens_.take(";")) return;
    if (tokens_.take("{")) {
      scopes_.emplace_back();
    } else if (tokens_.take("}")) {
      scopes_.pop_back();
    } else if (tokens_.take(".reg")) {
      read_registers();
    } else if (tokens_.take(".shared")) {
      declare(Space::shared, kernel_.shared_bytes);
    } else if (tokens_.take(".local")) {
      declare(Space::local, kernel_.local_bytes);
    } else if (tokens_.take(".pragma")) {
      tokens_.skip_past(";");
    } else if (tokens_.take(".param")) {
      tokens_.refuse(kernel_.name + " calls a function, which is not supported");
    } else {
      read_instruction_or_label();
    }
  }

  /// The registers of a range such as %r<9> are named at their first use.
  void read_registers() {
    tokens_.next();
    do {
      const Text name = tokens_.next();
      if (tokens_.take("<")) return tokens_.skip_past(">");
      scopes_.back()[name] = register_names_++;
    } while (tokens_.take(","));
  }

  void read_instruction_or_label() {
    Instruction instruction{.line = tokens_.line()};
    if (tokens_.take("@")) {
      instruction.guard_negated = tokens_.take("!");
      instruction.guard = read_value();
    }
    const Text word = tokens_.next();
    if (tokens_.take(":")) {
      if (!labels_.emplace(word, kernel_.code.size()).second) tokens_.refuse("repeated label " + std::string(word));
      return;
    }
    Opcode opcode(word);
    if (!decode(opcode, instruction) || !opcode.exhausted() || tokens_.peek() != ";") {
      tokens_.refuse("unknown instruction " + std::string(word) + " in " + kernel_.name);
    }
    kernel_.code.push_back(instruction);
  }

  bool decode(Opcode& opcode, Instruction& instruction) {
    if (opcode.name() == "bra") {
      opcode.take("uni");
      instruction.control = Control::branch;
      branches_.emplace_back(kernel_.code.size(), tokens_.next());
      return true;
    }
    read_operands(instruction);
    if (instruction.handler == read_special) return opcode.name() == "mov" && opcode.take_type().bits != 0;
    return decode_control(opcode, instruction) || decode_access(opcode, instruction) ||
           decode_arithmetic(opcode, instruction);
  }

  static bool decode_control(Opcode& opcode, Instruction& instruction) {
    const Text name = opcode.name();
    if (name == "ret" || name == "exit") instruction.control = Control::exit;
    if (name == "nanosleep" && opcode.take("u32")) instruction.control = Control::nap;
    const bool names_only_zero = instruction.count == 1 && instruction.operands[0] == kConstant;
    if ((name == "bar" || name == "barrier") && names_only_zero && opcode.take("sync")) {
      opcode.take("aligned");
      instruction.control = Control::barrier;
    }
    if (instruction.control == Control::none) return false;
    instruction.results = 0;
    return true;
  }

  /// The first operand, or vector of them, is the result unless it is an address.
  void read_operands(Instruction& instruction) {
    if (tokens_.peek() == ";") return;
    const bool has_result = tokens_.peek() != "[";
    read_operand(instruction);
    if (has_result) instruction.results = instruction.count;
    while (tokens_.take(",")) read_operand(instruction);
  }

  void read_operand(Instruction& instruction) {
    if (tokens_.take("{")) {
      do {
        append(instruction, read_value());
      } while (tokens_.take(","));
      tokens_.expect("}");
    } else if (tokens_.take("[")) {
      append(instruction, read_value());
      if (tokens_.take("+")) instruction.offset = tokens_.number();
      tokens_.expect("]");
    } else if (!take_special(instruction)) {
      append(instruction, read_value());
    }
  }

  void append(Instruction& instruction, Operand operand) {
    if (instruction.count == std::size(instruction.operands)) tokens_.refuse("too many operands");
    instruction.operands[instruction.count++] = operand;
  }

  bool take_special(Instruction& instruction) {
    static constexpr Text kNames[] = {"%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x", "%laneid", "%globaltimer"};
    for (std::size_t index = 0; index < std::size(kNames); ++index) {
      if (!tokens_.take(kNames[index])) continue;
      instruction.handler = read_special;
      instruction.variant = index;
      return true;
    }
    return false;
  }

  Operand read_value() {
    if (tokens_.at_number()) return constant(tokens_.number());
    const Text name = tokens_.next();
    if (name == "_") return register_names_++;
    for (std::size_t depth = scopes_.size(); depth-- > 0;) {
      if (const auto found = scopes_[depth].find(name); found != scopes_[depth].end()) return found->second;
    }
    if (is_numbered_register(name)) return scopes_.front()[name] = register_names_++;
    const auto found = variables_.find(name);
    if (found == variables_.end()) tokens_.refuse("unknown name " + std::string(name));
    if (found->second.address == 0) place(found->second, kernel_.shared_bytes);
    return constant(found->second.address);
  }

  static bool is_numbered_register(Text name) {
    const Text prefix = name.substr(0, name.find_first_of("0123456789"));
    return prefix == "%p" || prefix == "%rs" || prefix == "%r" || prefix == "%rd" || prefix == "%f" || prefix == "%fd";
  }

  Operand constant(Word value) {
    const auto [entry, is_new] = constants_.emplace(value, kConstant | kernel_.constants.size());
    if (is_new) kernel_.constants.resize(kernel_.constants.size() + kRowWords, value);
    return entry->second;
  }

  Tokens tokens_;
  std::map<Text, Variable> variables_;
  Kernel& kernel_;
  std::vector<std::map<Text, Operand>> scopes_;
  std::map<Text, Operand> labels_;
  std::map<Word, Operand> constants_;
  std::vector<std::pair<std::size_t, Text>> branches_;
  Operand register_names_ = 0;
};

}  // namespace

Opcode::Opcode(Text text) : name_(text.substr(0, text.find('.'))) {
  for (text.remove_prefix(name_.size()); !text.empty(); text.remove_prefix(modifiers_.back().size() + 1)) {
    modifiers_.push_back(text.substr(1, text.find('.', 1) - 1));
  }
}

bool Opcode::take(Text modifier) { return std::erase(modifiers_, modifier) != 0; }

int Opcode::take_one_of(std::initializer_list<Text> choices) {
  for (const Text& choice : choices) {
    if (take(choice)) return static_cast<int>(&choice - choices.begin());
  }
  return -1;
}

Type Opcode::take_type() {
  for (auto modifier = modifiers_.begin(); modifier != modifiers_.end(); ++modifier) {
    const Type type = type_named(*modifier);
    if (type.kind == Kind::none) continue;
    modifiers_.erase(modifier);
    return type;
  }
  return {};
}

// CUDA's licence forbids translating the toolkit's output for another platform, so the banner is checked before
// anything else is read.
Module::Module(const char* image) {
  constexpr Text kBanner = "//\n// Generated by LLVM NVPTX Back-End\n";
  if (std::strncmp(image, kBanner.data(), kBanner.size()) != 0) {
    fail(cudaErrorInvalidKernelImage, "refusing an image that is not PTX text from LLVM");
  }
  text_ = image;
  for (Tokens tokens(text_, 0, 1); !tokens.peek().empty();) {
    const Text token = tokens.next();
    if (token == ".entry") {
      const std::string name(tokens.next());
      entries_[name] = {tokens.offset(), tokens.line()};
    }
    if (token == ".entry" || token == ".func") skip_function(tokens);
    if (token != ".shared" && token != ".global" && token != ".const") continue;
    Declaration declaration = read_declaration(tokens, token == ".shared" ? Space::shared : Space::constant);
    if (token == ".shared" || read_constant(tokens, declaration, constant_bytes_)) {
      variables_[declaration.name] = declaration.variable;
    }
    tokens.skip_past(";");
  }
}

std::shared_ptr<const Kernel> Module::kernel(const std::string& name) {
  const auto found = entries_.find(name);
  require(found != entries_.end(), cudaErrorSymbolNotFound);
  Entry& entry = found->second;
  if (entry.kernel) return entry.kernel;
  const auto kernel = std::make_shared<Kernel>(Kernel{.name = name, .constant_bytes = constant_bytes_});
  KernelParser(Tokens(text_, entry.offset, entry.line), variables_, *kernel).parse();
  return entry.kernel = kernel;
}

}  // namespace emulator
