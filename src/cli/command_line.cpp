#include "cli/command_line.h"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include "campaign/launch/path_checks.h"
#include "campaign/settings/config.h"
#include "campaign/slurm/slurm.h"
#include "cli/command.h"
#include "jobs/kinds/kinds.h"
#include "mpi/transport.h"
#include "storage/run/provenance.h"

namespace pqrsa {
namespace {

constexpr const char* kSummary = "Post-quantum RSA on a cluster";
constexpr std::string_view kExamplesHeading = "Examples:\n";
constexpr const char* kExamples = R"(  pqrsa keygen run --key-size 64KiB --seed-file my.seed
  mpirun -n 3 --bind-to none pqrsa keygen run --key-size 1MiB --seed-file my.seed
  pqrsa plan --config cluster.toml
  pqrsa submit /scratch/me/run --config cluster.toml
  pqrsa status run
  pqrsa report run --format latex)";
constexpr const char* kExitStatuses =
    "0 done, 1 rejected or failed check, 2 bad usage or input,\n74 storage or memory failure, 75 stopped and "
    "resumable.";

// The help shows a command's own arguments and its common settings first, and then these in turn.
constexpr const char* kCommonGroup = "Common options";
const char* group_of(const Option& option) {
  if (option.scope == Scope::kCluster) return "The cluster";
  if (!option.rare) return kCommonGroup;
  return option.scope == Scope::kKey ? "Other kinds of key" : "Rarer settings";
}

// CLI11 adds what its checks allow to the name of a value, as in ":{a,b}".
Manual::Argument declared_argument(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  Manual::Argument argument{.spelling = option.get_name(),
                            .value_name = type.substr(0, type.find(':')),
                            .help = option.get_description(),
                            .takes_value = option.get_items_expected_max() != 0,
                            .required = option.get_required(),
                            .repeats = option.get_items_expected_max() > 1};
  if (const u64 open = type.find('{'); open != std::string::npos)
    argument.choices = split_at(',', type.substr(open + 1, type.find('}') - open - 1));
  const auto setting = std::ranges::find(all_options(), argument.spelling, &Option::flag);
  if (setting != all_options().end() && argument.choices.empty()) argument.choices = setting->value.choices;
  return argument;
}

void add_argument(Invocation& invocation, const std::string& spelling, const ValueType& type,
                  const std::vector<std::string>& texts) {
  if (std::ranges::count(texts, "") != 0) throw CLI::ValidationError(spelling, "the value is empty");
  invocation.arguments[spelling] = texts[0];
  if (type.path) invocation.path_kinds[spelling] = *type.path;
}

// `submit COMMAND ...` is that command, with submit's flags too. Those may come before its name.
std::vector<std::string> without_submit(std::vector<std::string> words) {
  auto word = words.begin() + 1;
  while (word < words.end() && word->starts_with("--"))
    word += *word == "--dry-run" || *word == "--full" || word->find('=') != std::string::npos ||
                    word + 1 == words.end()
                ? 1
                : 2;
  if (word == words.end()) return words;
  if (*word != "resume" && *word != "repair" && !kind_named(*word).submits) return words;
  words[0] = *word;
  words.erase(word);
  return words;
}

}  // namespace

Command::Command(Parser& parser, const std::string& group, const std::string& name, Handler handler,
                 const std::string& summary, const std::string& examples)
    : parser_(parser), app_(*parser.app.add_subcommand(name, summary)), invocation_(parser.line.invocation) {
  app_.group(group)->footer(std::string(kExamplesHeading) + examples);
  app_.option_defaults()->group(kCommonGroup);
  app_.set_help_flag("-h,--help,--help-all")->group("");
  app_.callback([&line = parser.line, name, handler] {
    line.invocation.command = name;
    line.handler = handler;
  });
}

// A positional argument's name says what it takes.
void Command::give_type(CLI::Option* option, const ValueType& type) {
  last_ = option->type_name(option->get_positional() ? "" : type.name);
  if (type.path) parser_.paths[option] = *type.path;
  if (type.path == PathKind::kOutput)
    option->transform([](const std::string& text) { return text == "-" ? kStandardOutput : text; });
}

