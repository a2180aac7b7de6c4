#include "frontend/input_limits.h"

namespace codegen_ll {
using namespace clang;
namespace {

constexpr unsigned MostTokens = 10'000'000, MostInExpression = 20'000, MostBranches = 20'000;
constexpr unsigned MostWorkAtOnce = 3'000'000, MostWork = 200'000'000;

class Limits : public PPCallbacks {
 public:
  explicit Limits(Preprocessor &preprocessor) : preprocessor_(preprocessor) {}

  // Returns whether the token goes to the parser, and not to a directive or a macro's argument.
  bool see(Token &token) {
    bool parsed = tokens_ != preprocessor_.getTokenCount();
    tokens_ += parsed;
    place_ = token.getLocation();
    if (parsed)
      workAtOnce_ = 0, countNesting(token.getKind());
    else
      countWork();
    // After an error, each of the preprocessor's loops ends at one of these two tokens.
    if (stopped_) token.setKind(parsed || work_ % 2 ? tok::eof : tok::eod);
    return parsed;
  }

  // Expansions are counted too, since a macro that expands to nothing yields no token.
  void MacroExpands(const Token &name, const MacroDefinition &, SourceRange,
                    const MacroArgs *) override {
    place_ = name.getLocation();
    if (!stopped_) countWork();
    if (stopped_) name.getIdentifierInfo()->setHasMacroDefinition(false);
  }

 private:
  void check(unsigned count, unsigned limit, const char *what) {
    if (count <= limit || std::exchange(stopped_, true)) return;
    DiagnosticsEngine &diagnostics = preprocessor_.getDiagnostics();
    diagnostics.Report(preprocessor_.getSourceManager().getExpansionLoc(place_),
                       diagnostics.getCustomDiagID(DiagnosticsEngine::Fatal, "more than %0 %1"))
        << limit << what;
  }

  void countWork() {
    check(++workAtOnce_, MostWorkAtOnce, "tokens to expand one macro");
    check(++work_, MostWork, "tokens to expand the macros of one file");
  }

  void countNesting(tok::TokenKind kind) {
    check(tokens_, MostTokens, "tokens after preprocessing");
    if (tok::isStringLiteral(kind)) return;  // adjacent strings join into one literal
    Level &level = levels_.back();
    level.holdsStatements |= kind == tok::kw_return || kind == tok::semi;
    bool closes = kind == tok::r_paren || kind == tok::r_square || kind == tok::r_brace;
    if (closes || kind == tok::semi ||
        (kind == tok::comma && level.isBrace && !level.holdsStatements))
      depth_ -= std::exchange(level.run, 0);
    else
      level.run++, check(++depth_, MostInExpression, "tokens in one expression");
    if (closes && levels_.size() > 1) levels_.pop_back();
    if (kind == tok::r_brace) depth_ -= std::exchange(levels_.back().run, 0);
    if (kind == tok::l_paren || kind == tok::l_square || kind == tok::l_brace)
      levels_.push_back({kind == tok::l_brace});
    discountCaseLabel(kind);
    if (levels_.size() == 1) branches_ = 0;
    if (kind == tok::kw_else || kind == tok::kw_case)
      check(++branches_, MostBranches, "`else` and `case` in one function");
  }

  // Clang parses `case 1: case 2: ...` without recursion, so a finished label does not count
  // towards the limit on an expression's tokens.
  void discountCaseLabel(tok::TokenKind kind) {
    Level &level = levels_.back();
    if (kind == tok::kw_case) level.runBeforeCase = level.run - 1, level.colonsToEndCase = 1;
    if (!level.colonsToEndCase) return;
    level.colonsToEndCase += kind == tok::question;
    if (kind == tok::colon && !--level.colonsToEndCase && level.run > level.runBeforeCase)
      depth_ -= std::exchange(level.run, level.runBeforeCase) - level.runBeforeCase;
  }

  // One for each bracket that is open.
  struct Level {
    bool isBrace = false, holdsStatements = false;
    unsigned run = 0;  // tokens since the last `;`, or the last `,` of a list
    unsigned runBeforeCase = 0, colonsToEndCase = 0;
  };
  Preprocessor &preprocessor_;
  SourceLocation place_;
  std::vector<Level> levels_{1};
  unsigned tokens_ = 0, depth_ = 0, branches_ = 0, work_ = 0, workAtOnce_ = 0;
  bool stopped_ = false;
};

}  // namespace

void limitInput(Preprocessor &preprocessor, std::function<void(Token &)> watch) {
  auto limits = std::make_unique<Limits>(preprocessor);
  preprocessor.setPreprocessToken(true);
  preprocessor.setTokenWatcher([&limits = *limits, watch](const Token &token) {
    if (limits.see(const_cast<Token &>(token))) watch(const_cast<Token &>(token));
  });
  preprocessor.addPPCallbacks(std::move(limits));
}

}  // namespace codegen_ll
