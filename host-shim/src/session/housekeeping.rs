//! Keeps a home that is used for years from growing for years.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;

use super::Session;

const DAY_MS: u64 = 86_400_000;

impl Session {
    pub(super) fn keep_house(&mut self) -> Result<()> {
        // With settings that cannot be read, the user may want more kept than the default.
        let (Ok(settings), false) = (self.pack.config.host(), self.is_scratch) else {
            return Ok(());
        };
        let cutoff_ms = self
            .machine
            .now_ms()
            .saturating_sub(u64::from(settings.keep_days.max(1)) * DAY_MS);
        let store = self.store()?;
        store.transaction(|| store.prune(cutoff_ms))?;
        for holder in store.holders(&self.conversation.id)? {
            // After a change of build, nothing else would ever release it.
            if !self
                .pack
                .extensions
                .iter()
                .any(|extension| extension.entry.name == holder)
            {
                store.set_hold(
                    crate::store::Owner {
                        component: &holder,
                        ..self.shim()
                    },
                    false,
                )?;
            }
        }

        let cutoff = UNIX_EPOCH + Duration::from_millis(cutoff_ms);
        let folders = [self.pack.home.logs(), self.pack.home.incidents()];
        for file in folders
            .iter()
            .flat_map(std::fs::read_dir)
            .flatten()
            .flatten()
        {
            let is_old = file
                .metadata()
                .and_then(|metadata| metadata.modified())
                .is_ok_and(|modified| modified < cutoff);
            let path = file.path();
            if is_old
                && store
                    .process(&path.file_prefix().unwrap_or_default().to_string_lossy())?
                    .is_none()
            {
                // Another conversation that opens now removes the same files.
                let _ = std::fs::remove_file(path);
            }
        }
        Ok(())
    }
}
