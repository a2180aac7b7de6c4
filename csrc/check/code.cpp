#include "check/code.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>

namespace codegen_ll::execution {
using namespace llvm;
namespace {

constexpr size_t MostSlots = 1 << 18, MostMoves = 1 << 22, LongestText = 64;

bool fitsInSlot(const AllocaInst &local) {
  Type *type = local.getAllocatedType();
  if (!local.isStaticAlloca() || local.isArrayAllocation() || type->isAggregateType()) return false;
  return all_of(local.uses(), [&](const Use &use) {
    if (auto *load = dyn_cast<LoadInst>(use.getUser()))
      return load->isSimple() && load->getType() == type && load->getAlign() <= local.getAlign();
    if (auto *store = dyn_cast<StoreInst>(use.getUser()))
      return store->isSimple() && use.getOperandNo() == 1 &&
             store->getValueOperand()->getType() == type && store->getAlign() <= local.getAlign();
    return isa<LifetimeIntrinsic>(use.getUser());
  });
}

// Clang loads a `_Bool` as a byte and truncates it.
bool loadsFlag(const LoadInst &load) {
  return load.getType()->isIntegerTy(8) && load.hasOneUse() && isa<TruncInst>(load.user_back()) &&
         load.user_back()->getType()->isIntegerTy(1);
}

Type *pointee(const Value *pointer) {
  if (auto *local = dyn_cast<AllocaInst>(pointer)) return local->getAllocatedType();
  if (auto *element = dyn_cast<GEPOperator>(pointer)) return element->getResultElementType();
  auto *variable = dyn_cast<GlobalVariable>(pointer);
  return variable ? variable->getValueType() : nullptr;
}

class Decoder {
 public:
  Decoder(Code &code, bool isReference, Symbols &symbols, Coverage &coverage)
      : code_(code), isReference_(isReference), symbols_(symbols), coverage_(coverage) {}

  void decode() {
    for (const Argument &parameter : code_.function.args()) {
      code_.parameters.push_back(operandFor(&parameter));
      code_.parameterPromises.emplace_back(
          code_.function.getAttributes().getParamAttrs(parameter.getArgNo()));
    }
    DenseMap<const BasicBlock *, uint32_t> starts;
    code_.steps.reserve(code_.function.getInstructionCount());
    for (const BasicBlock &block : code_.function) {
      starts[&block] = code_.steps.size();
      for (const Instruction &instruction : block) {
        if (isa<DbgInfoIntrinsic>(instruction)) continue;
        Step step{instruction.getOpcode(), &instruction};
        try {
          if (auto *phi = dyn_cast<PHINode>(&instruction)) {
            addMoves(*phi);
            continue;
          }
          fill(step, instruction);
        } catch (Stop) {
          step.opcode = Step::Unsupported;
        }
        code_.steps.push_back(std::move(step));
      }
    }
    for (Edge &edge : code_.edges) edge.target = starts[edge.to];
  }

 private:
  Operand allocate(Type *type) {
    Operand operand{uint32_t(code_.constants.size()), &symbols_.shapeOf(type)};
    if (operand.slot + operand.size() > MostSlots) throw Stop{Stop::Unsupported};
    code_.constants.resize(operand.slot + operand.size());
    return operand;
  }

  Operand operandFor(const Value *value) {
    if (auto known = operands_.find(value); known != operands_.end()) return known->second;
    Operand operand = allocate(value->getType());
    if (auto *constant = dyn_cast<Constant>(value)) {
      lanes_.clear();
      symbols_.evaluate(*constant, lanes_);
      copy(lanes_, code_.constants.begin() + operand.slot);
    } else if (isa<InlineAsm>(value)) {
      code_.constants[operand.slot] = {symbols_.globalFor(*value).start};
    }
    if (isa<GlobalValue, InlineAsm>(value))
      if (Global *global = symbols_.globalAt(code_.constants[operand.slot].bits))
        (isReference_ ? global->inReference : global->inCandidate) = true;
    if (auto *global = dyn_cast<GlobalValue>(value); global && global->hasExternalWeakLinkage())
      code_.weakSlots.push_back(operand.slot);
    return operands_[value] = operand;
  }

