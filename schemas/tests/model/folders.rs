//! Schema folders as they come out of EDSN's archives.

use std::fs;
use std::path::{Path, PathBuf};

use edsn_schemas::{Catalogue, HEADER, LookupError, Origin, Party, Stamp};
use tempfile::tempdir;

use crate::support::from_json;

#[test]
fn nesting_spaces_letter_case_and_repeated_xsds_do_not_matter() {
    let root = tempdir().unwrap();
    let wsdl = root.path().join("Release 2020/wsdl files/Move In (1).WSDL");
    fs::create_dir_all(wsdl.parent().unwrap()).unwrap();
    for folder in ["Release 2020/xsd", "old/copy of xsd"] {
        for file in copy_bundled(&root.path().join(folder)) {
            let shouted = file.with_file_name(file.file_name().unwrap().to_ascii_uppercase());
            fs::rename(&file, if file.ends_with("MoveIn.wsdl") { &wsdl } else { &shouted }).unwrap();
        }
    }
    let (catalogue, bundled) = (Catalogue::load(root.path()).unwrap(), Catalogue::bundled());
    let service = catalogue.service("MoveIn").unwrap();
    assert_eq!(service.origin(), &Origin::File(wsdl));
    assert_eq!(service.operations(), bundled.service("MoveIn").unwrap().operations());
}

#[test]
fn copies_of_a_service_load_and_versions_name_their_files() {
    let root = tempdir().unwrap();
    let [old, new] = ["v1", "v2"].map(|name| root.path().join(name));
    copy_bundled(&old);
    copy_bundled(&new);
    edit(&new.join("MoveInRequest.xsd"), |xsd| xsd.replace('\n', "\r\n\r\n"));
    assert!(Catalogue::load(root.path()).unwrap().services().all(|service| service.is_ok()));

    edit(&new.join("MoveInRequest.xsd"), |xsd| xsd.replace("\"Portaal_Content\"", "\"Revised\""));
    let mut catalogue = Catalogue::load(root.path()).unwrap();
    let files = vec![old.join("MoveIn.wsdl"), new.join("MoveIn.wsdl")];
    let refusal = LookupError::SeveralVersions { service: "MoveIn".into(), files };
    assert_eq!(catalogue.operation("MoveIn", None), Err(refusal));
    assert!(catalogue.service("TMR").is_ok());

    catalogue.choose("MoveIn", &new.join("MoveIn.wsdl")).unwrap();
    assert!(catalogue.operation("MoveIn", None).unwrap().request().child("Revised").is_some());
}

#[test]
fn a_missing_or_ambiguous_xsd_is_named() {
    let root = tempdir().unwrap();
    copy_bundled(root.path());
    let refusal = || Catalogue::load(root.path()).unwrap().service("MoveIn").unwrap_err().to_string();
    let header = fs::read_to_string(root.path().join("Header.xsd")).unwrap();
    fs::remove_file(root.path().join("Header.xsd")).unwrap();
    assert!(refusal().contains("Header.xsd is missing"), "{}", refusal());

    let files = ["MessageID", "OtherID"].map(|name| {
        let file = root.path().join(name).join("Header.xsd");
        fs::create_dir(file.parent().unwrap()).unwrap();
        fs::write(&file, header.replace("MessageID", name)).unwrap();
        file
    });
    assert!(files.iter().all(|file| refusal().contains(file.to_str().unwrap())), "{}", refusal());
}

#[test]
fn the_header_takes_its_order_from_the_schema() {
    let root = tempdir().unwrap();
    copy_bundled(root.path());
    let stamped = || {
        let operation = Catalogue::load(root.path()).unwrap().operation("MoveIn", None).unwrap();
        let mut request = operation.request().sample();
        request.remove(HEADER);
        Stamp::new(&Party::example()).apply(operation.request(), &mut request);
        assert_eq!(operation.request().validate(&request), []);
        request.children[0].children.iter().map(|field| field.name.clone()).collect::<Vec<_>>()
    };
    assert_eq!(stamped(), ["CreationTimestamp", "MessageID", "Destination", "Source"]);

    edit(&root.path().join("Header.xsd"), |xsd| {
        let mut lines: Vec<_> = xsd.lines().collect();
        let position = |name: &str| lines.iter().position(|line| line.contains(&format!("name=\"{name}\""))).unwrap();
        let fields = position("ContentHash")..=position("Source");
        lines[fields].sort_unstable();
        lines.join("\n")
    });
    assert_eq!(stamped(), ["CreationTimestamp", "Destination", "MessageID", "Source"]);
}

#[test]
fn a_json_key_cannot_become_markup_where_the_schema_takes_anything() {
    let root = tempdir().unwrap();
    copy_bundled(root.path());
    edit(&root.path().join("Header.xsd"), |xsd| xsd.replace(r#""DocumentID" type="xs:string""#, r#""DocumentID""#));
    let operation = Catalogue::load(root.path()).unwrap().operation("MoveIn", None).unwrap();
    let shape = operation.request().child(HEADER).unwrap().child("DocumentID").unwrap();
    let violations = |json| shape.validate(&from_json(shape, json));
    assert_eq!(violations(r#"{"a": {"@b": 1}}"#), []);
    for json in [r#"{"a/><b": 1}"#, r#"{"a": {"@b='1' c": 1}}"#] {
        assert!(violations(json)[0].cause.contains("not an XML name"));
    }
}

fn copy_bundled(folder: &Path) -> Vec<PathBuf> {
    fs::create_dir_all(folder).unwrap();
    let copy = |entry: fs::DirEntry| {
        let copy = folder.join(entry.file_name());
        fs::copy(entry.path(), &copy).unwrap();
        copy
    };
    fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/bundled")).unwrap().map(Result::unwrap).map(copy).collect()
}

fn edit(file: &Path, change: impl Fn(&str) -> String) {
    fs::write(file, change(&fs::read_to_string(file).unwrap())).unwrap();
}
