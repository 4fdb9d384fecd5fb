//! Holds the runs of an experiment against its prediction.

use crate::records::{Experiment, Measurement};

pub const SUCCESS: &str = "exit status 0";
/// How a run ends that earlier ones have left too little time. That says nothing about the script.
pub const OUT_OF_TIME: &str = "the end of the time for all runs";

/// A bound on a number that an experiment prints.
#[derive(Debug, PartialEq)]
pub struct Prediction<'a> {
    name: &'a str,
    relation: &'a str,
    bound: f64,
}

impl<'a> Prediction<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let relation = ["<=", ">=", "==", "<", ">"].into_iter().find(|it| text.contains(it))?;
        let (name, bound) = text.split_once(relation)?;
        let name = name.trim();
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        Some(Self { name, relation, bound: number(bound).filter(|_| is_name)? })
    }

    /// The number that a run gave, or why there is none.
    fn value(&self, run: &Measurement) -> Result<f64, String> {
        if run.ended != SUCCESS {
            return Err(format!("it ended with {}", run.ended));
        }
        let lines = run.output.lines();
        let values =
            lines.filter_map(|it| it.trim().strip_prefix(self.name)?.trim().strip_prefix('='));
        let missing = || format!("it did not print one line `{}=NUMBER`", self.name);
        let [text] = values.collect::<Vec<_>>()[..] else { return Err(missing()) };
        number(text).ok_or_else(missing)
    }

    fn holds(&self, value: f64) -> bool {
        match self.relation {
            "<" => value < self.bound,
            "<=" => value <= self.bound,
            ">" => value > self.bound,
            ">=" => value >= self.bound,
            _ => value == self.bound,
        }
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// In every run.
    Held,
    /// In no run.
    Against,
    /// The runs fall on both sides of the bound.
    Straddled,
    /// It held in the runs that gave a number. Those that failed may be the ones that matter.
    Incomplete,
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::Held => "as predicted",
            Self::Against => "against the prediction",
            Self::Straddled => "inconclusive, as the runs fall on both sides of the prediction",
            Self::Incomplete => "inconclusive, as not every run gave a number",
        }
    }
}

pub struct Outcome {
    /// Each run's number, or why it has none.
    pub runs: Vec<Result<f64, String>>,
    /// The numbers, from the least. There is one at least.
    sorted: Vec<f64>,
    pub verdict: Verdict,
}

impl Experiment {
    /// Or why no run gave a number.
    pub fn judge(&self, all: &[Measurement]) -> Result<Outcome, String> {
        let prediction = Prediction::parse(&self.prediction).ok_or("it predicts no number")?;
        let runs: Vec<_> = all.iter().map(|run| prediction.value(run)).collect();
        let mut sorted: Vec<f64> = runs.iter().flatten().copied().collect();
        sorted.sort_by(f64::total_cmp);
        let (Some(&least), Some(&most)) = (sorted.first(), sorted.last()) else {
            return Err(runs.into_iter().find_map(Result::err).unwrap_or("it was not run".into()));
        };
        let held = sorted.iter().filter(|&&value| prediction.holds(value)).count();
        let verdict = match held {
            0 if !(least < prediction.bound && prediction.bound < most) => Verdict::Against,
            _ if held < sorted.len() => Verdict::Straddled,
            _ if held < all.iter().filter(|run| run.ended != OUT_OF_TIME).count() => {
                Verdict::Incomplete
            }
            _ => Verdict::Held,
        };
        Ok(Outcome { runs, sorted, verdict })
    }
}

impl Outcome {
    pub fn median(&self) -> f64 {
        let (all, middle) = (&self.sorted, self.sorted.len() / 2);
        match all.len() % 2 {
            1 => all[middle],
            _ => rounded(all[middle - 1].midpoint(all[middle]), 15),
        }
    }

    /// A sentence on the centre and the spread.
    pub fn spread(&self) -> String {
        let (all @ [least, .., most], count) = (&self.sorted[..], self.sorted.len() as f64) else {
            return "That is one run, so its spread is not known.".into();
        };
        // From the least, so that equal numbers have no deviation at all.
        let mean = least + all.iter().map(|it| it - least).sum::<f64>() / count;
        let variance = all.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0);
        format!(
            "That is the median of {count} runs, which range from {least} to {most}, with a mean of \
             {} and a standard deviation of {}.",
            if least == most { mean } else { rounded(mean, 6).clamp(*least, *most) },
            rounded(variance.sqrt(), 3),
        )
    }
}

fn rounded(number: f64, digits: usize) -> f64 {
    format!("{number:.*e}", digits - 1).parse().unwrap_or(number)
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    fn judge(prediction: &str, runs: &[(&str, &str)]) -> Result<Outcome, String> {
        let run = |&(ended, output): &(&str, &str)| Measurement {
            ended: ended.into(),
            output: output.into(),
            ..Measurement::default()
        };
        let experiment = Experiment { prediction: prediction.into(), ..Experiment::default() };
        experiment.judge(&runs.iter().map(run).collect::<Vec<_>>())
    }

    #[test]
    fn only_one_clean_number_from_a_clean_run_is_a_measurement() {
        for (ended, output, expected) in [
            (SUCCESS, "warming up\r\nratio = 0.5\r\n", Some(Held)),
            (SUCCESS, "ratio=7e-1\nratio_old=0", Some(Against)),
            (SUCCESS, "ratio=0.9\nratio=0.1", None),
            (SUCCESS, "ratio=NaN", None),
            (SUCCESS, "", None),
            ("exit status 1", "ratio=0.1", None),
        ] {
            let verdict = judge("ratio <= 0.5", &[(ended, output)]).ok().map(|it| it.verdict);
            assert_eq!(verdict, expected, "{output}");
        }
        for vague in ["ratio is small", "< 1", "a < b", "a < inf", "a + b < 1"] {
            assert_eq!(Prediction::parse(vague), None);
        }
    }

    #[test]
    fn a_prediction_holds_only_if_every_run_bears_it_out() {
        let [low, high] = [(SUCCESS, "x=1"), (SUCCESS, "x=4")];
        for (prediction, runs, expected) in [
            ("x < 5", [low, high, low], Held),
            ("x < 4", [low, high, low], Straddled),
            ("x == 2", [low, high, low], Straddled),
            ("x > 4", [low, high, low], Against),
            ("x < 5", [low, ("exit status 1", ""), low], Incomplete),
            ("x < 5", [low, low, (OUT_OF_TIME, "")], Held),
        ] {
            assert_eq!(judge(prediction, &runs).unwrap().verdict, expected, "{prediction}");
        }
        let outcome = judge("x < 5", &[high, low, low, (SUCCESS, "x=2")]).unwrap();
        assert_eq!(outcome.median(), 1.5);
        let spread = "from 1 to 4, with a mean of 2 and a standard deviation of 1.41.";
        assert!(outcome.spread().ends_with(spread), "{}", outcome.spread());
    }
}
