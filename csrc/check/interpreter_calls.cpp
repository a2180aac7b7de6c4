// Calls. Most are answered by a stub that records them. Those that an optimiser may rewrite
// (intrinsics, string and maths functions, simple printing) are carried out instead.
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/xxhash.h>

#include "check/interpreter.h"

namespace codegen_ll {
using namespace llvm;

static Cells cellsOfText(StringRef text) { return Cells(text.bytes_begin(), text.bytes_end()); }

std::string Interpreter::textAt(uint64_t address, uint64_t most) {
  std::string text;
  for (; text.size() < most; address++) {
    char character = number(load(address, Type::getInt8Ty(function_.getContext())));
    if (!character) break;
    text += character;
  }
  return text;
}

void Interpreter::record(Constant *value) {
  if (strict_ && isa<PoisonValue>(value)) throw Stop{Stop::Undefined};
  if (isa<ConstantInt>(value) && value->getType()->isIntegerTy(64))
    value = word(memory.comparable(number(value)));
  append_range(trace, cellsOf(value));
}

std::optional<Constant *> Interpreter::intrinsic(const CallBase &site, const Values &arguments) {
  switch (site.getIntrinsicID()) {
    case Intrinsic::memcpy:
    case Intrinsic::memmove:
    case Intrinsic::memset: {
      uint64_t to = number(arguments[0]), size = number(arguments[2]);
      if (size > UINT16_MAX) throw Stop{Stop::TooLong};
      if (!size && !strict_) return nullptr;
      for (unsigned index : {0, 1})
        if (!isAligned(site.getParamAlign(index).valueOrOne(), number(arguments[index])))
          throw Stop{Stop::Undefined};
      memory.write(to, isa<MemSetInst>(site) ? Cells(size, number(arguments[1]))
                                             : memory.read(number(arguments[1]), size));
      if (isa<MemCpyInst>(site) && to != number(arguments[1]) &&
          AbsoluteDifference(to, number(arguments[1])) < size)
        throw Stop{Stop::Undefined};
      return nullptr;
    }
    case Intrinsic::lifetime_start: memory.beginLifetime(number(arguments[1])); return nullptr;
    case Intrinsic::vastart:
    case Intrinsic::vacopy: memory.letCallFill(number(arguments[0]), 0, true); return nullptr;
    case Intrinsic::assume:
      if (!number(arguments[0])) throw Stop{Stop::Undefined};
      return nullptr;
    case Intrinsic::lifetime_end:
    case Intrinsic::vaend:
    case Intrinsic::prefetch:
    case Intrinsic::stackrestore:
    case Intrinsic::experimental_noalias_scope_decl: return nullptr;
    case Intrinsic::stacksave: return word(0);
    case Intrinsic::expect:
    case Intrinsic::threadlocal_address: return arguments[0];
    case Intrinsic::load_relative: {  // a table of distances from itself, which 32 bits cannot hold
                                      // here
      auto *table = dyn_cast<GlobalVariable>(site.getArgOperand(0));
      const Value *entry =
          table && table->hasInitializer()
              ? table->getInitializer()->getAggregateElement(number(arguments[1]) / 4)
              : nullptr;
      if (!entry) throw Stop{Stop::Undefined};
      while (!entry->getType()->isPointerTy() && isa<ConstantExpr>(entry))
        entry = cast<ConstantExpr>(entry)->getOperand(0);
      return valueOf(entry, Frame());
    }
    default: return std::nullopt;
  }
}

std::optional<Constant *> Interpreter::library(StringRef name, const CallBase &site,
                                               const Values &arguments) {
  auto argument = [&](size_t index) { return number(arguments[index]); };
  auto result = [&](uint64_t value) { return ConstantInt::get(lowered(site.getType()), value); };
  auto byteAt = [&](uint64_t address) {
    return number(load(address, Type::getInt8Ty(site.getContext())));
  };
  bool counted = arguments.size() == 3, isText = name.starts_with("st");
  if (name == "strlen") return result(textAt(argument(0)).size());
  if (is_contained({"abs", "labs", "llabs"}, name)) {
    if (isa<UndefValue>(arguments[0]) || arguments[0]->isMinSignedValue())
      throw Stop{Stop::Undefined};
    return ConstantInt::get(site.getType(), arguments[0]->getUniqueInteger().abs());
  }
  if (is_contained({"strcmp", "strncmp", "memcmp", "bcmp"}, name)) {
    if (strict_ && !isText)
      memory.read(argument(0), argument(2)), memory.read(argument(1), argument(2));
    for (uint64_t index = 0; !counted || index < argument(2); index++) {
      uint64_t left = byteAt(argument(0) + index), right = byteAt(argument(1) + index);
      if (left != right || (isText && !left)) return result(left - right);
    }
    return result(0);
  }
  if (name == "strstr" || name == "strpbrk") {
    std::string text = textAt(argument(0)), sought = textAt(argument(1));
    size_t found = name == "strstr" ? text.find(sought) : text.find_first_of(sought);
    return result(found == std::string::npos ? 0 : argument(0) + found);
  }
  if (name == "strchr" || name == "memchr") {
    for (uint64_t index = 0; !counted || index < argument(2); index++) {
      uint64_t byte = byteAt(argument(0) + index);
      if (byte == uint8_t(argument(1))) return result(argument(0) + index);
      if (isText && !byte) break;
    }
    return result(0);
  }
  if (is_contained({"strcpy", "stpcpy", "strncpy", "strcat"}, name)) {
    if (counted && argument(2) > UINT16_MAX) throw Stop{Stop::TooLong};
    std::string text = textAt(argument(1), counted ? argument(2) : UINT64_MAX);
    uint64_t to = argument(0) + (name == "strcat" ? textAt(argument(0)).size() : 0),
             end = to + text.size();
    text.resize(counted ? argument(2) : text.size() + 1);
    memory.write(to, cellsOfText(text));
    return result(name == "stpcpy" ? end : argument(0));
  }
  if ((name == "sprintf" || name == "snprintf") &&
      memory.isConstant(argument(1 + (name == "snprintf")))) {
    size_t format = 1 + (name == "snprintf");
    std::string text = textAt(argument(format));
    if (text == "%s" && format + 1 < arguments.size())
      text = textAt(argument(format + 1));
    else if (text == "%c" && format + 1 < arguments.size())
      text = {char(argument(format + 1))};
    else if (StringRef(text).contains('%'))
      return std::nullopt;
    uint64_t room = format == 2 ? argument(1) : UINT64_MAX;
    if (room) memory.write(argument(0), cellsOfText(text.substr(0, room - 1) + '\0'));
    return result(text.size());
  }
  if (name == "free" && !argument(0)) return nullptr;
  if (name == "free") memory.forget(argument(0));
  if (site.use_empty() && printed(name, arguments))
    return site.getType()->isVoidTy() ? nullptr : result(0);
  return std::nullopt;
}

// Records plain output as its stream and bytes, whichever function writes it.
bool Interpreter::printed(StringRef name, const Values &arguments) {
  auto argument = [&](size_t index) { return number(arguments[index]); };
  uint64_t stream = 0;
  std::string text;
  if (name == "printf" || name == "fprintf") {
    size_t format = name == "fprintf";
    if (!memory.isConstant(argument(format))) return false;
    text = textAt(argument(format));
    bool hasValue = format + 1 < arguments.size();
    if (hasValue && (text == "%s" || text == "%s\n"))
      text = textAt(argument(format + 1)) + text.substr(2);
    else if (hasValue && text == "%c")
      text = {char(argument(format + 1))};
    else if (text == "%%")
      text = "%";
    else if (StringRef(text).contains('%'))
      return false;
    stream = format ? argument(0) : 0;
  } else if (name == "puts" || name == "fputs") {
    text = textAt(argument(0)) + (name == "puts" ? "\n" : "");
    stream = name == "puts" ? 0 : argument(1);
  } else if (name == "putchar" || name == "fputc") {
    text = {char(argument(0))};
    stream = name == "putchar" ? 0 : argument(1);
  } else if (name == "fwrite") {
    for (Cell cell : memory.read(argument(0), SaturatingMultiply(argument(1), argument(2))))
      text += char(cell);
    stream = argument(3);
  } else {
    return false;
  }
  if (!text.empty()) record(word(stream));
  append_range(trace, cellsOfText(text));
  return true;
}

Constant *Interpreter::stub(const CallBase &site, uint64_t callee, const Values &arguments) {
  // An optimiser may drop or repeat a call that writes nothing, so only its result may show.
  bool pure = site.onlyReadsMemory() && !site.isInlineAsm() && !site.getType()->isVoidTy();
  size_t start = trace.size();
  record(word(callee));
  LibFunc known;
  bool isLibrary =
      site.getCalledFunction() && libraries_.getLibFunc(*site.getCalledFunction(), known);
  for (auto [index, argument] : enumerate(arguments)) {
    if (!argument) continue;
    bool isPointer =
        site.getArgOperand(index)->getType()->isPointerTy() && isa<ConstantInt>(argument);
    if (strict_ && isPointer && argument->isNullValue() &&
        site.paramHasAttr(index, Attribute::NonNull))
      throw Stop{Stop::Undefined};
    if (Type *copied = site.getParamByValType(index)) {
      append_range(trace, memory.read(number(argument), layout_.getTypeAllocSize(copied)));
    } else if (Type *returned = site.getParamStructRetType(index)) {
      memory.write(number(argument), cellsOf(generate(returned, mix(calls_, 3))));
    } else {
      record(argument);
      if (isPointer && !pure && memory.isLocal(number(argument)))
        append_range(trace, memory.localContents(number(argument)));
    }
  }
  uint64_t key = mix(calls_, 4);
  if (pure) {
    key = xxh3_64bits(ArrayRef(reinterpret_cast<const uint8_t *>(&trace[start]),
                               (trace.size() - start) * sizeof(Cell)));
    trace.resize(start);
  } else {
    calls_++;
    for (auto [index, argument] : enumerate(arguments))
      if (isa_and_nonnull<ConstantInt>(argument) &&
          site.getArgOperand(index)->getType()->isPointerTy() && !site.isByValArgument(index) &&
          !site.paramHasAttr(index, Attribute::StructRet))
        memory.letCallFill(number(argument), calls_, !isLibrary);
  }
  if (site.doesNotReturn()) throw Stop{Stop::Exited};
  if (site.getType()->isVoidTy()) return nullptr;
  Constant *result = generate(site.getType(), key);
  bool neverNull = site.hasRetAttr(Attribute::NonNull) || (pure && arguments.empty());
  return neverNull && site.getType()->isPointerTy() ? word(objectAddress(key)) : result;
}

Constant *Interpreter::call(const CallBase &site, const Values &operands) {
  Values arguments(operands.begin(), operands.begin() + site.arg_size());
  if (auto *assembly = dyn_cast<InlineAsm>(site.getCalledOperand()))
    return stub(
        site,
        mix(xxh3_64bits(assembly->getAsmString()), xxh3_64bits(assembly->getConstraintString())),
        arguments);
  if (auto handled = intrinsic(site, arguments)) return *handled;
  if (auto *callee = const_cast<Function *>(site.getCalledFunction())) {
    if ((callee == &function_ || callee->getName() == name_) &&
        site.getFunctionType() == function_.getFunctionType())
      return invoke(arguments);
    if (canConstantFoldCallTo(&site, callee) && !is_contained(arguments, nullptr) &&
        !site.getType()->isPointerTy()) {
      if (Constant *folded = ConstantFoldCall(&site, callee, arguments, &libraries_)) return folded;
      if (callee->isIntrinsic() &&
          any_of(arguments, [](Constant *value) { return isa<UndefValue>(value); }))
        return PoisonValue::get(lowered(site.getType()));
    }
    if (LibFunc known; libraries_.getLibFunc(*callee, known))
      if (auto handled = library(callee->getName(), site, arguments)) return *handled;
  }
  if (!number(operands.back())) throw Stop{Stop::Undefined};
  return stub(site, number(operands.back()), arguments);
}

}  // namespace codegen_ll
