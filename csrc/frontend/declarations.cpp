#include "frontend/declarations.h"

#include <clang/AST/Attr.h>
#include <clang/AST/ExprCXX.h>
#include <clang/AST/RecordLayout.h>
#include <clang/Basic/Builtins.h>
#include <clang/Basic/TargetInfo.h>
#include <clang/CodeGen/CGFunctionInfo.h>
#include <clang/CodeGen/CodeGenABITypes.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "frontend/token_classes.h"
#include "frontend/token_text.h"

namespace codegen_ll {
using namespace clang;

void LocalNames::mark(FunctionDecl &function) {
  auto rename = [&](NamedDecl *decl) {
    if (!decl->getIdentifier() || decl->getName().contains('#')) return;
    std::string name = (decl->getName() + "#" + llvm::Twine(marked_.size()) + "#").str();
    marked_.emplace_back(decl, decl->getDeclName());
    decl->setDeclName(&function.getASTContext().Idents.get(name));
  };
  for (ParmVarDecl *parameter : function.parameters()) rename(parameter);
  for (Decl *decl : function.decls()) {
    auto *variable = dyn_cast<VarDecl>(decl);
    if (isa<LabelDecl>(decl) || (variable && !variable->hasExternalStorage()))
      rename(cast<NamedDecl>(decl));
  }
}

void LocalNames::collect(llvm::Value &value, const llvm::Function *body) {
  auto [name, rest] = value.getName().split('#');
  auto [digits, suffix] = rest.split('#');
  size_t serial;
  if (digits.getAsInteger(10, serial) || serial >= marked_.size()) return;
  values_[{marked_[serial].first, body}].push_back({&value, suffix.str()});
  value.setName((name + suffix).str());
}

void LocalNames::collectAndUnmark(llvm::Module &module) {
  for (llvm::GlobalVariable &global : module.globals())
    if (global.hasLocalLinkage()) collect(global, nullptr);
  for (llvm::Function &function : module) {
    if (function.isDeclaration()) continue;
    for (llvm::Argument &argument : function.args()) collect(argument, &function);
    for (llvm::BasicBlock &block : function) collect(block, &function);
    for (llvm::Instruction &instruction : llvm::instructions(function))
      collect(instruction, &function);
  }
  for (auto [decl, name] : marked_) decl->setDeclName(name);
}

llvm::ArrayRef<LocalNames::Named> LocalNames::find(const NamedDecl *decl,
                                                   const llvm::Function *body) const {
  auto found = values_.find({decl, body});
  if (found == values_.end()) return {};
  return found->second;
}

llvm::GlobalVariable *LocalNames::globalOf(const NamedDecl *decl) const {
  llvm::ArrayRef<Named> globals = find(decl, nullptr);
  return globals.empty() ? nullptr : cast<llvm::GlobalVariable>(globals.back().value);
}

Declarations::Declarations(ASTContext &ast, CodeGenerator &generator, TypePool &pool,
                           const LocalNames &names)
    : ast(ast), names(names), generator_(generator), module_(*generator.GetModule()), pool_(pool) {
  // The text of an annotation lies in a section that is never emitted.
  for (llvm::GlobalVariable &global : module_.globals())
    if (global.hasPrivateLinkage() && global.isConstant() && !global.hasSection() &&
        !global.getName().starts_with("__const.") && !global.getName().starts_with("constinit"))
      strings_.try_emplace(global.getInitializer(), &global);
}

// A function may be declared with a parameter or a result of an incomplete type. It cannot be
// called, and Clang crashes if it is asked for the ABI.
static bool lacksAbi(QualType type) {
  auto *function = type->getAs<FunctionType>();
  auto *prototype = type->getAs<FunctionProtoType>();
  auto isIncomplete = [](QualType part) { return part->isIncompleteType() && !part->isVoidType(); };
  return (function && isIncomplete(function->getReturnType())) ||
         (prototype && llvm::any_of(prototype->getParamTypes(), isIncomplete));
}

// Clang has no public call for the ABI attributes of a type, so declare a function and look.
Declared Declarations::signature(QualType type) {
  if (lacksAbi(type))
    return {llvm::FunctionType::get(llvm::Type::getVoidTy(module_.getContext()), false)};
  auto *decl = FunctionDecl::Create(ast, ast.getTranslationUnitDecl(), {}, {},
                                    &ast.Idents.get("#signature" + std::to_string(known_.size())),
                                    type, nullptr, SC_Extern);
  auto *function = cast<llvm::Function>(generator_.GetAddrOfGlobal(decl, false));
  return {function->getFunctionType(), nullptr, 0, function->getAttributes(),
          function->getCallingConv()};
}

llvm::Type *Declarations::registersOf(QualType record) const {
  constexpr unsigned TwoRegisters = 128;
  if (ast.getTypeSize(record) > TwoRegisters) return nullptr;
  const CodeGen::ABIArgInfo &result =
      CodeGen::arrangeFreeFunctionCall(generator_.CGM(), ast.getCanonicalType(record), {}, {},
                                       CodeGen::RequiredArgs::All)
          .getReturnInfo();
  return result.isDirect() ? result.getCoerceToType() : nullptr;
}

static uint16_t registerClass(const llvm::Type &type) {
  if (type.isIntegerTy()) return std::min(type.getIntegerBitWidth() / 8, 9u);
  if (type.isPointerTy()) return 10;
  if (type.isFloatTy()) return 11;
  if (type.isDoubleTy()) return 12;
  return type.isVectorTy() ? 13 : 14;
}

// In `shape`, bit 0 says that the registers are wider than the record, and bit 1 that they are
// more aligned. The rest count the first members that Clang steps into to coerce it, up to 7.
Passing Declarations::passing(QualType type) {
  if (auto *function = type->getAs<FunctionType>()) type = function->getReturnType();
  if (!type->isRecordType()) return {};
  const Declared &record = *declared(type);
  llvm::Type *registers = record.inRegisters;
  if (!registers) return {};
  const llvm::DataLayout &layout = module_.getDataLayout();
  unsigned nesting = 0;
  for (llvm::Type *outer = record.type; outer->isStructTy() && outer->getStructNumElements();
       nesting++) {
    llvm::Type *first = outer->getStructElementType(0);
    if (layout.getTypeStoreSize(first) <
        std::min<uint64_t>(layout.getTypeAllocSize(registers), layout.getTypeStoreSize(outer)))
      break;
    outer = first;
  }
  uint16_t shape = (layout.getTypeAllocSize(registers) > layout.getTypeAllocSize(record.type)) |
                   (record.align < layout.getABITypeAlign(registers).value()) << 1 |
                   std::min(nesting, 7u) << 2;
  if (!registers->isStructTy()) return {registerClass(*registers), 0, shape};
  return {registerClass(*registers->subtypes().front()),
          registerClass(*registers->subtypes().back()), shape};
}

const Declared *Declarations::declared(QualType written) {
  const Declared *plain = withoutTypedefs(written);
  QualType inner = innerType(written, ast), lowered = written;
  while (!lowered.isNull() && !loweredAlignment(lowered, ast)) lowered = innerType(lowered, ast);
  if (lowered.isNull()) return plain;
  Declared *exact = pool_.add(*plain);
  exact->loweredAlign = loweredAlignment(written, ast);
  if (!inner.isNull()) exact->inner = declared(inner);
  return exact;
}

const Declared *Declarations::withoutTypedefs(QualType written) {
  QualType type = written.getCanonicalType().getUnqualifiedType();
  if (written.getCanonicalType().isLocalVolatileQualified()) {
    Declared *qualified = pool_.add(*withoutTypedefs(type));
    qualified->isVolatile = true;
    return qualified;
  }
  if (const Declared *known = known_.lookup(type.getTypePtr())) return known;
  Declared *result = pool_.add({});
  known_[type.getTypePtr()] = result;
  if (auto *function = type->getAs<FunctionType>()) {
    *result = signature(type);
    result->inner = declared(function->getReturnType());
  } else if (type->isVoidType() || type->isPlaceholderType()) {
    result->type = llvm::Type::getInt8Ty(module_.getContext());
  } else {
    result->type = CodeGen::convertTypeForMemory(generator_.CGM(), type);
    if (type->isPointerType()) result->inner = declared(type->getPointeeType());
    if (auto *array = ast.getAsArrayType(type)) result->inner = declared(array->getElementType());
    if (!type->isIncompleteType()) result->align = ast.getTypeAlignInChars(type).getQuantity();
    if (type->isIntegerType()) result->isSigned = type->isSignedIntegerOrEnumerationType();
    if (type->isRecordType() && !type->isIncompleteType()) result->inRegisters = registersOf(type);
  }
  return result;
}

uint16_t Declarations::typeClass(QualType type) const {
  using enum TypeClasses::TypeClass;
  uint16_t qualifier = type.isVolatileQualified() ? Volatile : 0;
  if (auto *atomic = type->getAs<AtomicType>()) return Atomic + typeClass(atomic->getValueType());
  auto sizeClass = [&] { return std::min(llvm::Log2_64_Ceil(ast.getTypeSize(type) / 8), 5u); };
  auto base = [&]() -> uint16_t {
    if (type->isVoidType()) return Void;
    if (type->isBooleanType()) return Bool;
    if (type->isPointerType()) return Pointer;
    if (type->isArrayType()) return type->isVariableArrayType() ? VariableArray : Array;
    if (auto *prototype = type->getAs<FunctionProtoType>())
      return prototype->isVariadic() ? Variadic : Function;
    if (type->isFunctionType()) return Unprototyped;
    if (type->isAnyComplexType()) return Complex;
    if (type->isVectorType()) return Vector;
    if (type->isIncompleteType()) return IncompleteRecord;
    if (type->isRealFloatingType()) return Floats + sizeClass() - 1;
    if (type->isIntegerType())
      return Integers + 2 * sizeClass() + type->isUnsignedIntegerOrEnumerationType();
    if (type->isRecordType()) return Records + 2 * sizeClass() + type->isUnionType();
    return Other;
  };
  return qualifier + base();
}

std::array<uint16_t, 3> Declarations::typeFeatures(QualType type) const {
  std::array<uint16_t, 3> levels{};
  for (uint16_t &level : levels) {
    level = typeClass(type);
    type = innerType(type, ast);
    if (type.isNull()) break;
  }
  return levels;
}

// Asking Clang for an address counts as a use, which makes a weak reference strong. So look in the
// module first. A global is missing from it only if nothing but dead code names it.
llvm::Constant *Declarations::addressOf(GlobalDecl global) {
  const Decl &decl = *global.getDecl();
  if (auto *function = dyn_cast<FunctionDecl>(&decl); function && function->isMultiVersion())
    return generator_.GetAddrOfGlobal(global, false);
  StringRef name = decl.hasAttr<WeakRefAttr>() && decl.hasAttr<AliasAttr>()
                       ? decl.getAttr<AliasAttr>()->getAliasee()
                       : generator_.GetMangledName(global);
  llvm::Constant *known = module_.getNamedValue(name);
  if (known || lacksAbi(cast<ValueDecl>(decl).getType())) return known;
  return generator_.GetAddrOfGlobal(global, false);
}

// Clang reads a `const` pointer to a string, a function or a global without a load.
llvm::Constant *Declarations::foldedPointer(const VarDecl &decl) {
  QualType type = decl.getType();
  const VarDecl *definition = nullptr;
  if (!type->isPointerType() || !type.isConstQualified() || type.isVolatileQualified() ||
      isa<ParmVarDecl>(decl) || !decl.getAnyInitializer(definition))
    return nullptr;
  const APValue *value = definition->evaluateValue();
  if (!value || !value->isLValue() || !value->getLValueOffset().isZero()) return nullptr;
  APValue::LValueBase base = value->getLValueBase();
  if (auto *text = dyn_cast_or_null<clang::StringLiteral>(base.dyn_cast<const Expr *>()))
    return string(*text).address;
  const ValueDecl *target = base.dyn_cast<const ValueDecl *>();
  if (auto *callee = dyn_cast_or_null<FunctionDecl>(target)) return function(*callee).address;
  auto *object = dyn_cast_or_null<VarDecl>(target);
  return object && object->isFileVarDecl() ? addressOf(object) : nullptr;
}

Symbol Declarations::variable(const VarDecl &decl) {
  Symbol symbol{Symbol::Global, decl.getNameAsString(), declared(decl.getType())};
  symbol.folded = foldedPointer(decl);
  if (decl.hasLocalStorage()) {
    symbol.kind = isa<ParmVarDecl>(decl) ? Symbol::Parameter : Symbol::Local;
    Declared *slot = pool_.add(*symbol.declared);
    slot->align = ast.getDeclAlign(&decl).getQuantity();
    symbol.declared = slot;
    for (const auto &named : names.valuesOf(&decl))
      if (auto *argument = dyn_cast<llvm::Argument>(named.value))
        symbol.arguments.push_back(argument->getArgNo());
  } else if (decl.isStaticLocal()) {
    symbol.address = names.globalOf(&decl);
  } else if (decl.getStorageClass() != SC_Register) {
    symbol.address = addressOf(&decl);
  }
  return symbol;
}

Symbol Declarations::function(const FunctionDecl &decl) {
  Symbol symbol{Symbol::Global, decl.getNameAsString()};
  unsigned builtin = decl.getBuiltinID();
  symbol.declared = declared(decl.getType());
  if (!builtin || ast.BuiltinInfo.isPredefinedLibFunction(builtin)) {
    // A call goes to a fortified header's own `strcpy`, which has another name in the module.
    if (const FunctionDecl *defined = decl.getDefinition();
        defined && defined->isInlineBuiltinDeclaration())
      symbol.address = module_.getFunction((generator_.GetMangledName(defined) + ".inline").str());
    if (!symbol.address) symbol.address = addressOf(&decl);
  } else if (StringRef name = symbol.name;
             ast.BuiltinInfo.isLibFunction(builtin) && name.consume_front("__builtin_")) {
    auto *type = cast<llvm::FunctionType>(symbol.declared->type);
    symbol.address = cast<llvm::Constant>(module_.getOrInsertFunction(name, type).getCallee());
  }
  return symbol;
}

Symbol Declarations::field(llvm::ArrayRef<const FieldDecl *> innermostFirst) {
  const FieldDecl &own = *innermostFirst.front();
  Symbol symbol{Symbol::Field, own.getNameAsString(), declared(own.getType())};
  symbol.record = declared(ast.getRecordType(own.getParent()));
  for (const FieldDecl *hop : innermostFirst) {
    const RecordDecl *parent = hop->getParent();
    auto *record = cast<llvm::StructType>(declared(ast.getRecordType(parent))->type);
    bool placed = !parent->isUnion() && record->getNumElements() > 0;
    unsigned index = placed ? CodeGen::getLLVMFieldNumber(generator_.CGM(), parent, hop) : 0;
    const Declared *type = declared(hop->getType());
    if (hop->isBitField() && record->getNumElements() > 0) {
      const llvm::DataLayout &layout = module_.getDataLayout();
      unsigned storage = layout.getTypeSizeInBits(record->getElementType(index));
      uint64_t start = layout.getStructLayout(record)->getElementOffsetInBits(index);
      symbol.bits = {unsigned(ast.getFieldOffset(hop) - start), hop->getBitWidthValue(ast),
                     storage};
      type = pool_.plain(llvm::IntegerType::get(module_.getContext(), std::max(storage, 1u)));
      symbol.declared = type;
    }
    if (placed)
      symbol.offset += module_.getDataLayout().getStructLayout(record)->getElementOffset(index);
    if (!parent->isUnion() || hop == &own)
      symbol.hops.push_back({placed ? record : nullptr, index, type});
  }
  return symbol;
}

uint16_t Declarations::fieldFeatures(const Symbol &field, const FieldDecl &decl) const {
  const BitField &bits = field.bits;
  uint16_t features = decl.getParent()->isUnion() | std::min<size_t>(field.hops.size() - 1, 3) << 1;
  if (bits.width)
    features |= 8 | (bits.offset == 0) << 4 | (bits.offset + bits.width == bits.storage) << 5 |
                (field.hops[0].index == 0) << 6 | (llvm::Log2_32_Ceil(bits.storage / 8) & 3) << 7;
  uint64_t recordAlign = ast.getASTRecordLayout(decl.getParent()).getAlignment().getQuantity();
  uint64_t align = llvm::MinAlign(recordAlign, (ast.getFieldOffset(&decl) - bits.offset) / 8);
  uint64_t natural = bits.width ? llvm::PowerOf2Ceil(bits.storage / 8) : field.declared->align;
  if (align < natural) features |= (std::min(llvm::Log2_64(align), 2u) + 1) << 9;
  return features | (field.offset == 0) << 11;
}

Symbol Declarations::string(const clang::StringLiteral &literal) {
  const Declared *type = declared(literal.getType());
  llvm::Type *element = type->type->getArrayElementType();
  uint64_t length = type->type->getArrayNumElements();
  std::string bytes = literal.getBytes().str();
  bytes.resize(length * literal.getCharByteWidth());
  llvm::Constant *text = llvm::ConstantDataArray::getRaw(bytes, length, element);
  llvm::GlobalVariable *&global = strings_[text];
  if (!global) {
    global = new llvm::GlobalVariable(module_, text->getType(), true,
                                      llvm::GlobalValue::PrivateLinkage, text, ".str");
    global->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
    global->setAlignment(llvm::Align(literal.getCharByteWidth()));
  }
  return {Symbol::Data, "", type, global};
}

// Keeps only a constraint's letters. The model must decide whether the operand is an output, or is
// passed by address.
Symbol Declarations::constraint(const GCCAsmStmt &statement, StringRef written) const {
  std::string terminated = written.str(), text;
  for (const char *letter = terminated.c_str(); *letter; letter++) {
    if (StringRef rest = letter; rest.consume_front("[") && rest.contains(']')) {
      text += std::to_string(statement.getNamedOperand(rest.split(']').first));
      letter += rest.find(']') + 1;
    } else if (!StringRef("=+*?!").contains(*letter)) {
      text += *letter == 'g'   ? "imr"
              : *letter == ',' ? "|"
                               : ast.getTargetInfo().convertConstraint(letter);
    }
  }
  return {Symbol::Text, text};
}

static bool takesLabelAddress(const Stmt *node) {
  return node && (isa<AddrLabelExpr>(node) || llvm::any_of(node->children(), takesLabelAddress));
}

// Clang has no public call that emits a constant, so define a global variable and take its value.
llvm::GlobalVariable *Declarations::emitInitializer(const VarDecl &decl) {
  if (decl.getType()->isVariablyModifiedType() || takesLabelAddress(decl.getInit())) return nullptr;
  auto *twin = VarDecl::Create(ast, ast.getTranslationUnitDecl(), {}, {},
                               &ast.Idents.get("#data" + std::to_string(initializers_++)),
                               decl.getType(), nullptr, SC_None);
  twin->setInit(const_cast<Expr *>(decl.getInit()));
  twin->addAttr(NoDebugAttr::CreateImplicit(ast));
  generator_.HandleTopLevelDecl(DeclGroupRef(twin));
  auto *defined = cast<llvm::GlobalVariable>(generator_.GetAddrOfGlobal(twin, false));
  llvm::Constant *contents = defined->getInitializer();
  defined->setInitializer(nullptr);
  defined->setLinkage(llvm::GlobalValue::ExternalLinkage);
  auto *data = new llvm::GlobalVariable(module_, contents->getType(), true,
                                        llvm::GlobalValue::PrivateLinkage, contents,
                                        "__const." + decl.getName());
  data->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
  data->setAlignment(llvm::Align(ast.getDeclAlign(&decl).getQuantity()));
  return data;
}

Symbol Declarations::initialData(const VarDecl &decl) {
  Symbol symbol{Symbol::Data, "", declared(decl.getType())};
  symbol.address = names.globalOf(&decl);
  // Clang emits no constant where it chose `memset` and stores, but the model may choose to copy
  // one.
  if (!symbol.address) symbol.address = emitInitializer(decl);
  return symbol;
}

// A syntactic test, because Clang's evaluator folds more than its code generator does, such as a
// read from a constant table.
bool Declarations::looksConstant(const Expr *expr) const {
  if (isa<IntegerLiteral, FloatingLiteral, CharacterLiteral, UnaryExprOrTypeTraitExpr, OffsetOfExpr,
          TypeTraitExpr, ConstantExpr, SourceLocExpr, CXXBoolLiteralExpr, CXXNullPtrLiteralExpr>(
          expr))
    return true;
  if (auto *use = dyn_cast<DeclRefExpr>(expr)) return isa<EnumConstantDecl>(use->getDecl());
  if (auto *call = dyn_cast<CallExpr>(expr)) return call->getBuiltinCallee() != 0;
  if (const Expr *chosen = expr->IgnoreParens(); chosen != expr) return looksConstant(chosen);
  if (auto *conversion = dyn_cast<CastExpr>(expr)) {
    auto *use = dyn_cast<DeclRefExpr>(conversion->getSubExpr()->IgnoreParens());
    return (use && conversion->getCastKind() == CK_LValueToRValue &&
            use->getType().isConstQualified()) ||
           looksConstant(conversion->getSubExpr());
  }
  if (auto *unary = dyn_cast<UnaryOperator>(expr)) return looksConstant(unary->getSubExpr());
  if (auto *binary = dyn_cast<BinaryOperator>(expr))
    return binary->isLogicalOp()
               ? looksConstant(binary->getLHS())
               : looksConstant(binary->getRHS()) && looksConstant(binary->getLHS());
  if (auto *choice = dyn_cast<ConditionalOperator>(expr)) return looksConstant(choice->getCond());
  return false;
}

std::optional<Symbol> Declarations::constant(const Expr &expr) {
  QualType type = expr.getType();
  Expr::EvalResult result;
  if (!type->isScalarType() || !looksConstant(&expr) || !expr.EvaluateAsRValue(result, ast) ||
      result.HasSideEffects)
    return std::nullopt;
  llvm::LLVMContext &context = module_.getContext();
  const APValue &value = result.Val;
  Symbol symbol{Symbol::Number, "", declared(type)};
  Literal &literal = symbol.literal;
  literal.ownType = symbol.declared->type;
  if (value.isInt()) {
    literal.number = llvm::ConstantInt::get(context, value.getInt());
    literal.isSigned = value.getInt().isSigned();
  } else if (value.isFloat()) {
    literal.number = llvm::ConstantFP::get(context, value.getFloat());
  } else if (value.isLValue() && !value.getLValueBase()) {
    literal.number = llvm::ConstantInt::get(llvm::Type::getInt64Ty(context),
                                            value.getLValueOffset().getQuantity());
  } else {
    return std::nullopt;
  }
  return symbol;
}

}  // namespace codegen_ll
