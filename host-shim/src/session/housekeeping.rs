//! Keeps a home that is used for years from growing for years.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;

use super::Session;

const DAY_MS: u64 = 86_400_000;

impl Session {
    /// Deletes rows and files that are older than `keep_days`, and what dead supervisors and
    /// removed components left behind.
    pub(super) fn keep_house(&mut self) -> Result<()> {
        if self.is_scratch {
            return Ok(());
        }
        // With settings that cannot be read, the user may want more kept than the default.
        let Ok(settings) = self.pack.config.host() else {
            return Ok(());
        };
        let kept_ms = u64::from(settings.keep_days.max(1)) * DAY_MS;
        let cutoff_ms = self.machine.now_ms().saturating_sub(kept_ms);
        let store = self.store()?;
        store.transaction(|| store.prune(cutoff_ms))?;
        for component in store.components_deferring_wakes(&self.conversation.id)? {
            // After a change of build, nothing else would ever release the wakes that it deferred.
            let extensions = &self.pack.extensions;
            let is_in_build = extensions.iter().any(|it| it.entry.name == component);
            if !is_in_build {
                store.set_wakes_deferred(self.conversation.owner(&component), false)?;
            }
        }

        crate::supervisor::discard_unused_environments(&self.pack.home, &store)?;
        let cutoff = UNIX_EPOCH + Duration::from_millis(cutoff_ms);
        let home = &self.pack.home;
        let folders = [
            home.logs(),
            home.incidents(),
            home.remembered_projects(),
            home.records(),
        ];
        let listings = folders.iter().flat_map(std::fs::read_dir);
        for file in listings.flatten().flatten() {
            let path = file.path();
            let modified = file.metadata().and_then(|it| it.modified());
            let process = path.file_prefix().unwrap_or_default().to_string_lossy();
            if modified.is_ok_and(|at| at < cutoff) && store.process(&process)?.is_none() {
                // Another conversation that opens now removes the same files.
                let _ = sys::files::remove(&path);
            }
        }
        Ok(())
    }
}
