//===- Printer.cpp - From loops over vectors to C -------------------------===//
//
// Loops stay loops, and each op becomes an operator or a call of a helper.
//
//   tile.loop %i in %n {              for (int64_t i0 = 0; i0 < n0; ++i0) {
//     %v = llvm.load %address    ->     const f32x8 v0 = load_f32x8(p0 + i0 *
//     32);
//
//===----------------------------------------------------------------------===//

#include "compiler/c/Printer.h"

#include "compiler/analysis/Access.h"
#include "compiler/analysis/Collect.h"
#include "compiler/c/Helpers.h"
#include "compiler/c/Quoting.h"
#include "compiler/emit/Buffers.h"
#include "dialect/cpu/Cpu.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <set>

using namespace mlir;

namespace fractile {

using namespace tile;
using llvm::formatv;

namespace {

struct Expression {
  std::string text;
  /// How tightly it binds.
  enum Level : uint8_t { Comparison, Sum, Product, Atom } level = Atom;
  /// If it is a negative number or a multiple of one, the text without that
  /// sign.
  std::string opposite = {};

  std::string within(Level outer) const {
    return level < outer ? "(" + text + ")" : text;
  }
};

class Printer {
public:
  std::optional<std::string> print(func::FuncOp kernel) {
    addLine("(void)w, (void)arguments;");
    for (BlockArgument argument : kernel.getArguments()) {
      auto name = kernel.getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                                      TileDialect::kNameAttr);
      declare(argument,
              fresh("arg_" + asIdentifier(name ? name.getValue() : "")),
              formatv("(address)arguments[{0}].data", argument.getArgNumber()));
    }
    printBlock(kernel.front());
    finishFunction("kernel", "");
    return hasFailed ? std::nullopt
                     : std::optional(helpers.definitions() + functions);
  }

private:
  /// An expression that is used once is written where it is used, if it is this
  /// short.
  static constexpr size_t kLongestInline = 48;

  void addLine(const std::string &text) {
    body += std::string(2 * depth, ' ') + text + "\n";
  }

  void finishFunction(const std::string &name, const std::string &parameters) {
    functions += formatv(
        "\nstatic fractile_status {0}(\n    struct worker *w, const "
        "fractile_tensor *arguments{1}) {{\n{2}  return FRACTILE_OK;\n}\n",
        name, parameters, body);
  }

  std::string fresh(const std::string &stem) {
    std::string name = stem.size() > 1 ? stem : "";
    while (name.empty() || !taken.insert(name).second)
      name = stem + std::to_string(counts[stem]++);
    return name;
  }

  std::string typeName(Value value) {
    return isa<TileType>(value.getType()) ? "address"
                                          : helpers.typeName(value.getType());
  }

  Expression of(Value value) {
    TypedAttr attr;
    if (!matchPattern(value, m_Constant(&attr)))
      return known.lookup(value);
    std::string text = helpers.constant(attr);
    return {text, Expression::Atom, text.front() == '-' ? text.substr(1) : ""};
  }

  std::string list(ValueRange values) {
    return llvm::join(
        llvm::map_range(values, [&](Value value) { return of(value).text; }),
        ", ");
  }

  void declare(Value value, const std::string &name, const std::string &initial,
               bool changes = false) {
    addLine(formatv("{0}{1} {2} = {3};", changes ? "" : "const ",
                    typeName(value), name, initial));
    known[value] = {name};
    if (llvm::all_of(value.getUsers(),
                     llvm::IsaPred<DimOp, StrideOp, func::ReturnOp>) &&
        !value.getDefiningOp<AllocOp>())
      addLine("(void)" + name + ";");
  }

  void define(Operation *op, Expression expression) {
    Value value = op->getResult(0);
    Operation *user = value.hasOneUse() ? *value.user_begin() : nullptr;
    // A yield changes what a loop carries, and a load must keep its place.
    if (user != nullptr && user->getBlock() == op->getBlock() &&
        isMemoryEffectFree(op) &&
        !isa<scf::YieldOp, LoopLikeOpInterface, LoopOp>(user) &&
        expression.text.size() <= kLongestInline)
      known[value] = std::move(expression);
    else
      declare(value,
              fresh(isa<LLVM::LLVMPointerType>(value.getType()) ? "p"
                    : value.getType().isIndex()                 ? "n"
                                                                : "v"),
              expression.text);
  }

