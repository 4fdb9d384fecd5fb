//! The statements that are unsafe on a table which is already in use.

use regex_lite::Regex;
use triumvir_sdk::Finding;

struct Rule {
    name: &'static str,
    /// For a statement in upper case, with single spaces, no comments and empty strings.
    pattern: &'static str,
    unless: Option<&'static str>,
    harm: &'static str,
    fix: &'static str,
}

const RULES: &[Rule] = &[
    Rule {
        name: "drop",
        pattern: r"^(DROP TABLE|TRUNCATE) |^ALTER TABLE .* DROP COLUMN ",
        unless: None,
        harm: "This loses data, and breaks a running release that still reads it.",
        fix: "Stop using it in one release, and drop it in the next.",
    },
    Rule {
        name: "rename",
        pattern: r"^ALTER TABLE .* RENAME ",
        unless: Some(" RENAME CONSTRAINT "),
        harm: "The running release still uses the old name.",
        fix: "Add the new name beside the old, and drop the old in a later release.",
    },
    Rule {
        name: "blocking-index",
        pattern: r"^CREATE (UNIQUE )?INDEX ",
        unless: Some(" CONCURRENTLY "),
        harm: "Writes to the table wait until the index is built.",
        fix: "Use CREATE INDEX CONCURRENTLY, outside a transaction.",
    },
    Rule {
        name: "required-column",
        pattern: r"^ALTER TABLE .* ADD COLUMN .* NOT NULL",
        unless: Some(" DEFAULT | GENERATED | (SMALL|BIG)?SERIAL "),
        harm: "This fails if the table has any row.",
        fix: "Give the column a DEFAULT.",
    },
    Rule {
        name: "scanning-constraint",
        pattern: r"^ALTER TABLE .* ADD (CONSTRAINT \S+ )?(FOREIGN KEY|CHECK)\b",
        unless: Some(" NOT VALID"),
        harm: "Writes to the table wait while every row is checked.",
        fix: "Add it as NOT VALID, and VALIDATE it in a later migration.",
    },
];

/// A comment, a quoted text, a name or a mark.
const TOKEN: &str = r#"(?s)--[^\n]*|/\*.*?\*/|'[^']*'|\$\w*\$.*?\$\w*\$|(?:"[^"]*"|[\w.])+|\S"#;
const TABLE: &str = r"(?:\bTABLE|\bON|^TRUNCATE) (?:TABLE |IF NOT EXISTS |IF EXISTS |ONLY )*(\S+)";

#[derive(Default)]
struct Statement {
    line: u32,
    words: String,
    /// Those before it and inside it.
    comments: String,
}

pub fn check(path: &str, sql: &str) -> Vec<Finding> {
    let (mut findings, mut new_tables) = (Vec::new(), Vec::new());
    let table = regex(TABLE);
    for Statement {
        line,
        words,
        comments,
    } in statements(sql)
    {
        let table = table.captures(&words).map(|found| found[1].to_owned());
        if words.starts_with("CREATE TABLE ") {
            new_tables.extend(table);
        } else if table.is_none_or(|table| !new_tables.contains(&table)) {
            let is_broken = |rule: &&Rule| {
                regex(rule.pattern).is_match(&words)
                    && !rule
                        .unless
                        .is_some_and(|unless| regex(unless).is_match(&words))
                    && !comments.contains(&format!("allow: {}", rule.name))
            };
            findings.extend(RULES.iter().filter(is_broken).map(|rule| {
                let fix = format!(
                    "{} If it is safe, write `-- allow: {}` above it.",
                    rule.fix, rule.name
                );
                Finding::new(70, rule.name, rule.harm)
                    .at(path, Some(line))
                    .suggesting(fix)
            }));
        }
    }
    findings
}

fn statements(sql: &str) -> Vec<Statement> {
    let sql = sql.trim_start_matches('\u{feff}');
    let (mut all, mut open) = (Vec::new(), Statement::default());
    for token in regex(TOKEN).find_iter(sql) {
        match token.as_str() {
            ";" => all.push(std::mem::take(&mut open)),
            text if text.starts_with("--") || text.starts_with("/*") => open.comments += text,
            text if text.starts_with(['\'', '$']) => open.words += "'' ",
            text => {
                if open.words.is_empty() {
                    open.line = sql[..token.start()].matches('\n').count() as u32 + 1;
                }
                open.words += &(text.replace('"', "").to_uppercase() + " ");
            }
        }
    }
    all.push(open);
    all
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns here are valid")
}
