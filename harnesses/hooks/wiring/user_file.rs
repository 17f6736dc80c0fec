//! A configuration file of the user's that the pack has to share.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use host_shim::Home;
use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Map, Value, json};
use sys::files;
use toml_edit::DocumentMut;

/// These files can hold keys.
const PRIVATE: u32 = 0o600;
const BOM: &str = "\u{feff}";

pub struct UserFile {
    pub path: PathBuf,
    /// The file as the pack first found it, so that `uninstall` can leave the very same bytes.
    original: PathBuf,
}

/// What the file holds.
pub trait Format: Sized {
    fn parse(text: &str) -> Result<Self>;
    fn print(&self, earlier: &str) -> Result<String>;
    /// Without layout or comments.
    fn meaning(&self) -> Result<Value>;
}

impl UserFile {
    pub fn new(home: &Home, path: PathBuf) -> Self {
        let original = home.pack_dir().join("originals").join(files::name(&path));
        Self { path, original }
    }

    /// A missing file reads as an empty one.
    pub fn read<F: Format>(&self) -> Result<F> {
        let text = files::read_text(&self.path)?.unwrap_or_default();
        F::parse(&text).with_context(|| self.cannot_use())
    }

    /// Whether `change` would leave the meaning as it is. It gets the file and its original.
    pub fn is_settled<F: Format>(&self, change: impl Fn(&mut F, &F) -> Result<()>) -> Result<bool> {
        Ok(self.changed(change)?.meaning()? == self.read::<F>()?.meaning()?)
    }

    pub fn edit<F: Format>(&self, change: impl Fn(&mut F, &F) -> Result<()>) -> Result<()> {
        if self.is_settled(&change)? {
            return Ok(());
        }
        if !self.original.exists() {
            files::write(&self.original, &self.bytes()?, PRIVATE)?;
        }
        self.save(&self.changed(change)?)
    }

    /// `undo` takes the pack's entries out. The user's own changes since then stay.
    pub fn give_back<F: Format>(&self, undo: impl Fn(&mut F, &F) -> Result<()>) -> Result<()> {
        let undone = self.changed(&undo)?;
        let original = fs::read(&self.original).ok();
        let layout = self.original_text()?;
        let untouched = undone.print(&layout)?.trim() == F::parse(&layout)?.print(&layout)?.trim();
        match original.filter(|_| untouched) {
            Some(original) if original.is_empty() && self.path.is_symlink() => {
                self.save(&undone)?
            }
            Some(original) if original.is_empty() => files::remove(&self.path)?,
            Some(original) => self.write(&original)?,
            None if self.is_settled(&undo)? => {}
            None => self.save(&undone)?,
        }
        files::remove(&self.original)?;
        // Fails, as it should, while another file's original is there.
        let _ = fs::remove_dir(self.original.parent().expect("a folder"));
        Ok(())
    }

    fn changed<F: Format>(&self, change: impl Fn(&mut F, &F) -> Result<()>) -> Result<F> {
        let mut content = self.read()?;
        let original = F::parse(&self.original_text()?)?;
        change(&mut content, &original).with_context(|| self.cannot_use())?;
        Ok(content)
    }

    fn original_text(&self) -> Result<String> {
        let kept = files::read_text(&self.original)?;
        Ok(kept.or(files::read_text(&self.path)?).unwrap_or_default())
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        match self.path.exists() {
            true => files::read(&self.path),
            false => Ok(Vec::new()),
        }
    }

    /// With the line endings and byte-order mark that the file has now.
    fn save(&self, content: &impl Format) -> Result<()> {
        let earlier = String::from_utf8(self.bytes()?)?;
        let mut text = content.print(&earlier)?;
        if earlier.contains("\r\n") {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if earlier.starts_with(BOM) {
            text.insert_str(0, BOM);
        }
        self.write(text.as_bytes())
    }

    /// Through a link, since people keep these files in a repository of dotfiles.
    fn write(&self, content: &[u8]) -> Result<()> {
        let target = self.path.canonicalize().unwrap_or(self.path.clone());
        let mode = fs::metadata(&target).map_or(PRIVATE, |file| file.permissions().mode() & 0o777);
        files::write(&target, content, mode)
    }

    fn cannot_use(&self) -> String {
        format!("{} must be corrected first", self.path.display())
    }
}

/// JavaScript writes half a surrogate pair where it cuts a string, and serde_json refuses that. So
/// this noncharacter stands for the `\u` of each surrogate between reading and printing.
const SURROGATE: &str = "\u{fdd0}";

impl Format for Value {
    fn parse(text: &str) -> Result<Self> {
        // Splitting first keeps an escaped backslash from starting an escape.
        let hide = |part: &str| {
            (0xd8..=0xdf).fold(part.to_owned(), |part, high| {
                part.replace(&format!("\\u{high:x}"), &format!("{SURROGATE}{high:x}"))
            })
        };
        let parts: Vec<_> = text.split("\\\\").map(hide).collect();
        match text.trim() {
            "" => Ok(json!({})),
            _ => Ok(serde_json::from_str(&parts.join("\\\\"))?),
        }
    }

    fn print(&self, earlier: &str) -> Result<String> {
        let mut indents = earlier
            .lines()
            .map(|line| &line[..line.len() - line.trim_start().len()]);
        let indent = indents.find(|indent| !indent.is_empty()).unwrap_or("  ");
        let formatter = PrettyFormatter::with_indent(indent.as_bytes());
        let mut printer = serde_json::Serializer::with_formatter(Vec::new(), formatter);
        self.serialize(&mut printer)?;
        Ok(String::from_utf8(printer.into_inner())?.replace(SURROGATE, "\\u") + "\n")
    }

    fn meaning(&self) -> Result<Value> {
        Ok(self.clone())
    }
}

impl Format for DocumentMut {
    fn parse(text: &str) -> Result<Self> {
        Ok(text.parse()?)
    }

    fn print(&self, _earlier: &str) -> Result<String> {
        Ok(self.to_string())
    }

    fn meaning(&self) -> Result<Value> {
        Ok(toml::from_str(&self.to_string())?)
    }
}

/// Removes the lists and objects that are empty now, and that the original did not have.
pub fn drop_emptied(content: &mut Value, original: &Value, key: &str) {
    let Some(child) = content.get_mut(key) else {
        return;
    };
    let original = &original[key];
    let keys = child.as_object().into_iter().flat_map(Map::keys);
    for key in keys.cloned().collect::<Vec<_>>() {
        if child[&key] == json!([]) {
            drop_emptied(child, original, &key);
        }
    }
    if original.is_null() && (*child == json!([]) || *child == json!({})) {
        let parent = content.as_object_mut().expect("it has the key");
        parent.shift_remove(key);
    }
}
