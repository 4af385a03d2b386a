// What the command lines share. CLI11 is slow to compile, so few files include this, and commands take plain structs.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <concepts>
#include <optional>

#include "base/text.hpp"
#include "terminal/output.hpp"
#include "terminal/words.hpp"

namespace shunt::cli {

inline constexpr int kFailed = 1;
inline constexpr int kBadUsage = 2;

/// Shows each option's value and default, and leaves it to the error messages to say which options go together.
class HelpFormatter final : public CLI::Formatter {
 public:
  HelpFormatter() { column_width(32); }

  std::string make_option_opts(const CLI::Option* option) const override {
    const bool shows_type = option->get_type_size() != 0 && !option->get_positional();
    return shows_type ? " " + option->get_type_name() : "";
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    const std::string fallback = option->get_default_str();
    return option->get_description() + (fallback.empty() ? "" : " [" + fallback + "]");
  }
};

/// Makes an Error from `parse` a complaint about the option.
template <typename Parse>
auto parsed(const std::string& option, Parse parse, const std::string& word) {
  try {
    return parse(word);
  } catch (const Error& error) {
    throw CLI::ValidationError(option, error.what());
  }
}

/// Adds an option whose value `parse` makes from a word, or refuses with an Error.
template <typename Value, typename Parse>
CLI::Option* add_parsed(CLI::App& command, const std::string& names, Value& value, Parse parse,
                        const std::string& help) {
  const auto store = [&value, parse, names](const std::string& word) {
    value = parsed(split(names, ",").back(), parse, word);
  };
  return command.add_option_function<std::string>(names, store, help);
}

template <typename Value>
CLI::Option* add_whole(CLI::App& command, const std::string& names, Value& value, const std::string& help, int least,
                       int most) {
  const auto parse = [least, most](const std::string& word) { return parse_count(word, least, most); };
  return add_parsed(command, names, value, parse, help)->type_name("N");
}

/// Its help shows the present value as the default.
template <std::integral Value>
CLI::Option* add_count(CLI::App& command, const std::string& names, Value& value, const std::string& help, int least,
                       int most = kLargestCount) {
  return add_whole(command, names, value, help, least, most)->default_str(std::to_string(value));
}

/// Each use of the option gives one value.
inline CLI::Option* add_repeated(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                                 const std::string& help) {
  return command.add_option(name, values, help)->take_all()->allow_extra_args(false);
}

inline void require(bool holds, const std::string& complaint) {
  if (!holds) throw CLI::ValidationError(complaint);
}

/// Call it before adding commands, which inherit these.
inline void set_conventions(CLI::App& app) {
  app.require_subcommand(0, 1);
  app.formatter(std::make_shared<HelpFormatter>());
  app.option_defaults()->take_last();
}

/// Returns the exit status if the process is to end here: after help, or after a complaint.
inline std::optional<int> parse_words(CLI::App& app, std::vector<std::string> words) {
  try {
    std::ranges::reverse(words);  // CLI11 takes them from the back.
    app.parse(words);
    require(!app.get_subcommands().empty(),
            "name a command: run, bench, status, report, verify, synth, topo, sim, search, tune or info");
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    print_error("{} (see --help)", error.what());
    return kBadUsage;
  }
  return std::nullopt;
}

/// Runs `command` on a process's arguments, and turns an exception into a message and an exit status.
inline int run_main(int count, char** words, int (*command)(std::vector<std::string>)) {
  try {
    return command({words + std::min(count, 1), words + count});
  } catch (const std::exception& exception) {
    print_error("{}", as_error(exception).what());
    return kFailed;
  }
}

}  // namespace shunt::cli
