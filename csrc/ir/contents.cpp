#include "ir/contents.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/Operator.h>
#include <llvm/Support/xxhash.h>

namespace codegen_ll {
using namespace llvm;
namespace {

// Private constants can share their parts and point at each other in a cycle. So each gets a
// number when it is first met, and is written out once.
class Describer {
 public:
  explicit Describer(const DataLayout &layout) : layout_(layout) {}

  std::string describe(const Constant &value) {
    numberOf(value);
    for (size_t index = 0; index < met_.size(); index++) {
      write(*met_[index]);
      stream_ << ';';
    }
    return text_;
  }

 private:
  size_t numberOf(const Constant &value) {
    auto [entry, isNew] = numbers_.try_emplace(&value, met_.size());
    if (isNew) met_.push_back(&value);
    return entry->second;
  }

  void writeAddress(const GlobalValue &global) {
    if (!isAnonymousData(global)) {
      printEscapedString(global.getName(), stream_ << '"');
      stream_ << '"';
      return;
    }
    // The linker drops some sections, such as that of annotations.
    stream_ << '&' << numberOf(*cast<GlobalVariable>(global).getInitializer())
            << global.getSection() << ':' << global.getAddressSpace();
  }

  void writeParts(const Constant &value) {
    auto *record = dyn_cast<StructType>(value.getType());
    for (auto [index, part] : enumerate(value.operands())) {
      if (record) stream_ << layout_.getStructLayout(record)->getElementOffset(index);
      stream_ << '(';
      write(*cast<Constant>(part));
      stream_ << ')';
    }
  }

  void write(const Constant &value) {
    Type *type = value.getType();
    auto *address = dyn_cast<GEPOperator>(&value);
    APInt offset(64, 0);
    if (type->isSized()) stream_ << layout_.getTypeAllocSize(type).getKnownMinValue() << ' ';
    if (auto *global = dyn_cast<GlobalValue>(&value)) {
      writeAddress(*global);
    } else if (auto *label = dyn_cast<BlockAddress>(&value)) {
      const BasicBlock *block = label->getBasicBlock();
      stream_ << "block " << std::distance(block->getParent()->begin(), block->getIterator());
    } else if (address && layout_.getIndexTypeSizeInBits(type) == offset.getBitWidth() &&
               address->accumulateConstantOffset(layout_, offset)) {
      write(*cast<Constant>(address->getPointerOperand()));
      stream_ << '+' << offset;
    } else if (isa<ConstantAggregateZero>(value)) {
      stream_ << "zero";
    } else if (isa<ConstantAggregate, ConstantExpr>(value)) {
      if (auto *expression = dyn_cast<ConstantExpr>(&value)) stream_ << expression->getOpcodeName();
      writeParts(value);
    } else {
      value.printAsOperand(stream_, !type->isStructTy());
    }
  }

  const DataLayout &layout_;
  std::string text_;
  raw_string_ostream stream_{text_};
  std::vector<const Constant *> met_;
  DenseMap<const Constant *, size_t> numbers_;
};

}  // namespace

bool isAnonymousData(const Value &value) {
  auto *global = dyn_cast<GlobalVariable>(&value);
  return global && global->hasPrivateLinkage() && global->isConstant() && global->hasInitializer();
}

std::string digestOfContents(const Constant &value, const DataLayout &layout) {
  return digestOfText(Describer(layout).describe(value));
}

std::string digestOfText(StringRef text) { return utohexstr(xxh3_64bits(text), true, 16); }

}  // namespace codegen_ll
