#include "encoder/operands.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Operator.h>

#include "ir/render.h"

namespace codegen_ll {
using namespace llvm;
namespace {

// An intrinsic or inline assembly has no token before its arguments, so it is written after them.
bool calleeComesLast(const CallBase &call) {
  const Function *callee = call.getCalledFunction();
  return isa<CallBrInst>(call) || call.isInlineAsm() ||
         (callee && callee->isIntrinsic() && !callee->isVarArg());
}

void writeCall(const CallBase &call, Speller &speller) {
  Op op = calleeComesLast(call) ? Op::Apply : Op::Call;
  size_t labels = isa<CallBrInst>(call) ? call.getNumSuccessors() + 1 : 0;
  if (!labels) speller.mainType(op, call.getFunctionType());
  const Machine::Entry &top = speller.machine.stack().end()[-1 - labels];
  const Declared *signature =
      labels || top.kind == Machine::Entry::Type ? top.target : speller.machine.impliedType(op);
  LLVMContext &context = call.getContext();
  AttributeList given = abiOnly(context, signature->abi, call.arg_size());
  AttributeList wanted = abiOnly(context, call.getAttributes(), call.arg_size());
  for (unsigned index = 0; index <= call.arg_size(); index++) {
    AttributeSet attributes = wanted.getAttributes(index);
    if (attributes == given.getAttributes(index)) continue;
    uint64_t packed = uint64_t(index) << 8;
    for (size_t bit = std::size(AbiAttributes); bit--;) {
      if (!attributes.hasAttribute(AbiAttributes[bit])) continue;
      packed |= 1 << bit;
      if (Attribute::isTypeAttrKind(AbiAttributes[bit]))
        speller.type(attributes.getAttribute(AbiAttributes[bit]).getValueAsType());
    }
    if (MaybeAlign align = attributes.getAlignment()) speller.write(Op::Align, align->value());
    speller.write(Op::Abi, packed);
  }
  if (call.getCallingConv() != signature->convention)
    speller.write(Op::Convention, call.getCallingConv());
  if (auto *plain = dyn_cast<CallInst>(&call); plain && plain->getTailCallKind())
    speller.write(Op::Tail, plain->getTailCallKind());
  speller.flags(call);
  speller.write(labels ? Op::CallBr : op);
}

void writeAccess(const Instruction &access, Op op, AtomicOrdering ordering, unsigned number,
                 Speller &speller) {
  if (auto align = underAlignment(access)) speller.write(Op::Align, align->value());
  if (access.isVolatile()) speller.write(Op::Volatile);
  if (access.isAtomic()) speller.write(Op::Atomic, unsigned(ordering));
  if (getAtomicSyncScopeID(&access) == SyncScope::SingleThread) speller.write(Op::SingleThread);
  speller.write(op, number);
}

void writePath(Op op, ArrayRef<unsigned> path, Speller &speller) {
  if (path.size() == 1) return speller.write(op, path[0]);
  std::string bytes;
  for (unsigned index : path) bytes += {char(index >> 8), char(index)};
  speller.write(op, StringRef(bytes));
}

}  // namespace

bool isPlainPhi(const PHINode &phi, const Scope &scope) {
  if (scope.isOptimised()) return false;
  std::vector<const BasicBlock *> edges;
  for (const BasicBlock *from = phi.getParent()->getPrevNode();
       from && edges.size() < phi.getNumIncomingValues(); from = from->getPrevNode())
    for (const BasicBlock *to : successors(from)) {
      if (to != phi.getParent()) continue;
      if (!isa<BranchInst>(from->getTerminator())) return false;
      edges.push_back(from);
    }
  if (edges.size() < 2) return false;
  std::rotate(edges.begin(), edges.begin() + 1, edges.end());
  return equal(edges, phi.blocks()) && all_equal(drop_end(phi.incoming_values()));
}

bool casesFollowBlocks(const SwitchInst &instruction, const Scope &scope) {
  if (scope.isOptimised()) return false;
  auto next = instruction.case_begin();
  bool hasDefault = false;
  for (const BasicBlock *block = instruction.getParent()->getNextNode(); block;
       block = block->getNextNode()) {
    if (!block->phis().empty() && is_contained(successors(&instruction), block)) return false;
    hasDefault |= block == instruction.getDefaultDest();
    while (next != instruction.case_end() && next->getCaseSuccessor() == block) ++next;
    if (hasDefault && next == instruction.case_end()) return true;
  }
  return false;
}

std::vector<Operand> operandsOf(const Instruction &instruction, const Speller &speller) {
  std::vector<Operand> operands;
  auto add = [&](const Value *value, bool adopts = true) { operands.push_back({value, adopts}); };
  auto mark = [&] { add(nullptr); };
  if (auto *address = dyn_cast<GEPOperator>(&instruction)) {
    auto [form, unsaid] = speller.addressForm(*address);
    add(address->getPointerOperand());
    if (speller.byteOffset(*address)) return operands;
    if (form == Op::GepList) mark();
    for (const Use &index : drop_begin(address->indices(), unsaid))
      operands.push_back({index, false, Type::getInt64Ty(instruction.getContext())});
  } else if (auto *call = dyn_cast<CallBase>(&instruction)) {
    if (!calleeComesLast(*call))
      operands.push_back({call->getCalledOperand(), true, nullptr, true});
    for (const Use &argument : call->args())
      add(argument, argument.getOperandNo() < call->getFunctionType()->getNumParams());
    if (calleeComesLast(*call)) add(call->getCalledOperand());
    if (isa<CallBrInst>(call)) {
      mark();
      for (const BasicBlock *block : successors(call)) add(block);
    }
  } else if (auto *phi = dyn_cast<PHINode>(&instruction)) {
    if (isPlainPhi(*phi, speller.scope()))
      return {{phi->getIncomingValue(0)}, {phi->incoming_values().end()[-1]}};
  } else if (auto *branch = dyn_cast<BranchInst>(&instruction)) {
    if (branch->isConditional()) add(branch->getCondition());
    for (unsigned index = 0; index < branch->getNumSuccessors(); index++)
      add(branch->getSuccessor(index));
  } else if (isa<SwitchInst, IndirectBrInst>(instruction)) {
    add(instruction.getOperand(0), isa<IndirectBrInst>(instruction));
    if (isa<SwitchInst>(instruction) &&
        casesFollowBlocks(cast<SwitchInst>(instruction), speller.scope()))
      return operands;
    mark();
    for (const Use &operand : drop_begin(instruction.operands())) add(operand);
  } else {
    bool adopts =
        isa<LoadInst, StoreInst, BinaryOperator, CmpInst, SelectInst, ReturnInst>(instruction);
    for (const Use &operand : instruction.operands()) add(operand, adopts);
    if (isa<SelectInst>(instruction)) operands[0].adopts = false;
    if (auto *shuffle = dyn_cast<ShuffleVectorInst>(&instruction))
      add(shuffle->getShuffleMaskForBitcode());
  }
  return operands;
}

void writeOperation(const Instruction &instruction, int field, Speller &speller) {
  auto finish = [&](Op op) {
    speller.flags(instruction);
    speller.write(op);
  };
  auto inferred = [&](Op op, const Value *like) {
    speller.mainType(op, like->getType());
    return op;
  };
  auto spelled = [&](Op op) {
    speller.type(instruction.getType());
    return op;
  };
  if (auto *address = dyn_cast<GEPOperator>(&instruction)) return speller.address(*address, field);
  if (isa<CallInst, CallBrInst>(instruction))
    return writeCall(cast<CallBase>(instruction), speller);
  if (instruction.isBinaryOp())
    return finish(inferred(Op::FirstOpcode + instruction.getOpcode(), &instruction));
  if (instruction.isCast()) return finish(spelled(Op::FirstOpcode + instruction.getOpcode()));
  if (auto *compare = dyn_cast<CmpInst>(&instruction))
    return finish(inferred(Op::FirstPredicate + compare->getPredicate(), compare->getOperand(0)));
  if (auto *load = dyn_cast<LoadInst>(&instruction))
    return writeAccess(*load, inferred(Op::Load, load), load->getOrdering(), 0, speller);
  if (auto *store = dyn_cast<StoreInst>(&instruction))
    return writeAccess(*store, inferred(Op::Store, store->getValueOperand()), store->getOrdering(),
                       0, speller);
  if (auto *update = dyn_cast<AtomicRMWInst>(&instruction))
    return writeAccess(*update, Op::AtomicRMW, update->getOrdering(), update->getOperation(),
                       speller);
  if (auto *fence = dyn_cast<FenceInst>(&instruction))
    return writeAccess(*fence, Op::Fence, fence->getOrdering(), 0, speller);
  if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
    if (exchange->isWeak()) speller.write(Op::Weak);
    return writeAccess(*exchange, Op::CmpXchg, exchange->getSuccessOrdering(),
                       unsigned(exchange->getFailureOrdering()), speller);
  }
  if (auto *slot = dyn_cast<AllocaInst>(&instruction)) {
    speller.type(slot->getAllocatedType());
    speller.write(Op::Align, slot->getAlign().value());
    return speller.write(Op::Alloca);
  }
  if (auto *part = dyn_cast<ExtractValueInst>(&instruction))
    return writePath(Op::ExtractValue, part->getIndices(), speller);
  if (auto *part = dyn_cast<InsertValueInst>(&instruction))
    return writePath(Op::InsertValue, part->getIndices(), speller);
  switch (instruction.getOpcode()) {
    case Instruction::Select: return finish(inferred(Op::Select, &instruction));
    case Instruction::PHI:
      return finish(
          inferred(isPlainPhi(cast<PHINode>(instruction), speller.scope()) ? Op::Phi : Op::PhiList,
                   &instruction));
    case Instruction::Br:
      return finish(cast<BranchInst>(instruction).isConditional() ? Op::CondBr : Op::Br);
    case Instruction::Switch:
      return finish(casesFollowBlocks(cast<SwitchInst>(instruction), speller.scope())
                        ? Op::Switch
                        : Op::SwitchList);
    case Instruction::VAArg: return finish(spelled(Op::VAArg));
    case Instruction::Ret: return finish(Op::Ret);
    case Instruction::IndirectBr: return finish(Op::IndirectBr);
    case Instruction::Unreachable: return finish(Op::Unreachable);
    case Instruction::FNeg: return finish(Op::FNeg);
    case Instruction::Freeze: return finish(Op::Freeze);
    case Instruction::ExtractElement: return finish(Op::ExtractElement);
    case Instruction::InsertElement: return finish(Op::InsertElement);
    case Instruction::ShuffleVector: return finish(Op::ShuffleVector);
    default: throw Unsupported(std::string("the instruction ") + instruction.getOpcodeName());
  }
}

}  // namespace codegen_ll
