import Lean.Replay
import Lean.Data.Json

/-!
Decides whether the text that `Export.lean` wrote proves the statement, and prints that as JSON.

The text is not trusted. Each term is built anew and each declaration goes through the kernel, on
top of the statement's own definitions. None of the proof's code or notation is loaded.
-/

open Lean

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

/-- Whether a declaration is the one that the statement's context has under its name. -/
def repeats (env : Kernel.Environment) (declaration : Declaration) : Bool :=
  let same (own : Expr) (fixed : Option Expr) :=
    fixed.any fun fixed => Kernel.isDefEq (.ofKernelEnv env) {} own fixed matches .ok true
  let typeOf (constant : Name) := (env.find? constant).map (·.type)
  match declaration with
  | .defnDecl it => same it.type (typeOf it.name) && same it.value (env.find? it.name >>= (·.value?))
  | .inductDecl _ _ types _ => types.all fun type =>
    same type.type (typeOf type.name) && type.ctors.all fun it => same it.type (typeOf it.name)
  | _ => true

/-- Not `collectAxioms`, which believes a list that is stored in each compiled module. -/
def axiomsOf (env : Kernel.Environment) (root : Name) : Audit (Array Name) := do
  let mut (pending, seen, found) := (#[root], NameSet.empty.insert root, #[])
  while let some constant := pending.back? do
    pending := pending.pop
    let some info := env.find? constant | reject "kernel" s!"{constant} is not declared"
    if info matches .axiomInfo _ then found := found.push constant
    for used in info.getUsedConstantsAsSet do
      unless seen.contains used do
        (pending, seen) := (pending.push used, seen.insert used)
  return found.qsort Name.lt

/-- A part such as `/tmp` or `..` would lead out of the installed libraries. -/
def isPlain : Name → Bool
  | .anonymous => true
  | .str parent part => isPlain parent && !part.isEmpty && part.all fun c => c.isAlphanum || c == '_'
  | .num .. => false

def audit (claim : Name) (proof : System.FilePath) (parts : Array System.FilePath) :
    Audit (Array Name) := do
  let lines ← (← IO.FS.lines proof).mapM fun line =>
    (Json.parse line).toOption.getDM (malformed (.str line))
  let some (Json.arr #[goal, imports]) := lines[0]? | malformed .null
  let (goal, imports) := (← name goal, ← each name imports)
  if let some odd := imports.find? (!isPlain ·) then
    reject "no-answer" s!"{odd} is not the name of an installed module"

  let some (fixed, _) := (← readModuleDataParts parts).back? | malformed .null
  let imports := `Init :: (fixed.imports.map (·.module)).toList ++ imports
  let libraries ← importModules (imports.toArray.map ({ module := · })) {}
  let context := Std.HashMap.ofArray (fixed.constants.map fun info => (info.name, info))
  let mut env := (← libraries.replay context).toKernelEnv
  let some claim := fixed.constants.find? (privateToUserName ·.name == claim)
    | reject "statement" "Lean stops before the end of the context."
  if context.contains goal then
    reject "statement" s!"The context declares {privateToUserName goal} itself. Leave that to the proof."

  let mut terms := #[]
  for line in lines[1:] do
    match ← entry terms line with
    | .inl term => terms := terms.push term
    | .inr declaration =>
      if let some shared := declaration.getTopLevelNames.find? context.contains then
        unless repeats env declaration do
          reject "different-statement" s!"It defines {shared} otherwise than the context does."
        continue
      match add env declaration with
      | .ok larger => env := larger
      | .error error => reject "kernel" (← (error.toMessageData {}).toString)

  let some goal := env.find? goal | reject "missing" ""
  let value := .const goal.name (claim.levelParams.map .param)
  let check := claim.name ++ `check
  let .ok checked := add env (.thmDecl { claim.toConstantVal with name := check, value })
    | reject "different-statement" ""
  axiomsOf checked check

def main : List String → IO UInt32
  | claim :: proof :: parts => do
    IO.println <| Json.compress <| match ← audit claim.toName proof (parts.map .mk).toArray |>.run with
      | .ok axioms => .mkObj [("proves", .mkObj [("axioms", toJson (axioms.map toString))])]
      | .error flaw => .mkObj [("fails", .mkObj [("reason", flaw.reason), ("detail", flaw.detail)])]
    return 0
  | _ => return 1