  std::optional<Operand> variableAt(const Value *pointer) {
    auto *local = dyn_cast<AllocaInst>(pointer);
    if (!local) return std::nullopt;
    if (auto known = variables_.find(local); known != variables_.end()) return known->second;
    std::optional<Operand> variable;
    if (fitsInSlot(*local)) variable = allocate(local->getAllocatedType());
    return variables_[local] = variable;
  }

  uint32_t edgeFor(const BasicBlock *from, const BasicBlock *to) {
    auto [known, isNew] = edges_.try_emplace({from, to}, code_.edges.size());
    if (isNew) code_.edges.push_back({0, coverage_.addGoals(1), from, to});
    return known->second;
  }

  void addMoves(const PHINode &phi) {
    Operand result = operandFor(&phi);
    for (auto [from, value] : zip(phi.blocks(), phi.incoming_values())) {
      Operand given = operandFor(value);
      mention(value);
      if ((moves_ += result.size()) > MostMoves) throw Stop{Stop::Unsupported};
      Edge &edge = code_.edges[edgeFor(from, phi.getParent())];
      for (uint32_t lane = 0; lane < result.size(); lane++)
        edge.moves.emplace_back(result.slot + lane, given.slot + lane);
    }
  }

  void mention(const Value *value) {
    if (!isa<ConstantInt, ConstantFP>(value) || !mentioned_.insert(value).second) return;
    if (auto *integer = dyn_cast<ConstantInt>(value))
      symbols_.mentions.integers.push_back(integer->getValue().sextOrTrunc(64).getSExtValue());
    else
      symbols_.mentions.reals.push_back(
          converted(cast<ConstantFP>(value)->getValue(), APFloat::IEEEdouble()).convertToDouble());
  }

  uint16_t numberOf(const void *thing, uint64_t detail = 0) {
    uint64_t key = mix(reinterpret_cast<uintptr_t>(thing), detail) >> 1;
    return numbers_.try_emplace(key, numbers_.size() + 1).first->second;
  }

  // The reference has no type metadata at -O0, so this reads the types off the address too.
  AccessType typeOf(const Instruction &access) {
    Type *type = getLoadStoreType(const_cast<Instruction *>(&access));
    const void *scalar = type;
    if (MDNode *tag = access.getMetadata(LLVMContext::MD_tbaa); tag && tag->getNumOperands() > 1)
      scalar = tag->getOperand(1).get();
    Type *record = nullptr;
    uint64_t path = 0;
    const Value *pointer = getLoadStorePointerOperand(&access);
    for (unsigned depth = 0; depth < 8; depth++) {
      auto *element = dyn_cast<GEPOperator>(pointer);
      if (!element || element->getNumIndices() < 2 || !element->hasAllConstantIndices() ||
          !element->getSourceElementType()->isStructTy())
        break;
      record = element->getSourceElementType();
      for (const Use &index : element->indices())
        path = mix(path, cast<Constant>(index)->getUniqueInteger().getLimitedValue());
      pointer = element->getPointerOperand();
    }
    if (!record && type->isIntegerTy(8)) return {};
    return {numberOf(scalar), record ? numberOf(record, path) : uint16_t(0)};
  }

  void fillAccess(Step &step, const Instruction &access) {
    auto *load = dyn_cast<LoadInst>(&access);
    if (load)
      if (Promise promise(*load); !promise.empty()) step.promises.emplace_back(-1, promise);
    if (std::optional<Operand> variable = variableAt(getLoadStorePointerOperand(&access))) {
      step.opcode = load ? Step::Get : Step::Set;
      step.operands = {load ? *variable : operandFor(access.getOperand(0))};
      if (!load) step.result = *variable;
      return;
    }
    for (const Use &operand : access.operands()) step.operands.push_back(operandFor(operand));
    for (const Lane &lane : *(load ? step.result : step.operands[0]).shape)
      if (lane.width % 8 && (load ? step.result : step.operands[0]).size() > 1 &&
          getLoadStoreType(const_cast<Instruction *>(&access))->isVectorTy())
        throw Stop{Stop::Unsupported};
    step.alignment = getLoadStoreAlignment(const_cast<Instruction *>(&access)).value();
    step.isFlag = load && isReference_ && loadsFlag(*load);
    if (isReference_) step.type = typeOf(access);
  }