Command& Command::value(const std::string& spelling, const ValueType& type, const std::string& help) {
  const auto keep = [&invocation = invocation_, spelling, type](const std::string& text) {
    add_argument(invocation, spelling, type, {text});
  };
  give_type(app_.add_option_function<std::string>(spelling, keep, help), type);
  return *this;
}

Command& Command::needs(const std::string& spelling, const ValueType& type, const std::string& help) {
  value(spelling, type, help).last_->required();
  return *this;
}

Command& Command::needs_each(const std::string& spelling, const ValueType& type, const std::string& help) {
  const auto keep = [&invocation = invocation_, spelling, type](const std::vector<std::string>& texts) {
    add_argument(invocation, spelling, type, texts);
    invocation.repeats[spelling].assign(texts.begin() + 1, texts.end());
  };
  give_type(app_.add_option_function<std::vector<std::string>>(spelling, keep, help), type);
  last_->allow_extra_args(false)->required();
  return *this;
}

Command& Command::each_run(const std::string& spelling, const std::string& help) {
  needs_each(spelling, kRunType, help).last_->required(false);
  return *this;
}

Command& Command::runs(const std::string& help) {
  needs_each("RUN", kRunType, help).last_->allow_extra_args();
  return *this;
}

Command& Command::toggle(const std::string& spelling, const std::string& help) {
  app_.add_flag_callback(
      spelling, [&arguments = invocation_.arguments, spelling] { arguments[spelling] = "true"; }, help);
  return *this;
}

Command& Command::one_of(const std::vector<std::string>& choices) {
  last_->check(CLI::IsMember(choices));
  return *this;
}

Command& Command::from_one_to(u64 most) {
  last_->check(CLI::Range(u64{1}, most));
  return *this;
}

Command& Command::settings(const std::function<bool(const Option&)>& wanted) {
  if (app_.get_option_no_throw("--key") != nullptr) fingerprint();
  value("--config", kFileType, "A TOML file of settings; flags override it");
  const bool submits = invocation_.submitted || app_.get_name() == "submit";
  if (submits) {
    toggle("--dry-run", "Print the job scripts and commands, and change nothing");
    value("--after", kRunType, "Wait for this submitted run, which may still be making the command's input");
  }
  for (const Option& option : all_options()) {
    const bool measures = app_.get_name() == "doctor" || app_.get_name() == "bench";
    const bool of_cluster = submits || app_.get_name() == "plan" || (measures && wanted(option));
    if (option.scope == Scope::kCluster ? !of_cluster : !wanted(option)) continue;
    const auto keep = [&given = invocation_.given, &option](const std::string& text) {
      given[option.name] = {text, option.flag()};
    };
    CLI::Option* added = option.value.name.empty()
                             ? app_.add_flag_callback(
                                   option.flag(), [keep] { keep("true"); }, option.help())
                             : app_.add_option_function<std::string>(option.flag(), keep, option.help())
                                   ->type_name(option.value.name);
    if (option.value.path) parser_.paths[added] = *option.value.path;
    added->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)->group(group_of(option));
    if (option.rare) hiding({option.flag()});
  }
  if (submits)
    hiding({"--bandwidth", "--node-bandwidth", "--uses", "--exchange", "--force", "--modulus-bits"});
  if (submits && app_.get_name() != "submit") hiding({"--qos", "--constraint", "--modules", "--quota"});
  return *this;
}

Command& Command::hiding(const std::vector<std::string>& flags) {
  for (const std::string& flag : flags) {
    CLI::Option* option = app_.get_option_no_throw(flag);
    if (option != nullptr && !parser_.lists_all) option->group("");
  }
  return *this;
}

Command& Command::only_settings(const std::vector<std::string>& names) {
  settings([&](const Option& option) { return std::ranges::count(names, option.name) != 0; });
  for (const std::string& name : names) {
    const Option& option = *find_option(name);
    app_.get_option(option.flag())->group(group_of(option));
  }
  return *this;
}

