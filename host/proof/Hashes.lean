import Lake.Build.Trace

/-! Prints the hash that Lake would record of each file in `SOURCES`. -/

def main : IO Unit := do
  for file in System.SearchPath.parse ((← IO.getEnv "SOURCES").getD "") do
    IO.println (Lake.Hash.ofText (← IO.FS.readFile file)).hex
