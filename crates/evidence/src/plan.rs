//! Ticks and unticks a plan's boxes, and leaves every other byte as the person saved it.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use seams::evidence::LineEdit;
use sys::files;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn edit(plan: &Path, edits: &[LineEdit]) -> Result<()> {
    let plan = plan.canonicalize()?;
    let mut content = files::read(&plan)?;
    let mut starts = vec![if content.starts_with(BYTE_ORDER_MARK) {
        BYTE_ORDER_MARK.len()
    } else {
        0
    }];
    for (index, byte) in content.iter().enumerate() {
        if *byte == b'\n' || *byte == b'\r' && content.get(index + 1) != Some(&b'\n') {
            starts.push(index + 1);
        }
    }
    let mut edits: Vec<&LineEdit> = edits.iter().collect();
    edits.sort_by_key(|edit| edit.line);
    for LineEdit { line, old, new } in edits.into_iter().rev() {
        if let Some(&start) = starts.get(*line)
            && content[start..].starts_with(old.as_bytes())
        {
            content.splice(start..start + old.len(), new.bytes());
        }
    }
    files::write(&plan, &content, plan.metadata()?.permissions().mode())
}
