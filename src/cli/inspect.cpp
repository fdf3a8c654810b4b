#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "cli/command.hpp"
#include "cli/inspect/graph.hpp"
#include "cli/inspect/survey.hpp"
#include "cli/kernel_choice.hpp"
#include "cli/launch/job.hpp"
#include "cli/progress.hpp"
#include "cli/setting_options.hpp"
#include "cli/text.hpp"
#include "ir/passes/passes.hpp"
#include "ir/text.hpp"
#include "jit/passes/pipeline.hpp"
#include "support/error.hpp"

namespace softwarp::cli {
namespace {

enum class View : uint8_t { Summary, Json, Ir, Assembly, Graph };

struct InspectRequest {
  std::string file;
  std::string kernel;
  std::optional<size_t> module;
  std::optional<Shape> block;
  std::string pass;
  View view = View::Summary;
};

int list_kernels(const InspectRequest& request) {
  std::vector<ModuleSurvey> modules;
  int status = kSuccess;
  for (Unit& unit : read_units(request.file, request.module)) {
    try {
      ModuleSurvey module = survey(std::move(unit), request.kernel);
      if (request.kernel.empty() || !module.kernels.empty()) modules.push_back(std::move(module));
    } catch (const Error& error) {
      report(error.what());
      status = kAnswerIsNo;
    }
  }
  if (modules.empty() && status == kSuccess)
    fail(Failure::InvalidInput, "{} has no kernel '{}'", request.file, request.kernel);
  fmt::print("{}", request.view == View::Json ? survey_json(modules) : survey_text(modules));
  return status;
}

// The machine code, or else the IR after one of the JIT's passes.
std::string ask_the_jit(const ChosenKernel& chosen, std::optional<Shape> block, std::string_view pass) {
  const lower::KernelInfo& info = chosen.info();
  constexpr unsigned kUsualThreads = 128;
  const auto& required = info.required_block;
  const Shape own = required[0] != 0 ? Shape{required[0], required[1], required[2]}
                                     : Shape{info.max_threads != 0 ? info.max_threads : kUsualThreads, 1, 1};
  const Progress progress("Compiling");
  const Driver driver(DeviceKind::Softwarp);
  const LoadedKernel kernel(driver, chosen.unit.sources, info.name);
  std::string text;
  const ToolTable& tools = driver.tools();
  const Shape shape = block.value_or(own);
  driver.check("compiling", pass.empty() ? tools.assembly(kernel.function, shape, &text)
                                         : tools.ir_after(kernel.function, shape, pass, &text));
  return text;
}

bool is_jit_pass(std::string_view name) { return std::ranges::count(jit::pass_names(), name); }

void check_pass(std::string_view name) {
  std::vector<std::string_view> names = ir::shared_pass_names();
  for (const std::string_view each : jit::pass_names()) {
    if (!std::ranges::count(names, each)) names.push_back(each);
  }
  if (!std::ranges::count(names, name))
    fail(Failure::InvalidInput, "there is no pass '{}'; the passes are {}", name, fmt::join(names, ", "));
}

int inspect(const InspectRequest& request) {
  if (request.block && request.view != View::Assembly && !is_jit_pass(request.pass))
    fail(Failure::InvalidInput, "--block is only for --asm, and for --ir with one of the JIT's passes");
  if (request.view == View::Summary || request.view == View::Json) return list_kernels(request);
  const ChosenKernel chosen = choose_kernel(request.file, request.module, request.kernel);
  if (request.view == View::Assembly) {
    fmt::print("{}", ask_the_jit(chosen, request.block, ""));
    return kSuccess;
  }
  ir::Unit unit = chosen.program->lower(chosen.index);
  std::string stages;
  ir::prepare(unit, false, ir::print_after(request.pass, stages));
  if (is_jit_pass(request.pass)) stages += ask_the_jit(chosen, request.block, request.pass);
  if (request.view == View::Graph) {
    fmt::print("{}", graph_of(unit));
  } else {
    fmt::print("{}", request.pass.empty() ? ir::print(unit) : stages);
  }
  return kSuccess;
}

}  // namespace

Command inspect_command() {
  const auto request = std::make_shared<InspectRequest>();
  const auto show = [request](View view) {
    return [request, view](const std::string&) {
      if (request->view != View::Summary && request->view != view) {
        fail(Failure::InvalidInput, "only one of --json, --ir, --asm and --cfg can be given");
      }
      request->view = view;
    };
  };
  const auto show_ir = [request, show](const std::string& pass) {
    show(View::Ir)(pass);
    if (pass == "true") return;
    check_pass(pass);
    request->pass = pass;
  };
  return {
      .name = "inspect",
      .summary = "Validate PTX, and list its kernels or show the code of one",
      .details =
          "The exit status is 1 if some PTX is invalid. The IR and the machine code are for reading, and may change.\n"
          "\n"
          "  softwarp inspect ./app\n"
          "  softwarp inspect saxpy.ptx saxpy --cfg | dot -Tsvg > saxpy.svg",
      .options = {file_operand(request->file),
                  {"KERNEL", "", "Only the kernels with this name, or with this in their name", store(request->kernel)},
                  {"--json", "", "List the kernels as JSON", show(View::Json)},
                  {.name = "--ir",
                   .help = "Show a kernel's IR as the engines get it or, with --ir=PASS, after that pass",
                   .take = show_ir,
                   .may_have_value = true},
                  {"--asm", "", "Show a kernel's machine code", show(View::Assembly)},
                  {"--cfg", "", "Show the control-flow graph of a kernel's IR, for Graphviz", show(View::Graph)},
                  {"--block", "X[,Y[,Z]]", "The block that the JIT compiles for; by default, the kernel's own or 128",
                   [request](const std::string& text) { request->block = parse_shape(text, "--block"); }},
                  module_option(request->module),
                  setting_option("--arch"),
                  setting_option("--cpu")},
      .run = [request] { return inspect(*request); }};
}

}  // namespace softwarp::cli