Command& Command::job_settings() {
  return settings([](const Option& option) {
    return option.scope != Scope::kKey && option.name != "batch_primes" && option.name != "stored_level";
  });
}

Command& Command::seconds(const std::string& help) {
  value("--seconds", {"N"}, help).last_->check(CLI::Range(0.001, 86400.0));
  return *this;
}

Command& Command::format() {
  return value("--format", {}, "nist for the bytes of the NIST submission [pqrsa]").one_of({"pqrsa", "nist"});
}

Command& Command::number_format() {
  return value("--format", {},
               "How numbers are written [raw little-endian bytes, unless they look like text]")
      .one_of({"raw", "decimal", "hex"});
}

Command& Command::resumable() {
  return value("--run", kFolderType, "Keep the work here, so that it can be resumed [a temporary directory]")
      .job_settings();
}

Command& Command::uses_key() {
  toggle("--dummy", "Rehearse with a dummy key, whose results mean nothing");
  resumable();
  return kind_named(app_.get_name()).needs_secret_key() ? *this : hiding({"--seed-file"});
}

Manual declared_manual() {
  CLI::App app;
  Parser parser{app, true};
  add_commands({parser});
  Manual manual{kSummary, kExamples, kExitStatuses};
  for (const CLI::App* command : app.get_subcommands(nullptr)) {
    if (command->get_group().empty()) continue;
    Manual::Entry& entry = manual.commands.emplace_back(
        Manual::Entry{command->get_name(), command->get_group(), command->get_description(),
                      command->get_footer().substr(kExamplesHeading.size())});
    for (const CLI::Option* option : command->get_options()) {
      if (option == command->get_help_ptr()) continue;
      entry.arguments.push_back(declared_argument(*option));
      if (parser.paths.contains(option)) entry.arguments.back().path = parser.paths.at(option);
    }
  }
  return manual;
}

std::optional<CommandLine> parse_command_line(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  CLI::App app(kSummary, "pqrsa");
  Parser parser{app, std::ranges::count(words, "--help-all") != 0};
  Invocation& invocation = parser.line.invocation;
  invocation.words = words;
  invocation.submitted = !words.empty() && words[0] == "submit";
  if (invocation.submitted) words = without_submit(words);
  std::ranges::reverse(words);  // As CLI11 takes them.
  app.footer(
      fmt::format("`pqrsa COMMAND --help` lists a command's usual flags, and --help-all lists "
                  "all.\n\n{}{}\n\nExit status: {}",
                  kExamplesHeading, kExamples, kExitStatuses));
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.set_help_flag("-h,--help,--help-all", "Print this help");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  const BuildVersions build = build_provenance();
  app.set_version_flag("--version", fmt::format("pqrsa {} ({})", build.pqrsa, build.commit));
  add_commands({parser});
  try {
    app.parse(words);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    if (dynamic_cast<const CLI::CallForHelp*>(&request) != nullptr && !parser.lists_all &&
        !app.get_subcommands().empty())
      text << "--help-all lists any rarer flags too.\n";
    if (launched_rank().value_or(0) == 0) fmt::print("{}", text.str());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw Error(Status::kUsage, error.what(),
                fmt::format("see `pqrsa {}--help`", chosen.empty() ? "" : chosen[0]->get_name() + " "));
  }
  if (invocation.command.empty()) throw Error(Status::kUsage, "no command given", "see `pqrsa --help`");
  if (invocation.has("--config")) {
    check_path("--config", invocation.argument("--config"), PathKind::kFile);
    const Config config = read_config(invocation.argument("--config"));
    invocation.given = merge(invocation.given, config.given);
    invocation.classes = config.classes;
  }
  if (invocation.command == "restore") invocation.given.erase("durable");  // A config's may be the old one.
  static_cast<Choices&>(invocation) = interpret(invocation.given);
  invocation.settings.for_other_nodes = invocation.submitted || invocation.settings.init_only;
  return parser.line;
}

}  // namespace pqrsa
