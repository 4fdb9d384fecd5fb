//! Makes the example journals, and checks the HTML page. Both use the tests' miniature machine.

use anyhow::Result;

use crate::{sandbox::ignored_tests, tree};

pub fn journals() -> Result<()> {
    let folder = tree::root().join("journals");
    ignored_tests(&["journals::"], &[("TRIUMVIR_JOURNALS", &folder.to_string_lossy())])
}

pub fn page() -> Result<()> {
    ignored_tests(&["page::"], &[])
}
