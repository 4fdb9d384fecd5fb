/-!
Decides whether the text that `Export.lean` wrote proves the statement, and prints that as JSON.

The text is not trusted. Each term is built anew and each declaration goes through the kernel, on
top of the statement's own definitions. So does all that either of them uses of a package. None of
the proof's code or notation is loaded.
-/

structure Flaw where
  reason : String
  detail : String

abbrev Audit := ExceptT Flaw IO

def reject (reason detail : String) : Audit α := throwThe Flaw { reason, detail }

def malformed (json : Json) : Audit α := reject "no-answer" s!"cannot read {json.compress}"

def number (json : Json) : Audit Nat := json.getNat?.toOption.getDM (malformed json)

def each (read : Json → Audit α) : Json → Audit (List α)
  | .arr items => items.toList.mapM read
  | other => malformed other

partial def name : Json → Audit Name
  | .null => return .anonymous
  | .arr #[parent, .str part] => return .str (← name parent) part
  | .arr #[parent, part] => return .num (← name parent) (← number part)
  | other => malformed other

partial def level : Json → Audit Level
  | .null => return .zero
  | .arr #[.str "succ", u] => return .succ (← level u)
  | .arr #[.str "max", u, v] => return .max (← level u) (← level v)
  | .arr #[.str "imax", u, v] => return .imax (← level u) (← level v)
  | .arr #[.str "param", u] => return .param (← name u)
  | other => malformed other

/-- A line, given the terms before it. -/
def entry (terms : Array Expr) (line : Json) : Audit (Expr ⊕ Declaration) := do
  let term (json : Json) : Audit Expr := do terms[← number json]?.getDM (malformed json)
  let constant (n us type : Json) : Audit ConstantVal :=
    return { name := ← name n, levelParams := ← each name us, type := ← term type }
  let constructor : Json → Audit Constructor
    | .arr #[n, type] => return { name := ← name n, type := ← term type }
    | other => malformed other
  let inductiveType : Json → Audit InductiveType
    | .arr #[n, type, all] => return ⟨← name n, ← term type, ← each constructor all⟩
    | other => malformed other
  let .arr parts := line | malformed line
  let .str kind :: parts := parts.toList | malformed line
  match kind, parts with
  | "bvar", [index] => return .inl (.bvar (← number index))
  | "sort", [u] => return .inl (.sort (← level u))
  | "const", [n, us] => return .inl (.const (← name n) (← each level us))
  | "app", [f, a] => return .inl (.app (← term f) (← term a))
  | "fun", [n, t, b] => return .inl (.lam (← name n) (← term t) (← term b) .default)
  | "forall", [n, t, b] => return .inl (.forallE (← name n) (← term t) (← term b) .default)
  | "let", [n, t, v, b] => return .inl (.letE (← name n) (← term t) (← term v) (← term b) false)
  | "nat", [n] => return .inl (mkRawNatLit (← number n))
  | "string", [.str s] => return .inl (mkStrLit s)
  | "field", [n, index, s] => return .inl (.proj (← name n) (← number index) (← term s))
  | "axiom", [n, us, t] => return .inr (.axiomDecl ⟨← constant n us t, false⟩)
  | "theorem", [n, us, t, v] => return .inr (.thmDecl ⟨← constant n us t, ← term v, []⟩)
  | "opaque", [n, us, t, v] => return .inr (.opaqueDecl ⟨← constant n us t, ← term v, false, []⟩)
  | "def", [n, us, t, v, height] =>
    let hints := height.getNat?.toOption.elim .abbrev (.regular ·.toUInt32)
    return .inr (.defnDecl ⟨← constant n us t, ← term v, hints, .safe, []⟩)
  | "inductive", [us, parameters, types] =>
    return .inr (.inductDecl (← each name us) (← number parameters) (← each inductiveType types) false)
  | _, _ => malformed line

def add (env : Kernel.Environment) (declaration : Declaration) :=
  env.addDecl (maxHeartbeats.set {} 0) declaration

/-- Whether a declaration is the one that the statement has under its name. -/
def repeats (env : Kernel.Environment) (declaration : Declaration) : Bool :=
  let same (own : Expr) (fixed : Option Expr) :=
    fixed.any fun fixed => Kernel.isDefEq (.ofKernelEnv env) {} own fixed matches .ok true
  let typeOf (constant : Name) := (env.find? constant).map (·.type)
  match declaration with
  | .defnDecl it => same it.type (typeOf it.name) && same it.value (env.find? it.name >>= (·.value?))
  | .inductDecl _ _ types _ => types.all fun type =>
    same type.type (typeOf type.name) && type.ctors.all fun it => same it.type (typeOf it.name)
  | .thmDecl it | .opaqueDecl it | .axiomDecl it => same it.type (typeOf it.name)
  | _ => true

/-- All that `roots` use, as far as `find` knows it. Each comes with one constant that uses it. -/
def closure (find : Name → Option ConstantInfo) (roots : Array Name) :
    Std.HashMap Name (Option ConstantInfo × Name) := Id.run do
  let mut pending := roots.map fun root => (root, root)
  let mut found := {}
  while let some (constant, user) := pending.back? do
    pending := pending.pop
    if found.contains constant then continue
    found := found.insert constant (find constant, user)
    let some info := find constant | continue
    let group := match info with | .inductInfo it => it.all | _ => []
    for used in group ++ info.getUsedConstantsAsSet.toList do
      unless found.contains used do pending := pending.push (used, constant)
  return found

def known (all : Std.HashMap Name (Option ConstantInfo × Name)) : Std.HashMap Name ConstantInfo :=
  all.fold (fun known name (info, _) => info.elim known (known.insert name)) {}

