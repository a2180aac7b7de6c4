#include "check/foreign.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/AsmParser/LLParser.h>
#include <llvm/AsmParser/SlotMapping.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/SourceMgr.h>

#include "check/objects.h"

namespace codegen_ll {
using namespace llvm;
namespace {

constexpr size_t LongestQuotedLine = 200;

// The tokens of a text up to the first bad one, and the names that it defines and uses.
class Outline {
 public:
  Outline(const std::string &text, LLVMContext &context) : text_(text) {
    SourceMgr sources;
    sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(text), SMLoc());
    SMDiagnostic ignored;
    LLLexer lexer(text, sources, ignored, context);
    for (bool inHeader = false; tokens_.empty() || tokens_.back().kind > lltok::Error;) {
      Token token{lexer.Lex(), size_t(lexer.getLoc().getPointer() - text.data())};
      if (token.kind == lltok::GlobalVar || token.kind == lltok::LocalVar)
        token.name = lexer.getStrVal();
      if (token.kind == lltok::APSInt && ends({lltok::exclaim}))
        token.name = toString(lexer.getAPSIntVal(), 10);
      if (token.kind == lltok::GlobalVar) usedGlobals.insert(token.name);
      if (token.kind == lltok::GlobalVar && inHeader) globals.insert(token.name);
      if (token.kind == lltok::LocalVar) locals.insert(token.name);
      inHeader = token.kind == lltok::kw_define || token.kind == lltok::kw_declare ||
                 (inHeader && token.kind != lltok::GlobalVar);
      tokens_.push_back(std::move(token));
      if (ends({lltok::GlobalVar, lltok::equal})) globals.insert(tokens_.end()[-2].name);
      if (ends({lltok::LocalVar, lltok::equal, lltok::kw_type}))
        types.insert(tokens_.end()[-3].name);
      if (ends({lltok::LocalVar, lltok::star})) pointees.insert(tokens_.end()[-2].name);
      if (ends({lltok::exclaim, lltok::APSInt, lltok::equal}))
        metadata_.insert(tokens_.end()[-2].name);
      hasTypedPointers |= ends({lltok::star});
    }
  }

  // The text with spaces for its target and for references to metadata that it does not define.
  std::string withoutLooseEnds() const {
    std::string text = text_;
    auto blank = [&](size_t from, size_t to) {
      to = std::min(to, text.size());
      std::replace_if(&text[from], &text[to], [](char one) { return one != '\n'; }, ' ');
    };
    for (auto [index, token] : enumerate(tokens_)) {
      auto blankTokens = [&](size_t count) { blank(token.offset, tokens_[index + count].offset); };
      auto dangles = [&](size_t at) {
        return matches(at, {lltok::MetadataVar, lltok::exclaim, lltok::APSInt}) &&
               !metadata_.contains(tokens_[at + 2].name);
      };
      if (token.kind == lltok::kw_target &&
          matches(index + 2, {lltok::equal, lltok::StringConstant}))
        blankTokens(4);
      else if (matches(index, {lltok::kw_source_filename, lltok::equal, lltok::StringConstant}) ||
               dangles(index))
        blankTokens(3);
      else if (token.kind == lltok::comma && dangles(index + 1))
        blankTokens(1);
      else if (metadata_.empty() &&
               (token.kind == lltok::DbgRecordType ||
                (token.kind == lltok::GlobalVar && token.name.starts_with("llvm.dbg."))) &&
               text[token.offset] != ' ')
        blank(text.rfind('\n', token.offset) + 1, text.find('\n', token.offset));
    }
    return text;
  }

  StringSet<> globals, types;                 // defined or declared
  StringSet<> usedGlobals, locals, pointees;  // `locals` has the names of both values and types
  bool hasTypedPointers = false;

 private:
  struct Token {
    lltok::Kind kind;
    size_t offset;
    std::string name;
  };

  bool matches(size_t at, ArrayRef<lltok::Kind> kinds) const {
    return at + kinds.size() <= tokens_.size() &&
           std::equal(kinds.begin(), kinds.end(), tokens_.begin() + at,
                      [](lltok::Kind kind, const Token &token) { return kind == token.kind; });
  }
  bool ends(ArrayRef<lltok::Kind> kinds) const {
    return tokens_.size() >= kinds.size() && matches(tokens_.size() - kinds.size(), kinds);
  }

