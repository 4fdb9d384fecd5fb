//! One figure, what it stands beside, and whether it meets its target.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The peer's figure is at least this many times ours.
    Lead(f64),
    /// Ours is at most this many times the peer's.
    Within(f64),
    AtMost(f64),
    AtLeast(f64),
    None,
}

#[derive(Serialize)]
pub struct Row {
    work: String,
    unit: &'static str,
    ours: f64,
    beside: Option<Peer>,
    target: Target,
    met: Option<bool>,
}

#[derive(Serialize)]
struct Peer {
    name: &'static str,
    figure: f64,
}

impl Row {
    pub const HEADING: &str =
        "| Work | Triumvir | Beside | Ratio | Target |\n| --- | --- | --- | --- | --- |";

    pub fn alone(work: impl Into<String>, ours: f64, unit: &'static str, target: Target) -> Self {
        let met = match target {
            Target::AtMost(most) => Some(ours <= most),
            Target::AtLeast(least) => Some(ours >= least),
            _ => None,
        };
        Self { work: work.into(), unit, ours, beside: None, target, met }
    }

    pub fn beside(self, name: &'static str, figure: f64) -> Self {
        let met = match self.target {
            Target::Lead(times) => Some(figure >= times * self.ours),
            Target::Within(times) => Some(self.ours <= times * figure),
            _ => self.met,
        };
        Self { beside: Some(Peer { name, figure }), met, ..self }
    }
}

/// A line of a Markdown table.
impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, unit, ours, .. } = self;
        let (peer, ratio) = self.beside.as_ref().map_or_else(Default::default, |peer| {
            let ratio = match self.target {
                Target::Lead(_) => format!("{}× less", rounded(peer.figure / ours)),
                Target::Within(_) => format!("{}×", rounded(ours / peer.figure)),
                _ => String::new(),
            };
            (format!("{}: {} {unit}", peer.name, rounded(peer.figure)), ratio)
        });
        let target = match self.target {
            Target::Lead(1.0) => "less".into(),
            Target::Lead(times) => format!("{times}× less"),
            Target::Within(times) => format!("within {times}×"),
            Target::AtMost(most) => format!("at most {most}"),
            Target::AtLeast(least) => format!("at least {least}"),
            Target::None => String::new(),
        };
        let verdict = self.met.map_or("", |met| if met { ": met" } else { ": **missed**" });
        write!(f, "| {work} | {} {unit} | {peer} | {ratio} | {target}{verdict} |", rounded(*ours))
    }
}

fn rounded(figure: f64) -> String {
    let whole = figure >= 20.0 || figure.fract() == 0.0;
    format!("{figure:.*}", if whole { 0 } else { 1 + usize::from(figure < 2.0) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_says_whether_it_meets_its_target() {
        let row = |ours, target| Row::alone("Work", ours, "µs", target).beside("peer", 100.0);
        assert_eq!(
            row(12.5, Target::Lead(8.0)).to_string(),
            "| Work | 12.5 µs | peer: 100 µs | 8× less | 8× less: met |"
        );
        assert_eq!(row(12.6, Target::Lead(8.0)).met, Some(false));
        assert_eq!(row(150.0, Target::Within(1.5)).met, Some(true));
        assert_eq!(row(151.0, Target::Within(1.5)).met, Some(false));
        assert_eq!(row(79.0, Target::AtLeast(80.0)).met, Some(false));
    }
}
