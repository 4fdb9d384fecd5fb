//! The MCP tools that the user has granted, under names that every model API takes.

use serde_json::Value;

use super::tools::{Fault, raw_arguments};
use crate::{Carrier, Error, Host, Tool, ToolCall, text::clip};

/// A coding CLI puts a prefix of its own before a name, which must then still be within 64.
const NAME_CHARS: usize = 44;

/// Each with the host's name for it.
#[derive(Default)]
pub(super) struct McpTools(Vec<(String, Tool)>);

impl McpTools {
    pub fn of(host: &impl Host, carrier: &Carrier) -> Result<Self, Error> {
        Ok(Self::named(if carrier.grants("mcp") { host.mcp_tools()? } else { Vec::new() }))
    }

    fn named(tools: Vec<Tool>) -> Self {
        let mut all = Self::default();
        for (number, tool) in tools.into_iter().enumerate() {
            let fit = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
            let mut name: String = tool.name.replacen('.', "__", 1).chars().map(fit).collect();
            if name.len() > NAME_CHARS || all.0.iter().any(|(_, other)| other.name == name) {
                name = format!("{name:.width$}__{number}", width = NAME_CHARS - 5);
            }
            all.0.push((tool.name.clone(), Tool { name, ..tool }));
        }
        all
    }

    pub fn offered(&self) -> impl Iterator<Item = Tool> {
        self.0.iter().map(|(_, tool)| tool.clone())
    }

    /// `None` if the call is for none of them.
    pub fn call(
        &self,
        host: &impl Host,
        call: &ToolCall,
        budget: usize,
    ) -> Option<Result<String, Fault>> {
        let (name, _) = self.0.iter().find(|(_, tool)| tool.name == call.name)?;
        Some(raw_arguments(call).map_err(Fault::Malformed).and_then(|arguments| {
            let outcome = host.mcp_call(name, &Value::from(arguments).to_string())?;
            let content = clip(&outcome.content, budget);
            if outcome.is_error { Err(Fault::Failed(content)) } else { Ok(content) }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_fit_for_a_model_and_stay_apart() {
        let long = format!("a.{}", "x".repeat(80));
        let tool = |name: &str| Tool {
            name: name.into(),
            description: String::new(),
            schema: "{}".into(),
        };
        let tools = McpTools::named(["a.get-sum", "a.b.c", "a.b/c", &long, &long].map(tool).into());
        let names = Vec::from_iter(tools.offered().map(|tool| tool.name));
        assert_eq!(names[..3], ["a__get-sum", "a__b_c", "a__b_c__2"]);
        assert!(names[3] != names[4] && names[3].len() <= NAME_CHARS);
    }
}