  const std::string &text_;
  std::vector<Token> tokens_;
  StringSet<> metadata_;
};

// One line that defines the structs which the text uses without defining them. LLParser knows
// only the types of the text that it reads.
std::string missingTypes(const Outline &outline, const Module &known) {
  StringSet<> defined = outline.types;
  std::string line;
  raw_string_ostream stream(line);
  SmallVector<Type *> waiting;
  for (StructType *type : known.getIdentifiedStructTypes())
    if (outline.locals.contains(type->getName())) waiting.push_back(type);
  while (!waiting.empty()) {
    Type *type = waiting.pop_back_val();
    if (auto *record = dyn_cast<StructType>(type); record && record->hasName()) {
      if (!defined.insert(record->getName()).second) continue;
      stream << *record << ' ';
    }
    append_range(waiting, type->subtypes());
  }
  // With typed pointers, a text names structs that the unit only ever points to.
  for (StringRef name : outline.pointees.keys())
    if (!defined.contains(name)) {
      printEscapedString(name, stream << "%\"");
      stream << "\" = type opaque ";
    }
  return line + '\n';
}

// LLParser resolves a name to a global that the module already has.
void declareMissingGlobals(const Outline &outline, const Module &known, Module &module) {
  for (StringRef name : outline.usedGlobals.keys())
    if (GlobalValue *global = known.getNamedValue(name); global && !outline.globals.contains(name))
      declareIn(module, *global);
}

// Casts between typed pointers mean nothing once all pointers are `ptr`.
void dropPointerCasts(Function &function) {
  if (function.isDeclaration() || verifyFunction(function)) return;
  for (Instruction &instruction : make_early_inc_range(instructions(function)))
    if (isa<BitCastInst>(instruction) && instruction.getType()->isPointerTy() &&
        instruction.getOperand(0) != &instruction) {
      instruction.replaceAllUsesWith(instruction.getOperand(0));
      instruction.eraseFromParent();
    }
}

// A constant that is no variable of the C is the text's own data, whatever its name and linkage.
// So is a string that has the name of one of the unit's, which must not stand in for it.
void makeOwnDataPrivate(Module &module, const Module &known) {
  for (GlobalVariable &variable : module.globals())
    if (GlobalValue *namesake = known.getNamedValue(variable.getName());
        variable.hasInitializer() &&
        (namesake ? namesake->hasPrivateLinkage() : variable.isConstant()))
      variable.setLinkage(GlobalValue::PrivateLinkage);
}

std::string complaint(const SMDiagnostic &diagnostic, StringRef text) {
  int number = std::max(1, diagnostic.getLineNo() - 1);  // The line of missing types came first.
  for (int line = 1; line < number; line++) text = text.split('\n').second;
  StringRef line = text.split('\n').first.trim().take_front(LongestQuotedLine);
  return ("line " + Twine(number) + ": " + diagnostic.getMessage().take_front(LongestQuotedLine) +
          (line.empty() ? "" : "\n  ") + line)
      .str();
}

}  // namespace

ForeignModule::ForeignModule(std::shared_ptr<Unit> owner, const std::string &text)
    : unit(std::move(owner)), module("", unit->context) {
  const Module &known = *unit->module;
  module.setDataLayout(known.getDataLayout());
  Outline outline(text, unit->context);
  // The optimiser adds declarations and tables, and they must not depend on what ran before.
  for (auto [index, scope] : enumerate(unit->scopes))
    if (outline.globals.contains(scope.function->getName())) unit->reference(index);
  declareMissingGlobals(outline, known, module);
  std::string whole = missingTypes(outline, known) + outline.withoutLooseEnds();

  SourceMgr sources;
  sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(whole), SMLoc());
  SMDiagnostic diagnostic;
  SlotMapping slots;
  if (LLParser(whole, sources, diagnostic, &module, nullptr, unit->context, &slots).Run(false)) {
    problem = complaint(diagnostic, text);
    return;
  }
  for (auto &[name, type] : slots.NamedTypes)
    if (auto *record = dyn_cast<StructType>(type); record && record->hasName())
      if (record->getName() != name) renamed[name] = record;
  StripDebugInfo(module);
  makeOwnDataPrivate(module, known);
  if (outline.hasTypedPointers) for_each(module, dropPointerCasts);
}

}  // namespace codegen_ll