  void fillElement(Step &step, const GetElementPtrInst &element) {
    if (element.getType()->isVectorTy() || element.getSourceElementType()->isScalableTy())
      throw Stop{Stop::Unsupported};
    step.operands = {operandFor(element.getPointerOperand())};
    uint64_t bound = 0;
    for (auto type = gep_type_begin(element); type != gep_type_end(element); ++type) {
      auto *constant = dyn_cast<ConstantInt>(type.getOperand());
      uint64_t index = constant ? constant->getValue().sextOrTrunc(64).getZExtValue() : 0;
      if (StructType *record = type.getStructTypeOrNull()) {
        step.amount += symbols_.layout.getStructLayout(record)->getElementOffset(index);
      } else {
        uint64_t stride = type.getSequentialElementStride(symbols_.layout);
        step.amount += index * stride;
        step.leavesArray |= bound && index > bound;
        if (!constant) step.indices.push_back({operandFor(type.getOperand()), stride, bound});
      }
      // An array of one element may be open-ended.
      auto *array = dyn_cast<ArrayType>(type.getIndexedType());
      bound = array && array->getNumElements() > 1 ? array->getNumElements() : 0;
    }
  }

  void fillCall(Step &step, const CallInst &call) {
    for (const Use &argument : call.args()) {
      step.operands.push_back(operandFor(argument));
      if (Promise promise(call.getAttributes().getParamAttrs(argument.getOperandNo()));
          !promise.empty())
        step.promises.emplace_back(argument.getOperandNo(), promise);
    }
    if (Promise promise(call.getAttributes().getRetAttrs()); !promise.empty())
      step.promises.emplace_back(-1, promise);
    step.operands.push_back(operandFor(call.getCalledOperand()));
    Global *callee = symbols_.globalAt(code_.constants[step.operands.back().slot].bits);
    if (callee && isReference_ && !callee->referenceCall) callee->referenceCall = &call;
    StringRef name = call.getCalledOperand()->getName(), text;
    if (name.ends_with("cmp"))
      for (const Use &argument : call.args())
        if (getConstantStringInfo(argument, text) && text.size() <= LongestText)
          symbols_.mentions.texts.push_back(text.str());
    auto *copy = dyn_cast<MemTransferInst>(&call);
    if (auto *size = copy ? dyn_cast<ConstantInt>(copy->getLength()) : nullptr)
      for (const Value *side : {copy->getRawDest(), copy->getRawSource()})
        if (Type *type = pointee(side);
            type && type->isStructTy() && type->isSized() && !type->isScalableTy() &&
            size->getValue().ule(256) &&
            size->getValue() == symbols_.layout.getTypeAllocSize(type).getFixedValue())
          step.copied = &symbols_.shapeOf(type);
  }

  // The number of lanes before the member that an extractvalue or insertvalue names.
  uint64_t laneOf(Type *type, ArrayRef<unsigned> path) {
    uint64_t lane = 0;
    for (unsigned index : path) {
      if (type->isArrayTy()) lane += index * symbols_.shapeOf(type->getArrayElementType()).size();
      for (unsigned member = 0; type->isStructTy() && member < index; member++)
        lane += symbols_.shapeOf(type->getStructElementType(member)).size();
      type = ExtractValueInst::getIndexedType(type, index);
    }
    return lane;
  }