  /// Indices do not overflow, and addresses are unsigned, so C's own operators
  /// do for them.
  std::optional<Expression> withOperator(Operation *op) {
    auto join = [&](StringRef symbol, Expression::Level level) {
      auto tighter = static_cast<Expression::Level>(level + 1);
      return Expression{formatv("{0} {1} {2}",
                                of(op->getOperand(0)).within(level), symbol,
                                of(op->getOperand(1)).within(tighter)),
                        level};
    };
    if (auto address = dyn_cast<LLVM::GEPOp>(op);
        address && !isa<VectorType>(address.getType()))
      return op->getNumOperands() > 1
                 ? join("+", Expression::Sum)
                 : Expression{formatv("{0} + {1}", of(address.getBase()).text,
                                      address.getRawConstantIndices().front()),
                              Expression::Sum};
    if (op->getNumOperands() == 0 || !op->getOperand(0).getType().isIndex())
      return std::nullopt;
    for (unsigned side : {1, 0})
      if (isa<arith::AddIOp>(op) && !of(op->getOperand(side)).opposite.empty())
        return Expression{of(op->getOperand(1 - side)).within(Expression::Sum) +
                              " - " + of(op->getOperand(side)).opposite,
                          Expression::Sum};
    if (isa<arith::AddIOp, arith::SubIOp>(op))
      return join(isa<arith::AddIOp>(op) ? "+" : "-", Expression::Sum);
    if (isa<arith::MulIOp>(op)) {
      Expression product = join("*", Expression::Product);
      if (std::string factor = of(op->getOperand(1)).opposite; !factor.empty())
        product.opposite = of(op->getOperand(0)).within(Expression::Product) +
                           (factor == "1" ? "" : " * " + factor);
      return product;
    }
    if (isa<arith::IndexCastOp>(op) && op->getResult(0).getType().isInteger(64))
      return of(op->getOperand(0));
    auto test = dyn_cast<arith::CmpIOp>(op);
    return test && test.getPredicate() < arith::CmpIPredicate::ult
               ? std::optional(join(operatorOf(op), Expression::Comparison))
               : std::nullopt;
  }

  void printBlock(Block &block) {
    for (Operation &op : block.without_terminator()) {
      if (isa<AllocOp, CheckOp, LoopOp, cpu::ParallelOp, LLVM::LoadOp,
              LLVM::StoreOp>(op))
        noteLine(&op);
      TypeSwitch<Operation *>(&op)
          .Case<AllocOp, DataOp, CheckOp, LoopOp, cpu::ParallelOp, scf::ForOp,
                scf::IfOp>([&](auto own) { printOp(own); })
          .Case(
              [&](AddressOp) { known[op.getResult(0)] = of(op.getOperand(0)); })
          .Case<DimOp, StrideOp>([&](auto field) {
            define(&op,
                   {formatv(
                       "arguments[{0}].{1}[{2}]",
                       cast<BlockArgument>(op.getOperand(0)).getArgNumber(),
                       isa<DimOp>(op) ? "shape" : "strides", field.getAxis())});
          })
          .Case([&](LLVM::Prefetch fetch) {
            addLine(formatv("PREFETCH({0}, {1});", of(fetch.getAddr()).text,
                            fetch.getHint()));
          })
          .Default([&](Operation *) { printPlain(&op); });
      for (Value tile : releases.lookup(&op))
        addLine("release(" + of(tile).text + ");");
    }
  }

  void printPlain(Operation *op) {
    if (matchPattern(op, m_Constant()))
      return;
    if (std::optional<Expression> expression = withOperator(op))
      return define(op, *expression);
    std::optional<std::string> function = helpers.functionFor(op);
    if (!function) {
      op->emitOpError("has no form in C");
      hasFailed = true;
    } else if (std::string call =
                   *function + "(" + list(op->getOperands()) + ")";
               op->getNumResults() > 0) {
      define(op, {call});
    } else {
      addLine(call + ";");
    }
  }

