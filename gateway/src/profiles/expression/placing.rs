//! Escaping that depends on where a value ends up, which is known only once the template has been rendered.

/// Tells values from the author's own text. No escaped value holds it.
pub const MARK: char = '\u{1}';

const CSV_SEPARATORS: [char; 5] = [',', ';', '\t', '\r', '\n'];

/// Each value is JSON between two marks. Inside a string it loses its own quotes.
pub fn in_json(marked: &str) -> String {
    let (mut json, mut in_string, mut escaped) = (String::with_capacity(marked.len()), false, false);
    for (index, piece) in marked.split(MARK).enumerate() {
        if index % 2 == 0 {
            for character in piece.chars() {
                in_string ^= character == '"' && !escaped;
                escaped = character == '\\' && !escaped;
            }
            json += piece;
        } else if !in_string {
            json += piece;
        } else if piece != "null" {
            let quoted =
                if piece.starts_with('"') { piece.to_owned() } else { serde_json::Value::from(piece).to_string() };
            json += quoted.get(1..quoted.len() - 1).unwrap_or_default();
        }
    }
    json
}

/// Each value is text between two marks. It may be a whole cell or part of one, in the author's quotes or not.
pub fn in_csv(marked: &str) -> String {
    let (mut csv, mut cell) = (String::with_capacity(marked.len()), Cell::default());
    for (index, piece) in marked.split(MARK).enumerate() {
        if index % 2 == 1 {
            cell.add_value(piece);
            continue;
        }
        for character in piece.chars() {
            if !cell.in_quotes && CSV_SEPARATORS.contains(&character) {
                csv += &std::mem::take(&mut cell).finish();
                csv.push(character);
            } else {
                cell.add_literal(character);
            }
        }
    }
    csv + &cell.finish()
}

/// Marks each part of a path that a value has a share in.
pub fn mark_parts(value: &str) -> String {
    format!("{MARK}{}", value.replace('/', &format!("/{MARK}")).replace('\\', &format!("\\{MARK}")))
}

/// Each value was checked alone; this checks what they make together, and what `safe` let through.
pub fn in_path(marked: &str) -> Result<String, &'static str> {
    let strays = |part: String| {
        matches!(&*part, "" | "." | "..") || part.contains(char::is_control) || (cfg!(windows) && part.contains(':'))
    };
    if marked.split(['/', '\\']).filter(|part| part.contains(MARK)).map(|part| part.replace(MARK, "")).any(strays) {
        return Err("the path has an empty part or would leave its folder; check the values in it");
    }
    Ok(marked.replace(MARK, ""))
}

#[derive(Default)]
struct Cell {
    /// Without the quotes around it, and with the ones inside it doubled.
    text: String,
    is_quoted: bool,
    in_quotes: bool,
    starts_with_value: bool,
}

impl Cell {
    fn add_value(&mut self, value: &str) {
        self.starts_with_value |= self.text.trim().is_empty() && !value.is_empty();
        self.text += &value.replace('"', "\"\"");
    }

    fn add_literal(&mut self, character: char) {
        match character {
            '"' if self.in_quotes => self.in_quotes = false,
            '"' if self.is_quoted => {
                self.in_quotes = true;
                self.text += "\"\"";
            }
            '"' if self.text.trim().is_empty() => (self.is_quoted, self.in_quotes) = (true, true),
            '"' => self.text += "\"\"",
            _ => self.text.push(character),
        }
    }

    fn finish(mut self) -> String {
        // A spreadsheet would run a cell that starts like a formula.
        let is_number = self.text.trim().replace(',', ".").parse::<f64>().is_ok();
        if self.starts_with_value && self.text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number {
            self.text.insert(0, '\'');
        }
        let needs_quotes = self.is_quoted || self.text.contains(CSV_SEPARATORS) || self.text.contains('"');
        if needs_quotes { format!("\"{}\"", self.text) } else { self.text }
    }
}
