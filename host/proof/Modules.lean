import Lean.Replay
import Lean.Data.Json

/-!
The start of both `Export.lean` and `Audit.lean`: reads compiled modules as data, without importing
them, so that none of their code runs.
-/

open Lean

structure Modules where
  /-- Each with its module. -/
  constants : Std.HashMap Name (ConstantInfo × Name) := {}
  /-- What they import from elsewhere. -/
  others : Array Name := #[]

/-- A part such as `/tmp` or `..` would lead out of the folder that is searched. -/
def isPlain : Name → Bool
  | .anonymous => true
  | .str parent part => isPlain parent && !part.isEmpty && !part.startsWith "." && !part.contains '/'
  | .num .. => false

/-- The last part has all of the module. -/
def readParts (parts : Array System.FilePath) : IO ModuleData := do
  let some (data, _) := (← readModuleDataParts parts).back? | throw <| .userError "no module"
  return data

def importsOf (data : ModuleData) : Array Name := data.imports.map (·.module)

/--
All that `imports` lead to in the folders that the environment's variable `list` names. If a name is
declared twice, the later import's counts.
-/
def gather (list : String) (imports : Array Name) : IO Modules := do
  let folders := System.SearchPath.parse ((← IO.getEnv list).getD "") |>.filter (·.isAbsolute)
  let mut (pending, seen) := (imports, NameSet.empty)
  let mut constants := {}
  let mut others := #[]
  while let some module := pending.back? do
    pending := pending.pop
    if seen.contains module then continue
    seen := seen.insert module
    let files := if isPlain module then folders.map (modToFilePath · module "olean") else []
    let some file ← files.findM? (·.pathExists) | others := others.push module; continue
    let rest := #["server", "private"].map file.addExtension
    let data ← readParts (#[file] ++ if ← rest.allM (·.pathExists) then rest else #[])
    for info in data.constants do
      constants := constants.insertIfNew info.name (info, module)
    pending := pending ++ importsOf data
  return { constants, others }

/-- With the constants of a file that is no module of theirs. -/
def Modules.and (modules : Modules) (file : ModuleData) : Std.HashMap Name (ConstantInfo × Name) :=
  file.constants.foldl (fun all info => all.insert info.name (info, .anonymous)) modules.constants