/--
Each with a constant that uses it. Not `collectAxioms`, which believes a list that is stored in each
compiled module.
-/
def axiomsOf (env : Kernel.Environment) (roots : Array Name) : Audit (Array (Name × Name)) := do
  let mut found := #[]
  for (constant, info, user) in closure env.find? roots do
    let some info := info | reject "kernel" s!"{constant} is not declared"
    if info matches .axiomInfo _ then found := found.push (constant, user)
  return found.qsort (·.1.lt ·.1)

structure Text where
  goal : Name
  imports : Array Name
  declarations : Array Declaration := #[]
  /-- The constants that it names. -/
  mentioned : Array Name := #[]
  /-- The module that it says a constant is from. Only messages use this. -/
  modules : NameMap Name := {}

def readText (path : System.FilePath) : Audit Text := do
  let parse (line : String) : Audit Json := (Json.parse line).toOption.getDM (malformed (.str line))
  let lines ← IO.FS.lines path
  let .arr #[goal, imports] ← parse (lines.getD 0 "") | malformed .null
  let mut text : Text := { goal := ← name goal, imports := (← each name imports).toArray }
  let mut terms := #[]
  for line in lines[1:] do
    let line ← parse line
    if let .arr #[.str "from", constant, module] := line then
      let (constant, module) := (← name constant, ← name module)
      text := { text with modules := text.modules.insert constant module }
      continue
    match ← entry terms line with
    | .inr declaration => text := { text with declarations := text.declarations.push declaration }
    | .inl term =>
      if let .const constant _ := term then
        text := { text with mentioned := text.mentioned.push constant }
      terms := terms.push term
  return text

def audit (claim : Name) (proof : System.FilePath) (parts : Array System.FilePath) : Audit Json := do
  let text ← readText proof
  let fixed ← readParts parts
  let modules ← gather "MODULES" (importsOf fixed)
  let packages ← gather "PACKAGES" (text.imports ++ modules.others)
  if let some odd := packages.others.find? (!isPlain ·) then
    reject "no-answer" s!"{odd} is not the name of an installed module"
  let some claim := fixed.constants.find? (privateToUserName ·.name == claim)
    | reject "statement" "Lean stops before the end of the context."

  -- Only what the statement's file uses. The rest of its modules is the proof's to change.
  let trusted := modules.and fixed
  let given (constant : Name) := trusted[constant]? <|> packages.constants[constant]?
  let context := known <| closure (given · |>.map (·.1)) (fixed.constants.map (·.name))
  if context.contains text.goal then
    let goal := privateToUserName text.goal
    reject "statement" s!"The context declares {goal} itself. Leave that to the proof."
  let own := Std.HashSet.ofArray (text.declarations.flatMap (·.getNames.toArray))
  let borrowed := known <| closure (packages.constants[·]?.map (·.1)) <|
    text.mentioned.filter (!own.contains ·)

  let libraries ← importModules ((#[`Init] ++ packages.others).map ({ module := · })) {}
  let mut env ← match ← (libraries.replay (borrowed.insertMany context)).toBaseIO with
    | .ok env => pure env.toKernelEnv
    | .error error => reject "kernel" (toString error)
  let mut roots := #[]
  for declaration in text.declarations do
    let mut declaration := declaration
    if let some shared := declaration.getTopLevelNames.find? context.contains then
      unless repeats env declaration do
        let source := match given shared with
          | some (_, module@(.str ..)) => s!"the statement's {module}"
          | _ => "the context"
        reject "different-statement" s!"It defines {shared} otherwise than {source} does."
      -- The statement's proof of a lemma does not excuse a gap in this one.
      let again := claim.name.num roots.size
      match declaration with
      | .thmDecl it => declaration := .thmDecl { it with name := again }
      | .axiomDecl _ =>
        if env.find? shared matches some (.axiomInfo _) then continue
        reject "different-statement" s!"It makes an axiom of {shared}."
      | _ => continue
      roots := roots.push (again, shared)
    match add env declaration with
    | .ok larger => env := larger
    | .error error =>
      let module := declaration.getTopLevelNames.findSome? text.modules.find?
      reject "kernel" s!"{module.elim "" (s!"{·}: ")}{← (error.toMessageData {}).toString}"

  let some goal := env.find? text.goal | reject "missing" ""
  let value := .const goal.name (claim.levelParams.map .param)
  let check := claim.name ++ `check
  let .ok checked := add env (.thmDecl { claim.toConstantVal with name := check, value })
    | reject "different-statement" ""
  let axioms ← axiomsOf checked (roots.map (·.1) |>.push check)

  let moduleOf (constant : Name) :=
    text.modules.find? constant <|> (given constant).map (·.2) |>.filter (!·.isAnonymous)
  let shown (constant : Name) :=
    s!"`{privateToUserName constant}`{(moduleOf constant).elim "" (s!" in {·}")}"
  let places := axioms.filterMap fun (used, user) =>
    let user := (roots.toList.lookup user).getD user
    let user := if user == check then goal.name else user
    (moduleOf user <|> moduleOf used).map fun _ =>
      (toString used, s!"{shown user} uses {shown used}.")
  return .mkObj [("axioms", toJson (axioms.map (toString ·.1))), ("places", toJson places)]

def main : List String → IO UInt32
  | claim :: proof :: parts => do
    IO.println <| Json.compress <| match ← audit claim.toName proof (parts.map .mk).toArray |>.run with
      | .ok answer => .mkObj [("proves", answer)]
      | .error flaw => .mkObj [("fails", .mkObj [("reason", flaw.reason), ("detail", flaw.detail)])]
    return 0
  | _ => return 1
