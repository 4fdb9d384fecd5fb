// Rejects a change that adds forbidden text, or leaves a conflict marker in a file.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	wit "go.bytecodealliance.org/pkg/wit/types"

	"agent/bindings/export_wit_world"
	"agent/bindings/triumvir_agent_history"
	types "agent/bindings/triumvir_agent_types"
	_ "agent/bindings/wit_exports"
)

// The host calls Run, and never main. An error means that there is no verdict.
func init() {
	export_wit_world.Run = func(carrier types.Carrier) wit.Result[types.Report, string] {
		report, err := review(carrier)
		if err != nil {
			return wit.Err[types.Report](err.Error())
		}
		return wit.Ok[types.Report, string](report)
	}
}

func main() {}

func review(carrier types.Carrier) (types.Report, error) {
	report := types.Report{Status: types.Status{{Accept}}, Summary: "Checked by rules."}
	if carrier.Change.IsNone() {
		return report, errors.New("there is no change")
	}
	change := carrier.Change.Some()
	files := triumvir_agent_history.ChangedFiles(change.PreTaskSha, change.HeadSha)
	if files.IsErr() {
		return report, fmt.Errorf("cannot list the change: %v", files.Err())
	}
	reject := func(kind, path string, line uint32, message string) {
		report.Status = types.Status{{Reject}}
		report.Findings = append(report.Findings, types.Finding{
			Severity: 70, Kind: kind, File: wit.Some(path), Line: wit.Some(line), Message: message,
		})
	}
	for _, file := range files.Ok() {
		if file.Binary || file.LinesAdded == 0 {
			continue
		}
		diff := triumvir_agent_history.Diff(change.PreTaskSha, change.HeadSha, wit.Some(file.Path))
		if diff.IsErr() {
			return report, fmt.Errorf("cannot read the change: %v", diff.Err())
		}
		for number, line := range addedLines(diff.Ok()) {
			for text := range strings.SplitSeq(setting(carrier, "forbidden"), "\n") {
				if text != "" && strings.Contains(line, text) {
					reject("forbidden", file.Path, number, "adds `"+text+"`")
				}
			}
		}

		// The current folder is the worktree, as far as `read` in plugin.toml reaches.
		if entry, err := os.Lstat(file.Path); err != nil || !entry.Mode().IsRegular() {
			continue
		}
		contents, err := os.ReadFile(file.Path)
		if err != nil {
			return report, err
		}
		for index, line := range strings.Split(string(contents), "\n") {
			if strings.HasPrefix(line, "<<<<<<< ") {
				reject("conflict", file.Path, uint32(index+1), "a merge was left unfinished")
			}
		}
	}
	return report, nil
}

// addedLines gives each line that one file's diff adds, numbered as in the new file.
func addedLines(diff string) func(func(uint32, string) bool) {
	return func(yield func(uint32, string) bool) {
		var number uint32
		for line := range strings.SplitSeq(diff, "\n") {
			var old string
			switch {
			case strings.HasPrefix(line, "@@"):
				fmt.Sscanf(line, "@@ %s +%d", &old, &number)
			case number > 0 && strings.HasPrefix(line, "+"):
				if !yield(number, line[1:]) {
					return
				}
				number++
			case number > 0 && strings.HasPrefix(line, " "):
				number++
			}
		}
	}
}

// setting gives the user's value for a setting that plugin.toml declares.
func setting(carrier types.Carrier, name string) string {
	for _, entry := range carrier.Settings {
		if entry.Name == name {
			return entry.Value
		}
	}
	return ""
}
