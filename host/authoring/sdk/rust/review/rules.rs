//! The checks on added lines that cost no tokens. They reject without appeal, so each looks only
//! for what is unmistakable.

use super::diff::{FileDiff, Line};
use crate::{Finding, severity};

/// A kind of key: its name, its prefixes, and how many characters follow.
const KEYS: &[(&str, &[&str], usize, usize)] = &[
    ("an AWS access key", &["AKIA", "ASIA"], 16, 16),
    ("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], 36, 255),
    ("a GitHub token", &["github_pat_"], 60, 255),
    ("a GitLab token", &["glpat-"], 20, 255),
    ("an Anthropic key", &["sk-ant-"], 32, 255),
    ("an OpenAI key", &["sk-proj-", "sk-svcacct-"], 40, 255),
    ("a Slack token", &["xoxb-", "xoxp-"], 30, 255),
    ("a live Stripe key", &["sk_live_", "rk_live_"], 24, 255),
];
const PLACEHOLDERS: &[&str] =
    &["example", "sample", "dummy", "fake", "placeholder", "redacted", "your", "xxxx"];
/// Enough to act on; a generated file could give thousands.
const MOST_FINDINGS: usize = 50;

/// Added conflict markers and secrets, outside the `exempt` files and folders (one a line).
pub(super) fn check(files: &[FileDiff], exempt: &str) -> Vec<Finding> {
    let is_exempt = |path: &str| {
        let mut folders = exempt.lines().map(|line| line.trim().trim_end_matches('/'));
        folders.any(|folder| format!("{path}/").starts_with(&format!("{folder}/")))
    };
    let mut findings = Vec::new();
    for file in files.iter().filter(|file| !is_exempt(&file.path)) {
        for hunk in &file.hunks {
            for run in hunk.lines.split(|line| !line.text.starts_with('+')) {
                check_added(&file.path, run, &mut findings);
            }
        }
    }
    findings.truncate(MOST_FINDINGS);
    findings
}

fn check_added(path: &str, run: &[Line], findings: &mut Vec<Finding>) {
    let mut in_example = false;
    for (index, line) in run.iter().enumerate() {
        let text = line.text[1..].trim_end();
        let next = run.get(index + 1).map_or("", |next| &next.text[1..]);
        in_example ^= path.ends_with(".md") && (text.starts_with("```") || text.starts_with("~~~"));
        if is_conflict_marker(text) && !in_example {
            let message = "The change adds a merge conflict marker.";
            findings.push(
                Finding::new(severity::CRITICAL, "conflict-marker", message)
                    .at(path, Some(line.new))
                    .suggesting("Resolve the conflict and remove its markers."),
            );
        }
        if let Some(kind) = secret(text, next) {
            findings.push(
                Finding::new(severity::CRITICAL, "secret", format!("The change adds {kind}."))
                    .at(path, Some(line.new))
                    .suggesting("Read it from the environment, or use an obvious placeholder."),
            );
        }
    }
}

/// `=======` is left out: alone it is as likely to underline a heading.
fn is_conflict_marker(line: &str) -> bool {
    line == "<<<<<<<" || line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> ")
}

fn secret(line: &str, next: &str) -> Option<&'static str> {
    if let Some((label, rest)) = line.split_once("PRIVATE KEY-----")
        && label.contains("-----BEGIN ")
        && [rest.trim_start_matches("\\n"), next].into_iter().any(starts_with_key_material)
    {
        return Some("a private key");
    }
    let mut tokens = line.split(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '-'));
    tokens.find_map(|token| {
        let kind = KEYS.iter().find(|(_, prefixes, shortest, longest)| {
            let mut bodies = prefixes.iter().filter_map(|prefix| token.strip_prefix(prefix));
            bodies.any(|body| (*shortest..=*longest).contains(&body.len()) && looks_random(body))
        });
        kind.map(|(name, ..)| *name)
    })
}

fn starts_with_key_material(text: &str) -> bool {
    let text = text.trim_start_matches([' ', '\t', '"', '\'']);
    let mut runs = text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '+' || c == '/'));
    runs.next().is_some_and(|run| run.len() >= 24 && looks_random(run))
}

fn looks_random(body: &str) -> bool {
    let distinct = body.bytes().fold(0_u128, |seen, byte| seen | 1 << (byte & 127)).count_ones();
    // Words joined by underscores or hyphens are a name.
    let unbroken = body.split(['_', '-']).any(|run| run.len() >= 12);
    let lower = body.to_ascii_lowercase();
    distinct >= 8 && unbroken && !PLACEHOLDERS.iter().any(|word| lower.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{review::diff::parse, testing::added_file};

    const NOISE: &str = "q7Lm2Zr9Tb4Wc8Nv1Kd6Hs3Jf5Gp0YaUeRiO";

    fn found(path: &str, text: &str) -> Vec<Finding> {
        check(&parse(&added_file(path, text)), "fixtures/\n")
    }

    #[test]
    fn secrets_are_placed_and_never_quoted() {
        for text in [
            format!("token = \"ghp_{NOISE}\""),
            format!("KEY=AKIA{}", NOISE[..16].to_uppercase()),
            format!("-----BEGIN RSA PRIVATE KEY-----\n{NOISE}"),
            format!("\"-----BEGIN PRIVATE KEY-----\\n{NOISE}\\n\""),
        ] {
            let findings = found("src/a.py", &format!("first\n{text}\n"));
            assert_eq!(findings.len(), 1, "{text}");
            assert_eq!((findings[0].kind.as_str(), findings[0].line), ("secret", Some(2)));
            assert!(!findings[0].list_item().to_lowercase().contains("q7lm"));
        }
    }

    #[test]
    fn conflict_markers_are_found_unless_exempt() {
        let conflict = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\n";
        assert_eq!(found("notes.md", conflict).len(), 2);
        assert_eq!(found("fixtures-old/a.txt", conflict).len(), 2);
        assert_eq!(found("fixtures/a.txt", conflict), []);
        assert_eq!(found("guide.md", &format!("```\n{conflict}```\n")), []);
        let removal = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +0,0 @@\n-<<<<<<< HEAD\n";
        assert_eq!(check(&parse(removal), ""), []);
    }

    #[test]
    fn lookalikes_raise_no_alarm() {
        for text in [
            "Heading\n=======",
            "AKIAIOSFODNN7EXAMPLE",
            "ASIA_PACIFIC_REGIONS",
            "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
            "sk-ant-api03-put-the-key-from-the-console-here",
            "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") {\n    parse(pem)",
        ] {
            assert_eq!(found("README.md", text), [], "{text}");
        }
    }
}
