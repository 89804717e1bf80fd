//! The file of connections.

use edsn_simulator::Register;

use crate::support::{GRID, HOME};

fn connection() -> String {
    format!("[[connection]]\r\nean = '{HOME}'\r\ngrid_operator = '{GRID}'\r\n")
}

fn load(bytes: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("market.toml");
    std::fs::write(&file, bytes).unwrap();
    Register::load(&file).map(|register| format!("{register:?}")).map_err(|error| error.to_string())
}

#[test]
fn a_file_is_read_as_windows_saves_it() {
    let marked = format!("\u{feff}{}", connection());
    let clean = Ok(load(connection().replace('\r', "")).unwrap());
    assert_eq!(load(&marked), clean);
    assert_eq!(load(marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), clean);
}

#[test]
fn a_mistake_is_refused_with_its_line() {
    for (text, place, cause) in [
        (connection().replace(HOME, "12"), "line 2", "18 digits"),
        (connection().replace(GRID, "12"), "line 3", "13 digits"),
        (connection() + "suplier = '1'", "line 4", "`supplier`"),
        (connection() + "product = 'water'", "line 4", "GAS"),
        (connection().repeat(2), "line 5", "listed twice"),
        (String::new(), "line 1", "connection"),
    ] {
        let error = load(text).unwrap_err();
        assert!(error.contains(&format!("market.toml: {place}")) && error.contains(cause), "{error}");
    }
}
