//! Workbooks that are large, damaged or made to take memory.

use std::io::Write;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

use crate::support::documents::move_ins;
use crate::support::{Workspace, heavy_turn, size};

const VALIDATE: &str = "validate --operation MoveIn moves.xlsx";

/// A part of a zip file.
struct Part {
    name: &'static str,
    packed: Vec<u8>,
    crc: u32,
    declared_size: u32,
}

impl Part {
    fn of(name: &'static str, content: &str) -> Self {
        Self::repeating(name, content, 1)
    }

    /// After a flush the packed blocks can be repeated too, which is quick.
    fn repeating(name: &'static str, content: &str, times: usize) -> Self {
        let (mut encoder, mut once, mut crc) =
            (DeflateEncoder::new(Vec::new(), Compression::fast()), Crc::new(), Crc::new());
        encoder.write_all(content.as_bytes()).and_then(|()| encoder.flush()).unwrap();
        once.update(content.as_bytes());
        (0..times).for_each(|_| crc.combine(&once));
        let packed = [encoder.get_ref().repeat(times), vec![3, 0]].concat();
        Self { name, packed, crc: crc.sum(), declared_size: crc.amount() }
    }
}

fn zip(parts: &[Part]) -> Vec<u8> {
    let (mut file, mut directory) = (Vec::new(), Vec::new());
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    for Part { name, packed, crc, declared_size } in parts {
        let sizes = words(&[0x21_0000, *crc, packed.len() as u32, *declared_size, name.len() as u32]);
        let header = [&[20, 0, 0, 0, 8, 0], &sizes[..]].concat();
        directory.extend(
            [b"PK\x01\x02\x14\0", &header[..], &[0; 10], &words(&[file.len() as u32]), name.as_bytes()].concat(),
        );
        file.extend([b"PK\x03\x04", &header[..], name.as_bytes(), packed].concat());
    }
    let end = words(&[0x0605_4b50, 0, parts.len() as u32 * 0x1_0001, directory.len() as u32, file.len() as u32]);
    [file, directory, end, vec![0, 0]].concat()
}

/// With one sheet of these `<row>` elements, and these shared texts.
fn workbook(rows: &str, texts: &str) -> Vec<Part> {
    let relation = |kind, target| {
        format!("<Relationships><Relationship Id='r' Type='x/relationships/{kind}' Target='{target}'/></Relationships>")
    };
    vec![
        Part::of("_rels/.rels", &relation("officeDocument", "xl/workbook.xml")),
        Part::of("xl/_rels/workbook.xml.rels", &relation("worksheet", "sheet.xml")),
        Part::of("xl/workbook.xml", "<workbook><sheets><sheet name='A' r:id='r'/></sheets></workbook>"),
        Part::of("xl/sheet.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
        Part::of("xl/sharedStrings.xml", &format!("<sst>{texts}</sst>")),
    ]
}

/// As Excel writes it, but sharing no text.
fn move_in_workbook(count: usize, more_rows: &str) -> Vec<Part> {
    let (mut rows, mut texts, mut indexes) = (String::new(), String::new(), 0..);
    for line in move_ins(0..count, "A").lines() {
        texts.extend(line.split(',').map(|text| format!("<si><t>{text}</t></si>")));
        let cells = line.split(',').zip(&mut indexes).map(|(_, index)| format!("<c t='s'><v>{index}</v></c>"));
        rows += &format!("<row>{}</row>", String::from_iter(cells));
    }
    workbook(&(rows + more_rows), &texts)
}

#[test]
fn a_workbook_that_unpacks_past_the_limit_is_refused_whatever_size_it_declares() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    for declared_size in [400 << 20, 1000] {
        let mut parts = move_in_workbook(1, "");
        parts.push(Part { declared_size, ..Part::repeating("xl/more.xml", &" ".repeat(1 << 20), 400) });
        let refusal = workspace.write("moves.xlsx", zip(&parts)).run(VALIDATE).exits(2);
        refusal.says(if declared_size > 1000 {
            "unpacked, the workbook is over the limit of 160 MiB"
        } else {
            "larger than its declared"
        });
    }
}

#[test]
fn far_cells_and_shared_texts_cost_no_more_than_they_hold() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    let validate = |parts: Vec<Part>| workspace.write("moves.xlsx", zip(&parts)).run(VALIDATE);

    validate(move_in_workbook(1, "<row r='1048576'><c r='XFD1048576' s='0'/></row>")).exits(0).says("1 valid row");
    validate(move_in_workbook(1, "<row><c r='XFD1048576'><v>1</v></c></row>"))
        .exits(2)
        .says(":1048576: there are over 1000");
    let (rows, text) =
        ("<row><c t='s'><v>0</v></c></row>".repeat(5000), format!("<si><t>{}</t></si>", "x".repeat(32_000)));
    validate(workbook(&rows, &text)).exits(2).says("over the limit of 32 MiB of text");
    validate(workbook("", &format!("<si><t>{}</t></si>", "x".repeat(2 << 20)))).exits(2).says("1 MiB in one cell");
}

#[test]
fn a_file_that_is_no_whole_workbook_is_refused_with_its_cause() {
    let (workspace, whole) = (Workspace::new("http://127.0.0.1:1"), zip(&move_in_workbook(1, "")));
    let stream = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes);
    for (bytes, cause) in [
        (whole[..whole.len() / 2].to_vec(), "damaged or not whole"),
        (zip(&workbook("<row><c t='s'><v>7</v></c></row>", "")), "damaged or not whole"),
        (zip(&workbook("", "")), "the workbook is empty"),
        (zip(&[Part::of("moves.csv", "a,b")]), "a zip file but no workbook"),
        (b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1".iter().copied().chain(stream).collect(), "without a password"),
        (move_ins(0..1, "A").into(), "not an XLSX workbook"),
    ] {
        workspace.write("moves.xlsx", bytes).run(VALIDATE).exits(2).says(cause);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_workbook_of_100_000_rows_is_read_under_200_mb() {
    let (_turn, count) = (heavy_turn(), size(5000, 100_000));
    let workspace = Workspace::new("http://127.0.0.1:1");
    let served = workspace.serve();
    let peak_after = |count| {
        served
            .post("/v1/validate?operation=MoveIn", zip(&move_in_workbook(count, "")))
            .is(200)
            .says(&format!("\"rows\":{count}"));
        served.process.status_figure("VmHWM")
    };

    let (before, peak) = (peak_after(1), peak_after(count));

    assert!(
        before + (peak - before) * (100_000 / count as u64) < 200_000,
        "{before} kB, and {peak} kB after {count} rows"
    );
}
