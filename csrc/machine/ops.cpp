#include "machine/ops.h"

namespace codegen_ll {
using namespace llvm;

AttributeList abiOnly(LLVMContext &context, AttributeList attributes, unsigned arguments) {
  auto filter = [&](AttributeSet all) {
    if (!all.hasAttributes()) return all;
    AttrBuilder kept(context);
    for (Attribute::AttrKind kind : AbiAttributes)
      if (all.hasAttribute(kind)) kept.addAttribute(all.getAttribute(kind));
    if (all.hasAttribute(Attribute::ByVal)) kept.addAlignmentAttr(all.getAlignment());
    return AttributeSet::get(context, kept);
  };
  SmallVector<AttributeSet> parameters;
  for (unsigned index = 0; index < arguments; index++)
    parameters.push_back(filter(attributes.getParamAttrs(index)));
  return AttributeList::get(context, {}, filter(attributes.getRetAttrs()), parameters);
}

const std::vector<std::string> &opNames() {
  static const std::vector<std::string> all = [] {
    std::vector<std::string> names;
    for (unsigned byte = 0; byte < 256; byte++) names.push_back("#" + std::to_string(byte));
#define OP(name, text, handler) names.push_back(text);
#include "machine/op_list.h"
    for (unsigned opcode = 0; opcode < Instruction::CastOpsEnd; opcode++) {
      bool used = Instruction::isBinaryOp(opcode) || Instruction::isCast(opcode);
      names.push_back(used ? Instruction::getOpcodeName(opcode) : "");
    }
    for (unsigned code = 0; code <= CmpInst::LAST_ICMP_PREDICATE; code++) {
      auto predicate = CmpInst::Predicate(code);
      std::string name = CmpInst::getPredicateName(predicate).str();
      names.push_back(CmpInst::isFPPredicate(predicate)    ? "fcmp." + name
                      : CmpInst::isIntPredicate(predicate) ? "icmp." + name
                                                           : "");
    }
    for (const char *kind : LabelKinds) names.push_back(std::string("%") + kind);
    return names;
  }();
  return all;
}

}  // namespace codegen_ll
