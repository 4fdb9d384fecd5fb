//! The roles that agents fill, and the ceiling on what each may change.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Implementer,
    SpecReviewer,
    QualityReviewer,
    /// Gives the verdicts of both of those in one dispatch.
    CombinedReviewer,
    /// Any further review stage, such as a security review.
    Reviewer,
    Tester,
    /// Answers a task without changing anything.
    Worker,
    /// Breaks a goal into tasks for other agents.
    Meta,
    /// Commits a fix for a finding.
    Builder,
    /// Checks a claim again, on a clean checkout.
    Warden,
    /// Rules on a finding while all else is held.
    Judge,
}

/// The most that a role may write, whatever its plugin asks for and the user grants.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    Nothing,
    Tests,
    Anything,
}

impl Role {
    pub const ALL: &[Self] = &[
        Self::Implementer,
        Self::SpecReviewer,
        Self::QualityReviewer,
        Self::CombinedReviewer,
        Self::Reviewer,
        Self::Tester,
        Self::Worker,
        Self::Meta,
        Self::Builder,
        Self::Warden,
        Self::Judge,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Implementer => "implementer",
            Self::SpecReviewer => "spec-reviewer",
            Self::QualityReviewer => "quality-reviewer",
            Self::CombinedReviewer => "combined-reviewer",
            Self::Reviewer => "reviewer",
            Self::Tester => "tester",
            Self::Worker => "worker",
            Self::Meta => "meta",
            Self::Builder => "builder",
            Self::Warden => "warden",
            Self::Judge => "judge",
        }
    }

    pub fn writes(self) -> Writes {
        match self {
            Self::Implementer | Self::Builder => Writes::Anything,
            Self::Tester => Writes::Tests,
            Self::SpecReviewer
            | Self::QualityReviewer
            | Self::CombinedReviewer
            | Self::Reviewer
            | Self::Worker
            | Self::Meta
            | Self::Warden
            | Self::Judge => Writes::Nothing,
        }
    }

    pub fn may_write(self) -> bool {
        self.writes() != Writes::Nothing
    }

    pub fn reviews(self) -> bool {
        self.reviews_spec() || self.reviews_quality() || self == Self::Reviewer
    }

    pub fn reviews_spec(self) -> bool {
        matches!(self, Self::SpecReviewer | Self::CombinedReviewer)
    }

    pub fn reviews_quality(self) -> bool {
        matches!(self, Self::QualityReviewer | Self::CombinedReviewer)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|role| role.name() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|role| role.name()).collect();
            format!("`{name}` is not a role; the roles are {}", known.join(", "))
        })
    }
}
