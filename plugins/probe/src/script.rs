//! Reads one line of a script.

use std::str::FromStr;

use triumvir_sdk::{Carrier, Error};

pub struct Fault {
    pub case: &'static str,
    pub message: String,
}

impl Fault {
    pub fn bad_step(message: &str) -> Self {
        Self { case: "bad-step", message: message.to_owned() }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { case: error.case(), message: error.into() }
    }
}

/// What is left of the line.
pub struct Arguments<'a>(&'a str);

impl<'a> Arguments<'a> {
    pub fn new(line: &'a str) -> Self {
        Self(line.trim())
    }

    /// The name of the step, unless the line is blank or its conditions do not hold.
    pub fn step(&mut self, carrier: &Carrier) -> Option<String> {
        let name = self.optional()?;
        let actual = match name.as_str() {
            "on-attempt" => carrier.attempt.to_string(),
            "on-task" => carrier.task_id.clone(),
            "on-role" => carrier.role.clone(),
            _ => return Some(name),
        };
        if self.optional()? == actual { self.step(carrier) } else { None }
    }

    pub fn optional(&mut self) -> Option<String> {
        let (word, rest) = self.0.split_once(' ').unwrap_or((self.0, ""));
        self.0 = rest.trim_start();
        (!word.is_empty()).then(|| unescape(word))
    }

    pub fn word(&mut self) -> Result<String, Fault> {
        self.optional().ok_or_else(|| Fault::bad_step("an argument is missing"))
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T, Fault> {
        self.word()?.parse().map_err(|_| Fault::bad_step("a number is needed"))
    }

    pub fn rest(&self) -> String {
        unescape(self.0)
    }

    pub fn verbatim(&self) -> String {
        self.0.to_owned()
    }
}

fn unescape(text: &str) -> String {
    if text == "\"\"" {
        return String::new();
    }
    let escapes =
        [("\\n", "\n"), ("\\r", "\r"), ("\\t", "\t"), ("\\s", " "), ("\\0", "\0"), ("\\e", "\x1b")];
    let unescaped = text.split("\\\\").map(|part| {
        escapes.iter().fold(part.to_owned(), |part, (escape, plain)| part.replace(escape, plain))
    });
    unescaped.collect::<Vec<_>>().join("\\")
}
