//! libxml2 as an independent judge.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use edsn_schemas::Element;

/// Fails unless all `messages` pass the XSD in `folder` that defines the namespace of the first.
pub fn assert_valid(folder: &Path, messages: &[Element]) {
    let xsd = schema_of(folder, &messages[0].namespace);
    let scratch = tempfile::tempdir().unwrap();
    let mut xmllint = Command::new("xmllint");
    xmllint.current_dir(&scratch).args(["--noout", "--nonet", "--schema"]).arg(&xsd);
    for (index, message) in messages.iter().enumerate() {
        let file = format!("{index}.xml");
        fs::write(scratch.path().join(&file), message.to_xml()).unwrap();
        xmllint.arg(file);
    }
    let output = xmllint.output().expect("xmllint must be installed");
    let report = String::from_utf8_lossy(&output.stderr);
    let complaints: Vec<_> = report.lines().filter(|line| !line.ends_with(" validates")).take(10).collect();
    assert!(output.status.success(), "{}:\n{}", xsd.display(), complaints.join("\n"));
}

fn schema_of(folder: &Path, namespace: &str) -> PathBuf {
    let declaration = format!("targetNamespace=\"{namespace}\"");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut schemas = files.filter(|file| file.extension().is_some_and(|extension| extension == "xsd"));
    let found = schemas.find(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(&declaration));
    found.unwrap_or_else(|| panic!("no XSD in {} defines {namespace}", folder.display())).canonicalize().unwrap()
}
