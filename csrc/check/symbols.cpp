#include "check/symbols.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Operator.h>
#include <llvm/Transforms/Utils/BuildLibCalls.h>

#include "check/arithmetic.h"
#include "ir/render.h"

namespace codegen_ll::execution {
using namespace llvm;
namespace {

constexpr uint64_t MostLanes = 1 << 14, MostConstantBytes = 1 << 22, MostWork = 1 << 23;
constexpr unsigned MostNesting = 64;
constexpr const char *Triple = "x86_64-pc-linux-gnu";

const TargetLibraryInfoImpl &knownLibraries() {
  static const TargetLibraryInfoImpl known{llvm::Triple(Triple)};
  return known;
}

uint64_t countOf(Type *aggregate) {
  if (auto *vector = dyn_cast<FixedVectorType>(aggregate)) return vector->getNumElements();
  return aggregate->isStructTy() ? aggregate->getStructNumElements()
                                 : aggregate->getArrayNumElements();
}

// The type and the offset of a member. Vectors are packed, and arrays are padded.
std::pair<Type *, uint64_t> memberOf(Type *aggregate, uint64_t index, const DataLayout &layout) {
  if (auto *record = dyn_cast<StructType>(aggregate))
    return {record->getElementType(index), layout.getStructLayout(record)->getElementOffset(index)};
  Type *element = aggregate->getContainedType(0);
  return {element, index * (aggregate->isVectorTy() ? layout.getTypeStoreSize(element)
                                                    : layout.getTypeAllocSize(element))};
}

}  // namespace

void toCells(const Scalar &value, const Lane &lane, Cell *cells) {
  uint8_t flags = value.poison ? Cell::Poison : 0;
  if (lane.isReal() && toAPFloat(value.bits, lane).isNaN()) flags |= Cell::PartOfNaN;
  Bits bits = value.bits, unset = value.unset;
  for (unsigned index = 0; index < lane.bytes(); index++, bits >>= 8, unset >>= 8)
    cells[index] = {uint8_t(bits), uint8_t(unset), flags, value.origin};
  if (lane.width == 64 && address::isPrivate(value.bits))
    cells[0].flags |= Cell::StartsPrivateAddress;
}

Scalar fromCells(const Cell *cells, const Lane &lane) {
  Scalar value{0, 0, false, cells[0].origin};
  for (unsigned index = lane.bytes(); index--;) {
    value.bits = value.bits << 8 | cells[index].value;
    value.unset = value.unset << 8 | cells[index].unset;
    value.poison |= cells[index].flags & Cell::Poison;
  }
  value.bits &= maskOf(lane.width);
  value.unset &= maskOf(lane.width);
  return value;
}

Symbols::Symbols(const Function &reference, const Function &candidate)
    : layout(reference.getDataLayout()),
      libraries_(knownLibraries(), &reference),
      scratch_("", reference.getContext()) {
  scratch_.setDataLayout(layout);
  scratch_.setTargetTriple(Triple);
  known_[&candidate] = &globalFor(reference);
}

void Symbols::spend(uint64_t work, unsigned depth) {
  if ((work_ += work) > MostWork || depth > MostNesting) throw Stop{Stop::Unsupported};
}

void Symbols::addLanes(Type *type, uint64_t offset, Shape &shape, unsigned depth) {
  spend(1, depth);
  if (shape.size() >= MostLanes || type->isScalableTy()) throw Stop{Stop::Unsupported};
  if (type->isAggregateType() || type->isVectorTy()) {
    if (!type->isSized() || countOf(type) > MostLanes) throw Stop{Stop::Unsupported};
    for (uint64_t index = 0; index < countOf(type); index++) {
      auto [member, within] = memberOf(type, index, layout);
      addLanes(member, offset + within, shape, depth + 1);
    }
  } else if (!type->isVoidTy() && !type->isMetadataTy() && !type->isLabelTy()) {
    bool known = type->isIntegerTy() || (type->isFloatingPointTy() && !type->isPPC_FP128Ty()) ||
                 (type->isPointerTy() && !type->getPointerAddressSpace());
    if (!known || layout.getTypeSizeInBits(type) > MostBits) throw Stop{Stop::Unsupported};
    shape.push_back({type, uint32_t(offset), uint8_t(layout.getTypeSizeInBits(type))});
  }
}

const Shape &Symbols::shapeOf(Type *type) {
  if (auto known = shapes_.find(type); known != shapes_.end()) return *known->second;
  auto shape = std::make_unique<Shape>();
  addLanes(type, 0, *shape, 0);
  return *(shapes_[type] = std::move(shape));
}

Global &Symbols::globalFor(const Value &value) {
  if (Global *known = known_.lookup(&value)) return *known;
  auto *assembly = dyn_cast<InlineAsm>(&value);
  // Equal strings are one object, so that each body may have its own copy.
  Global *&global =
      named_[assembly ? assembly->getAsmString() + '\0' + assembly->getConstraintString()
                      : commonName(cast<GlobalValue>(value))];
  if (!global) {
    global = &globals_.emplace_back(
        Global{&value, address::startOf(address::FirstGlobal + globals_.size())});
    if (auto *variable = dyn_cast<GlobalVariable>(&value)) {
      Type *type = variable->getValueType();
      if (type->isSized() && !type->isScalableTy()) global->size = layout.getTypeAllocSize(type);
      global->isConstant = variable->isConstant();
      // Other code may have changed a variable since it was initialised.
      global->hasContents = variable->isConstant() && variable->hasDefinitiveInitializer();
      // It is aligned as it is declared and no further, so that a claim of more is seen to be
      // false. The start of an equal string may be any of its copies', so those are left alone.
      if (variable->getAlign() && !variable->hasPrivateLinkage())
        global->start += variable->getAlign()->value();
      if (!global->isConstant) mentions.variables.push_back(global->start);
    }
  }
  return *(known_[&value] = global);
}

Global *Symbols::globalAt(uint64_t at) {
  size_t index = address::objectOf(at) - address::FirstGlobal;
  return address::isGlobal(at) && index < globals_.size() ? &globals_[index] : nullptr;
}

const Callee &Symbols::calleeOf(Global &global, bool byReference) {
  if (global.callee) return *global.callee;
  Callee &callee = global.callee.emplace();
  if (auto *function = dyn_cast<Function>(global.value)) {
    // A function that the file defines is not the C library's, whatever its name. A static one
    // that has been left without a body is hidden.
    bool external = function->isDeclarationForLinker() && function->hasDefaultVisibility();
    if (LibFunc library;
        external && libraries_.getLibFunc(*function, library) && libraries_.has(library))
      callee.library = library;
    // A declaration that the reference does not use may have been written by the candidate.
    bool trusted = global.inReference || byReference;
    if (trusted) callee.attributes = function->getAttributes();
    if (function->isIntrinsic())
      callee.attributes = Intrinsic::getAttributes(
          function->getContext(),
          function->getIntrinsicID() ? function->getIntrinsicID() : Intrinsic::sideeffect);
    if (callee.library != NotLibFunc) {
      Function *copy = Function::Create(function->getFunctionType(), GlobalValue::ExternalLinkage,
                                        function->getName(), scratch_);
      copy->setAttributes(callee.attributes);
      inferNonMandatoryLibFuncAttrs(*copy, libraries_);
      callee.attributes = copy->getAttributes();
    }
    callee.effects = callee.attributes.getMemoryEffects();
  }
  if (global.referenceCall) callee.effects &= global.referenceCall->getMemoryEffects();
  return callee;
}

Scalar Symbols::evaluate(const ConstantExpr &expression, unsigned depth) {
  if (expression.getType()->isVectorTy() || expression.getOperand(0)->getType()->isVectorTy())
    throw Stop{Stop::Unsupported};
  std::vector<Scalar> operands;
  for (const Use &operand : expression.operands())
    evaluate(*cast<Constant>(operand), operands, depth + 1);
  const Lane &lane = shapeOf(expression.getType()).front();
  if (auto *element = dyn_cast<GEPOperator>(&expression)) {
    APInt offset(64, 0);
    if (!element->accumulateConstantOffset(layout, offset)) throw Stop{Stop::Unsupported};
    operands[0].bits = uint64_t(operands[0].bits) + offset.getZExtValue();
    return operands[0];
  }
  if (expression.isCast())
    return convert(expression.getOpcode(), {}, operands[0],
                   shapeOf(expression.getOperand(0)->getType()).front(), lane);
  return calculate(expression.getOpcode(), {}, operands.front(), operands.back(), lane);
}

void Symbols::evaluate(const Constant &constant, std::vector<Scalar> &lanes) {
  evaluate(constant, lanes, 0);
}

void Symbols::evaluate(const Constant &constant, std::vector<Scalar> &lanes, unsigned depth) {
  Type *type = constant.getType();
  const Shape &shape = shapeOf(type);
  spend(shape.size() + 1, depth);
  if (isa<UndefValue>(constant) || constant.isNullValue()) {
    for (const Lane &lane : shape)
      lanes.push_back(
          {0, isa<UndefValue>(constant) ? maskOf(lane.width) : 0, isa<PoisonValue>(constant)});
  } else if (auto *expression = dyn_cast<ConstantExpr>(&constant)) {
    lanes.push_back(evaluate(*expression, depth));
  } else if (type->isAggregateType() || type->isVectorTy()) {
    for (uint64_t index = 0; index < countOf(type); index++)
      evaluate(*constant.getAggregateElement(index), lanes, depth + 1);
  } else if (auto *integer = dyn_cast<ConstantInt>(&constant)) {
    lanes.push_back({toBits(integer->getValue())});
  } else if (auto *real = dyn_cast<ConstantFP>(&constant)) {
    lanes.push_back({toBits(real->getValue().bitcastToAPInt())});
  } else if (auto *alias = dyn_cast<GlobalAlias>(&constant); alias && !alias->isInterposable()) {
    evaluate(*alias->getAliasee(), lanes, depth + 1);
  } else if (isa<GlobalValue>(constant)) {
    lanes.push_back({globalFor(constant).start});
  } else {
    throw Stop{Stop::Unsupported};
  }
}

void Symbols::layOut(const Constant &constant, Cell *cells, unsigned depth) {
  Type *type = constant.getType();
  spend(1, depth);
  if (constant.isNullValue() || isa<UndefValue>(constant)) return;
  if (auto *data = dyn_cast<ConstantDataSequential>(&constant)) {
    for (char byte : data->getRawDataValues()) *cells++ = {uint8_t(byte)};
  } else if (isa<ConstantArray, ConstantStruct>(constant)) {
    uint64_t size = layout.getTypeAllocSize(type);
    for (const Use &member : constant.operands()) {
      auto [memberType, offset] = memberOf(type, member.getOperandNo(), layout);
      // Sizes wrap around, so a constant that seems small may have a huge member.
      if (offset > size || layout.getTypeAllocSize(memberType) > size - offset)
        throw Stop{Stop::Unsupported};
      layOut(*cast<Constant>(member), cells + offset, depth + 1);
    }
  } else {
    if (type->isVectorTy() && type->getScalarSizeInBits() % 8) throw Stop{Stop::Unsupported};
    std::vector<Scalar> lanes;
    evaluate(constant, lanes, depth);
    for (auto [value, lane] : zip(lanes, shapeOf(type))) toCells(value, lane, cells + lane.offset);
  }
}

ArrayRef<Cell> Symbols::contentsOf(Global &global) {
  if (global.contents.empty()) {
    if (!global.size || global.size > MostConstantBytes) throw Stop{Stop::Unsupported};
    spend(global.size, 0);
    std::vector<Cell> cells(global.size);
    layOut(*cast<GlobalVariable>(global.value)->getInitializer(), cells.data(), 0);
    global.contents = std::move(cells);
  }
  return global.contents;
}

}  // namespace codegen_ll::execution
