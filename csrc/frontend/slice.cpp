#include "frontend/slice.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/StringSet.h>

#include <map>
#include <set>

namespace codegen_ll {
using namespace llvm;
namespace {

using Part = Outline::Part;

class SliceWriter {
 public:
  SliceWriter(const Outline &outline, Outline::Definition function, Detail detail)
      : outline_(outline), parts_(outline.parts), function_(function) {
    if (detail >= Detail::Pragmas) pragmas_ = outline.pragmas;
    std::vector<int> pending{function.body};
    while (!pending.empty()) {
      int part = pending.back();
      pending.pop_back();
      if (!kept_.insert(part).second) continue;
      for (Outline::Need need : parts_[part].needs)
        if (need.from <= detail) pending.push_back(need.part);
    }
  }

  std::string write() {
    declareTags();
    std::map<int, std::vector<int>> declarators;  // by declaration
    for (int part : kept_) {
      if (parts_[part].kind == Part::Name) continue;
      std::vector<int> &own = declarators[parts_[part].declaration];
      if (parts_[part].kind == Part::Declarator) own.push_back(part);
    }
    for (const auto &[declaration, own] : declarators) {
      writePragmasBefore(declaration);
      writeDeclaration(outline_.declarations[declaration], own);
    }
    writePragmasBefore(outline_.declarations.size());  // A `push` needs its `pop`.
    return text_;
  }

 private:
  // Declares tags up front, as one first mentioned in a parameter list or a block is local to it.
  void declareTags() {
    std::map<int, std::pair<StringRef, bool>> mentions;
    for (int index : kept_)
      for (const Outline::Mention &mention : parts_[index].mentions)
        mentions[mention.token] = {mention.tag, parts_[index].kind == Part::Value ||
                                                    outline_.tokens[mention.token].inParentheses};
    StringSet<> seen;
    for (const auto &[token, mention] : mentions)
      if (auto [tag, isLocal] = mention; seen.insert(tag).second && isLocal)
        (text_ += tag) += ";\n";
  }

  void writePragmasBefore(size_t declaration) {
    for (; !pragmas_.empty() && pragmas_[0].nextDeclaration <= declaration;
         pragmas_ = pragmas_.drop_front())
      text_ += pragmas_[0].text;
  }

  void writeDeclaration(const Outline::Declaration &declaration, ArrayRef<int> declarators) {
    bool isPacked = declaration.packing && kept_.contains(declaration.members);
    bool isTarget = !declarators.empty() && declarators[0] + 1 == function_.body;
    if (isTarget && !text_.empty()) text_ += '\n';
    if (isPacked) text_ += "#pragma pack(push, " + std::to_string(declaration.packing) + ")\n";
    previous_ = StartOfLine;
    writeSpecifiers(declaration, declarators, isTarget);
    bool endsWithBody = false;
    for (int index : declarators) {
      const Part &declarator = parts_[index];
      if (index != declarators.front()) text_ += ',';
      bool hasValue = declarator.value == index + 1 && kept_.contains(declarator.value);
      for (int token = declarator.tokens.begin; token < declarator.tokens.end; token++)
        if (hasValue || !declarator.replaced.contains(token))
          writeToken(token);
        else if (token == declarator.replaced.begin)
          text_ += declarator.replacement, previous_ = declarator.replaced.end - 1;
      if (hasValue)
        for (int token : seq(parts_[index + 1].tokens.begin, parts_[index + 1].tokens.end))
          writeToken(token);
      endsWithBody = hasValue && !declarator.isVariable;
    }
    text_ += endsWithBody ? "\n" : ";\n";
    if (isPacked) text_ += "#pragma pack(pop)\n";
  }

  void writeSpecifiers(const Outline::Declaration &declaration, ArrayRef<int> declarators,
                       bool isTarget) {
    Outline::Range all = parts_[declaration.specifiers].tokens, members;
    if (declaration.members >= 0) members = parts_[declaration.members].tokens;
    auto isDefined = [&](int declarator) { return parts_[declarator].value >= 0; };
    auto keepsValue = [&](int declarator) { return kept_.contains(parts_[declarator].value); };
    // What loses its initialiser or body is declared as if another file defined it.
    bool isExternal = any_of(declarators, isDefined) && none_of(declarators, keepsValue);
    int token = all.begin;
    while (token < all.end && outline_.spelling(token) == "__extension__") token++;
    if (isExternal && parts_[declarators[0]].isVariable) writeWord("extern");
    if (isTarget && function_.isDiscardable) writeWord("__attribute__((used))");
    for (; token < all.end; token++) {
      StringRef word = outline_.spelling(token);
      if (!members.contains(token)) {
        if (!(isExternal && isLinkageWord(word)) && !(declarators.empty() && isAboutNames(word)))
          writeToken(token);
      } else if (kept_.contains(declaration.members)) {
        writeToken(token);
      } else if (token == members.begin && !declaration.inventedTag.empty()) {
        writeWord(declaration.inventedTag);
      }
    }
  }

  static bool isLinkageWord(StringRef word) {
    return is_contained({"static", "extern", "inline", "__inline", "__inline__"}, word);
  }
  // These mean nothing in a declaration of which only the struct or enum is left.
  static bool isAboutNames(StringRef word) {
    return isLinkageWord(word) ||
           is_contained({"typedef", "const", "volatile", "_Thread_local", "__thread"}, word);
  }

  void writeWord(StringRef word) {
    if (previous_ != StartOfLine) text_ += ' ';
    text_ += word;
    previous_ = OtherText;
  }
  void writeToken(int token) {
    if (previous_ == token - 1)
      (text_ += outline_.gapBefore(token)) += outline_.spelling(token);
    else
      writeWord(outline_.spelling(token));
    previous_ = token;
  }

  static constexpr int StartOfLine = -2, OtherText = -3;
  const Outline &outline_;
  const std::vector<Part> &parts_;
  Outline::Definition function_;
  ArrayRef<Outline::Pragmas> pragmas_;  // those that are still to be written
  std::set<int> kept_;
  std::string text_;
  int previous_ = StartOfLine;  // the token that was written last
};

}  // namespace

std::string slice(const Outline &outline, const std::string &function, Detail detail) {
  auto found = outline.functions.find(function);
  if (found == outline.functions.end()) return "";
  return SliceWriter(outline, found->second, detail).write();
}

}  // namespace codegen_ll
