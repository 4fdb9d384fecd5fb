/-!
Writes a theorem, and all that it uses of its file and of the project's modules, as lines of JSON
for `Audit.lean`.

A compiled module is an image of memory, which the proof's code can write as it likes. So this
program is not trusted once it has loaded one, and the audit reads only this text.
-/

structure Progress where
  constants : Std.HashMap Name (ConstantInfo × Name)
  begun : NameSet := {}
  /-- The number of each term that has been written. -/
  terms : Std.HashMap Expr Nat := {}
  written : Nat := 0

abbrev Writer := ReaderT IO.FS.Handle <| StateRefT Progress IO

def line (parts : Array Json) : Writer Unit := do
  (← read).putStrLn (Json.arr parts).compress

def name : Name → Json
  | .anonymous => .null
  | .str parent part => .arr #[name parent, part]
  | .num parent part => .arr #[name parent, part]

def names (all : List Name) : Json := toJson (all.map name)

def level : Level → Json
  | .succ u => .arr #["succ", level u]
  | .max u v => .arr #["max", level u, level v]
  | .imax u v => .arr #["imax", level u, level v]
  | .param u => .arr #["param", name u]
  | _ => .null

def own (constant : Name) : Writer (ConstantInfo × Name) := do
  (← get).constants[constant]?.getDM <| throw <| .userError s!"{constant} is missing"

/-- Whether the constant is among those to write, and is met for the first time. -/
def begin (constant : Name) : Writer Bool := modifyGet fun s =>
  let isNew := s.constants.contains constant && !s.begun.contains constant
  (isNew, { s with begun := s.begun.insert constant })

mutual

partial def term (e : Expr) : Writer Json := do
  if let .mdata _ inner := e then return ← term inner
  if let some number := (← get).terms[e]? then return number
  line <| ← show Writer (Array Json) from match e with
    | .bvar index => return #["bvar", index]
    | .sort u => return #["sort", level u]
    | .const n us => do declare n; return #["const", name n, toJson (us.map level)]
    | .app f a => return #["app", ← term f, ← term a]
    | .lam n t b _ => return #["fun", name n, ← term t, ← term b]
    | .forallE n t b _ => return #["forall", name n, ← term t, ← term b]
    | .letE n t v b _ => return #["let", name n, ← term t, ← term v, ← term b]
    | .lit (.natVal n) => return #["nat", n]
    | .lit (.strVal s) => return #["string", s]
    | .proj n index s => return #["field", name n, index, ← term s]
    | _ => throw <| .userError s!"{e} is not a closed term"
  let number := (← get).written
  modify fun s => { s with terms := s.terms.insert e number, written := number + 1 }
  return number

partial def declare (constant : Name) : Writer Unit := do
  unless ← begin constant do return
  let (info, module) ← own constant
  unless module.isAnonymous do line #["from", name constant, name module]
  let head (kind : String) : Writer (Array Json) :=
    return #[kind, name constant, names info.levelParams, ← term info.type]
  match info with
  | .axiomInfo _ => line (← head "axiom")
  | .thmInfo it => line <| (← head "theorem").push (← term it.value)
  | .opaqueInfo it => line <| (← head "opaque").push (← term it.value)
  | .defnInfo it =>
    let height := match it.hints with | .regular height => toJson height.toNat | _ => .null
    line <| (← head "def") ++ #[← term it.value, height]
  | .ctorInfo it => declare it.induct
  | .recInfo it => it.all.forM declare
  | .quotInfo _ => return
  | .inductInfo it =>
    -- Mutual types are one declaration.
    it.all.forM (discard <| begin ·)
    let types ← it.all.mapM fun member => do
      let (type, _) ← own member
      let constructors ← type.inductiveVal!.ctors.mapM fun constructor =>
        return Json.arr #[name constructor, ← term (← own constructor).1.type]
      return Json.arr #[name member, ← term type.type, toJson constructors]
    line #["inductive", names it.levelParams, it.numParams, toJson types]

end

/-- Exits with 3 if the module has no such theorem. -/
def main : List String → IO UInt32
  | wanted :: output :: parts => do
    let data ← readParts (parts.map .mk).toArray
    let isWanted (info : ConstantInfo) := privateToUserName info.name == wanted.toName
    let some goal := data.constants.find? isWanted | return 3
    let modules ← gather "MODULES" (importsOf data)
    let file ← IO.FS.Handle.mk output .write
    let write : Writer Unit := do
      line #[name goal.name, names modules.others.toList]
      declare goal.name
    (write.run file).run' { constants := modules.and data }
    file.flush
    return 0
  | _ => return 1