  static std::pair<StringRef, unsigned> siteOf(Operation *op) {
    auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
    return place ? std::pair(place.getFilename().getValue(), place.getLine())
                 : std::pair<StringRef, unsigned>();
  }

  void noteLine(Operation *op) {
    if (auto site = siteOf(op);
        site.second > 0 && std::exchange(noted, site) != site)
      addLine(formatv("/* {0}:{1} */",
                      asComment(llvm::sys::path::filename(site.first)),
                      site.second));
  }

  void require(Operation *op, const Expression &condition, StringRef status,
               StringRef message, SmallVector<std::string> values) {
    values.resize(2, "0");
    addLine("if (!" + condition.within(Expression::Atom) + ")");
    addLine(formatv("  return fail(w, FRACTILE_{0}, {1}, {2},", status,
                    asLiteral(siteOf(op).first), siteOf(op).second));
    addLine(formatv("              {0}, {1}, {2});", asLiteral(message),
                    values[0], values[1]));
  }

  void printOp(CheckOp check) {
    require(check, of(check.getCondition()),
            check.getFault() == Fault::Index ? "BAD_INDEX" : "BAD_SHAPE",
            check.getMessage(),
            llvm::map_to_vector(check.getValues(),
                                [&](Value value) { return of(value).text; }));
  }

  void printOp(DataOp data) {
    std::string name = fresh("data");
    // C has no empty arrays.
    std::string bytes = llvm::fromHex(data.getDigits()) + '\0';
    functions += "\nstatic const unsigned char " + name + "_bytes[] = {";
    for (auto [number, byte] : llvm::enumerate(bytes))
      functions += (number % 16 == 0 ? "\n    " : " ") +
                   std::to_string(static_cast<uint8_t>(byte)) + ",";
    functions += "\n};\n";
    declare(data, name, "(address)" + name + "_bytes");
  }

  void printOp(AllocOp alloc) {
    SmallVector<std::string> sizes;
    std::string bytes = std::to_string(alloc.getType().getElementBytes());
    for (auto [axis, size] : llvm::enumerate(alloc.getType().getShape())) {
      sizes.push_back(
          ShapedType::isStatic(size)
              ? std::to_string(size)
              : of(alloc.getSizes()[alloc.getType().getDynamicDimIndex(axis)])
                    .text);
      bytes = formatv("times_blocks({0}, {1}, {2})", bytes, sizes.back(),
                      storageOf(alloc).getBlocks()[axis]);
    }
    if (std::optional<int64_t> fixed = staticBytes(alloc))
      bytes = std::to_string(*fixed);
    sizes.resize(std::max<size_t>(sizes.size(), 1), "0");
    std::optional<uint64_t> number = alloc.getResultNumber();
    declare(alloc, fresh(number ? "result" : "t"),
            number ? formatv("new_result(w, {0}, {1}, (const int64_t[]){{{2}})",
                             *number, bytes, llvm::join(sizes, ", "))
                         .str()
                   : "acquire(w, " + bytes + ")");
    require(alloc, of(alloc), "NO_MEMORY",
            "out of memory for a tile of {0} bytes", {bytes});
    if (!number)
      releases[lastUse(alloc)].push_back(alloc);
  }

  /// `results` take what the block yields.
  void printBody(Block &block, ValueRange results) {
    ++depth;
    printBlock(block);
    SmallVector<std::pair<std::string, std::string>> moves;
    for (auto [result, value] :
         llvm::zip(results, block.getTerminator()->getOperands())) {
      std::string text = of(value).text;
      if (text == of(result).text)
        continue;
      // It may be another of those that are set here.
      if (value.getParentBlock() == &block && isa<BlockArgument>(value)) {
        text = fresh("v");
        addLine(formatv("const {0} {1} = {2};", typeName(value), text,
                        of(value).text));
      }
      moves.emplace_back(of(result).text, text);
    }
    for (const auto &[to, from] : moves)
      addLine(formatv("{0} = {1};", to, from));
    --depth;
  }