  void fill(Step &step, const Instruction &instruction) {
    if (!isa<AllocaInst, GetElementPtrInst, LifetimeIntrinsic>(instruction))
      for (const Use &operand : instruction.operands()) mention(operand);
    step.flags = Flags::of(instruction);
    const Value *marked =
        isa<LifetimeIntrinsic>(instruction) ? instruction.getOperand(1) : &instruction;
    if (std::optional<Operand> variable = variableAt(marked)) {
      step.opcode = Step::Clear;
      step.result = *variable;
      return;
    }
    step.result = operandFor(&instruction);
    if (isa<LoadInst, StoreInst>(instruction)) return fillAccess(step, instruction);
    if (auto *element = dyn_cast<GetElementPtrInst>(&instruction))
      return fillElement(step, *element);
    if (auto *call = dyn_cast<CallInst>(&instruction)) return fillCall(step, *call);
    if (isa<BranchInst, SwitchInst>(instruction)) {
      if (!isa<BasicBlock>(instruction.getOperand(0)))
        step.operands = {operandFor(instruction.getOperand(0))};
      for (const BasicBlock *to : successors(&instruction))
        step.edges.push_back(edgeFor(instruction.getParent(), to));
      if (auto *choice = dyn_cast<SwitchInst>(&instruction))
        for (const auto &one : choice->cases())
          step.cases.emplace_back(toBits(one.getCaseValue()->getValue()),
                                  step.edges[one.getSuccessorIndex()]);
      sort(step.cases);
      return;
    }
    for (const Use &operand : instruction.operands()) step.operands.push_back(operandFor(operand));
    if (auto *local = dyn_cast<AllocaInst>(&instruction)) {
      if (local->getAllocatedType()->isScalableTy()) throw Stop{Stop::Unsupported};
      step.amount = symbols_.layout.getTypeAllocSize(local->getAllocatedType());
      step.alignment = local->getAlign().value();
      step.scoped = any_of(local->users(), [](const User *user) {
        auto *marker = dyn_cast<LifetimeIntrinsic>(user);
        return marker && marker->getIntrinsicID() == Intrinsic::lifetime_start;
      });
    } else if (isa<ICmpInst>(instruction)) {
      step.goals = coverage_.addGoals(3);
    } else if (auto *extract = dyn_cast<ExtractValueInst>(&instruction)) {
      step.amount = laneOf(instruction.getOperand(0)->getType(), extract->getIndices());
    } else if (auto *insert = dyn_cast<InsertValueInst>(&instruction)) {
      step.amount = laneOf(instruction.getType(), insert->getIndices());
    }
  }

  Code &code_;
  bool isReference_;
  Symbols &symbols_;
  Coverage &coverage_;
  DenseMap<const Value *, Operand> operands_;
  DenseMap<const AllocaInst *, std::optional<Operand>> variables_;
  DenseMap<std::pair<const BasicBlock *, const BasicBlock *>, uint32_t> edges_;
  DenseMap<uint64_t, uint16_t> numbers_;
  DenseSet<const Value *> mentioned_;
  std::vector<Scalar> lanes_;
  size_t moves_ = 0;
};

}  // namespace

Promise::Promise(AttributeSet attributes) {
  if (!attributes.hasAttributes()) return;
  noundef = attributes.hasAttribute(Attribute::NoUndef);
  nonnull = attributes.hasAttribute(Attribute::NonNull);
  // On these, `align` is that of the callee's copy.
  if (!attributes.hasAttribute(Attribute::ByVal))
    alignment = attributes.getAlignment().valueOrOne().value();
  dereferenceable = attributes.getDereferenceableBytes();
  dereferenceableOrNull = attributes.getDereferenceableOrNullBytes();
  excluded = attributes.getNoFPClass();
  if (attributes.hasAttribute(Attribute::Range))
    range = attributes.getAttribute(Attribute::Range).getRange();
}

Promise::Promise(const LoadInst &load) {
  auto number = [&](unsigned kind, uint64_t otherwise) {
    MDNode *node = load.getMetadata(kind);
    return node ? mdconst::extract<ConstantInt>(node->getOperand(0))->getZExtValue() : otherwise;
  };
  noundef = load.hasMetadata(LLVMContext::MD_noundef);
  nonnull = load.hasMetadata(LLVMContext::MD_nonnull);
  alignment = number(LLVMContext::MD_align, 1);
  dereferenceable = number(LLVMContext::MD_dereferenceable, 0);
  dereferenceableOrNull = number(LLVMContext::MD_dereferenceable_or_null, 0);
  if (MDNode *ranges = load.getMetadata(LLVMContext::MD_range))
    range = getConstantRangeFromMetadata(*ranges);
}

bool Promise::empty() const {
  return !noundef && !nonnull && alignment == 1 && !dereferenceable && !dereferenceableOrNull &&
         !range && !excluded;
}

Code::Code(const Function &function, bool isReference, Symbols &symbols, Coverage &coverage)
    : function(function), resultPromise(function.getAttributes().getRetAttrs()) {
  Decoder(*this, isReference, symbols, coverage).decode();
}

}  // namespace codegen_ll::execution
