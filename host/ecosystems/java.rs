//! Java and Kotlin, whatever builds them. C# marks its tests alike.

use super::{Ecosystem, Language, Needs, Patterns};

pub(super) struct Java;

impl Ecosystem for Java {
    fn patterns(&self) -> Patterns {
        Patterns { languages: &[JAVA], ..Patterns::default() }
    }

    fn needs(&self) -> Needs {
        Needs {
            toolchain_markers: "lib/modules",
            roots: &[("JAVA_HOME", None)],
            etc_prefixes: "java",
            // The JVM ignores `HOME` and `TMPDIR`.
            located: &[("JAVA_TOOL_OPTIONS", r#"-Duser.home="{home}" -Djava.io.tmpdir="{tmp}""#)],
            proxied: &[(
                "JAVA_TOOL_OPTIONS",
                "-Dhttp.proxyHost={host} -Dhttp.proxyPort={port} -Dhttps.proxyHost={host} \
                 -Dhttps.proxyPort={port} -Daether.connector.http.useSystemProperties=true",
            )],
            ..Needs::default()
        }
    }
}

const JAVA: Language = Language {
    extensions: "java kt cs",
    test: r"^(?:@(?:Parameterized)?Test|\[(?:Test|TestMethod|Fact|Theory))\b",
    skip: r"^(?:@Disabled\w*|@Ignore|\[Ignore)\b|^\[(?:Fact|Theory)\(Skip",
    has_inline_tests: false,
};