  void printLoop(Block &block, const std::string &start, Value end,
                 const std::string &step, ValueRange results) {
    std::string index = fresh("i");
    known[block.getArgument(0)] = {index};
    addLine(formatv("for (int64_t {0} = {1}; {0} < {2}; {3}) {{", index, start,
                    of(end).text,
                    step == "1" ? "++" + index : index + " += " + step));
    printBody(block, results);
    addLine("}");
  }

  void printOp(LoopOp loop) {
    printLoop(*loop.getBody(), "0", loop.getCount(), "1", {});
  }

  void printOp(scf::ForOp loop) {
    for (auto [result, carried, initial] : llvm::zip_equal(
             loop.getResults(), loop.getRegionIterArgs(), loop.getInitArgs())) {
      declare(result, fresh("s"), of(initial).text, /*changes=*/true);
      known.insert({carried, of(result)});
    }
    printLoop(*loop.getBody(), of(loop.getLowerBound()).text,
              loop.getUpperBound(), of(loop.getStep()).text, loop.getResults());
  }

  void printOp(scf::IfOp branch) {
    for (Value result : branch.getResults())
      declare(result, fresh("v"), "{0}", /*changes=*/true);
    addLine("if (" + of(branch.getCondition()).text + ") {");
    printBody(*branch.thenBlock(), branch.getResults());
    if (Block *otherwise = branch.elseBlock()) {
      addLine("} else {");
      printBody(*otherwise, branch.getResults());
    }
    addLine("}");
  }

  static bool isNeededIn(Operation *task, Value value) {
    return !matchPattern(value, m_Constant()) &&
           llvm::any_of(value.getUsers(), [&](Operation *user) {
             return task->isProperAncestor(user) && !isa<DimOp, StrideOp>(user);
           });
  }

  /// Its body becomes a function, whose parameters have the names of what it
  /// uses.
  void printOp(cpu::ParallelOp parallel) {
    SetVector<Value> used;
    getUsedValuesDefinedAbove(parallel.getRegion(), used);
    llvm::SetVector<std::string, std::vector<std::string>,
                    std::set<std::string>>
        names;
    std::string parameters = ", struct part part";
    for (Value value : used)
      if (isNeededIn(parallel, value) && names.insert(of(value).text))
        parameters +=
            formatv(",\n    {0} {1}", typeName(value), of(value).text);

    std::string name = fresh("task");
    std::string outer = std::exchange(body, {});
    size_t outerDepth = std::exchange(depth, 1);
    addLine("(void)w, (void)arguments, (void)part;");

    for (auto [bound, side] :
         llvm::zip_equal(parallel.getBody()->getArguments(),
                         std::array{"top", "bottom", "left", "right"}))
      if (!bound.use_empty())
        declare(bound, fresh(side), std::string("part.") + side);
    printBlock(*parallel.getBody());
    finishFunction(name, parameters);
    body = std::move(outer);
    depth = outerDepth;

    addLine(formatv("SHARE(cut_grid(w, {0}, {1}),",
                    list(parallel.getOperands()),
                    llvm::iterator_range(parallel.getCost())));
    addLine(formatv("      {0}(own, arguments, part{1}{2}));", name,
                    names.empty() ? "" : ", ", llvm::join(names, ", ")));
  }

  Helpers helpers;
  std::string functions, body;
  size_t depth = 1;
  DenseMap<Value, Expression> known;
  /// The workspace that is free after each op.
  DenseMap<Operation *, SmallVector<Value, 1>> releases;
  llvm::StringSet<> taken;
  llvm::StringMap<int64_t> counts;
  std::pair<StringRef, unsigned> noted;
  bool hasFailed = false;
};

} // namespace

std::optional<std::string> printC(Operation *module) {
  for (StrideOp stride : collect<StrideOp>(module))
    if (auto alloc = stride->getOperand(0).getDefiningOp<AllocOp>()) {
      IndexBuilder builder(alloc);
      stride.replaceAllUsesWith(strideInBytes(
          builder, alloc, static_cast<int64_t>(stride.getAxis())));
      stride.erase();
    }
  // Compilers warn of what is never used.
  SmallVector<Operation *> ops = collect<Operation *>(module);
  for (Operation *op : llvm::reverse(ops))
    if (op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
  return Printer().print(collect<func::FuncOp>(module).front());
}

} // namespace fractile
