//! Writes the files of a reply to a folder.

use std::io::Write;
use std::path::Path;

use edsn_schemas::Attachment;

use super::render::output;
use crate::error::{Error, Result};
use crate::model::Task;
use crate::store::Store;

pub async fn save(store: &Store, task: &Task, folder: &Path) -> Result<()> {
    for (file, number) in task.reply_attachments.iter().zip(1..) {
        let (name, bytes) = (safe_name(&Attachment::name_in(&file.content_id)), store.body(&file.body).await?);
        let free = Some(folder.join(&name)).filter(|path| !name.is_empty() && !path.exists());
        let path = free.unwrap_or_else(|| folder.join(format!("{}-{number}-{name}", task.id)));
        let written =
            std::fs::create_dir_all(folder).and_then(|()| std::fs::File::create_new(&path)?.write_all(&bytes));
        written.map_err(Error::io(format!("write {}", path.display())))?;
        output::note(format_args!("wrote {}", path.display()));
    }
    Ok(())
}

/// The name is the sender's, and must not leave the folder or hide in it.
fn safe_name(name: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || " .-_@()".contains(character);
    let plain = name.replace(|character| !is_plain(character), "_");
    let plain = plain.trim_matches(['.', ' ']);
    plain[..plain.floor_char_boundary(200)].to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_in_its_folder() {
        assert_eq!(
            ["../../etc/x", "C:\\x", "..", "één.csv"].map(super::safe_name),
            ["_.._etc_x", "C__x", "", "één.csv"]
        );
    }
}
