//! Runs the offline research pipeline on real PDFs, from Debian's documentation packages.

use std::{path::Path, process::Command};

use anyhow::{Result, ensure};

use crate::sandbox;

const PAPERS: [&str; 6] = [
    "bzip2/manual.pdf.gz",
    "fontconfig/fontconfig-user.pdf.gz",
    "libtasn1-doc/libtasn1.pdf",
    "nettle-dev/nettle.pdf.gz",
    "shared-mime-info/shared-mime-info-spec.pdf",
    "zlib1g-dev/crc-doc.1.0.pdf.gz",
];

pub fn check() -> Result<()> {
    let fix = "run `source .ci/install-paper-tools`";
    for tool in ["pdftotext", "qpdf"] {
        ensure!(Command::new(tool).arg("--help").output().is_ok(), "`{tool}` is missing: {fix}");
    }
    let paths = PAPERS.map(|paper| format!("/usr/share/doc/{paper}"));
    for path in &paths {
        ensure!(Path::new(path).is_file(), "{path} is missing: {fix}");
    }
    sandbox::ignored_tests(&["research::papers::"], &[("PAPERS", &paths.join(":"))])
}
