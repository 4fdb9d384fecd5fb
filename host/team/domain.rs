//! Agent types and their domains. They label reports, and confer no authority.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentType {
    Search,
    Extract,
    Formalize,
    Validate,
    Synthesize,
    Meta,
    Builder,
    Warden,
    Judge,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::enum_variant_names, reason = "the model that they come from fixes the names")]
pub enum Domain {
    CoreBind,
    Compression,
    #[serde(rename = "spatialVLSI")]
    SpatialVlsi,
    DiffusionFlow,
    PistShell,
    FieldPhysics,
    BraidAlgebra,
    KernelDomain,
    EvolutionSearch,
    MemoryState,
    CognitiveControl,
    Geometry,
    Thermodynamic,
    Diagnostic,
    CloudStorage,
    GpuResources,
    DomainModels,
    FieldOperator,
}

impl AgentType {
    /// The type nearest to a role, if any is near.
    pub fn of(role: &str) -> Option<Self> {
        Some(match role {
            "search" => Self::Search,
            "extract" => Self::Extract,
            "formalize" => Self::Formalize,
            "validate" | "tester" => Self::Validate,
            "synthesize" => Self::Synthesize,
            "meta" => Self::Meta,
            "builder" | "implementer" => Self::Builder,
            "warden" => Self::Warden,
            "judge" | "reviewer" | "spec-reviewer" | "quality-reviewer" => Self::Judge,
            _ => return None,
        })
    }

    pub fn domain(self) -> Domain {
        match self {
            Self::Search => Domain::Compression,
            Self::Extract => Domain::FieldPhysics,
            Self::Formalize => Domain::BraidAlgebra,
            Self::Validate => Domain::EvolutionSearch,
            Self::Synthesize => Domain::DomainModels,
            Self::Meta | Self::Judge => Domain::CoreBind,
            Self::Builder | Self::Warden => Domain::MemoryState,
        }
    }
}

impl Domain {
    /// Not the inverse of [`AgentType::domain`]: a Warden comes back as a Builder.
    pub fn agent_type(self) -> AgentType {
        match self {
            Self::Compression => AgentType::Search,
            Self::FieldPhysics | Self::DiffusionFlow => AgentType::Extract,
            Self::BraidAlgebra | Self::Geometry => AgentType::Formalize,
            Self::EvolutionSearch | Self::KernelDomain | Self::GpuResources => AgentType::Validate,
            Self::DomainModels | Self::CloudStorage => AgentType::Synthesize,
            Self::CoreBind | Self::FieldOperator => AgentType::Meta,
            Self::MemoryState | Self::SpatialVlsi | Self::PistShell => AgentType::Builder,
            Self::Diagnostic => AgentType::Warden,
            Self::CognitiveControl | Self::Thermodynamic => AgentType::Judge,
        }
    }
}
