//! Turns a loop's access into what its harness is started with, and tries the fence.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use harnesses::Harness;
use harnesses::driver::Rights;
use host_shim::{Home, create_private_dir};
use sys::child;
use sys::fence::{self, Enforcer, Fence};
use sys::processes::LOOP_MARK;
use tempfile::TempDir;

use crate::order::Access;
use crate::run::Run;

const TRIAL_LIMIT: Duration = Duration::from_secs(30);
const NO_FENCE: &str = "`--access project` needs a write fence, and none can be had here. \
    `--access full` runs with none";

/// Lasts for as long as one runner has the loop.
pub struct Grant {
    access: Access,
    pub fence: Option<Fence>,
    pub scratch: TempDir,
    pub environment: Vec<(&'static str, String)>,
}

impl Grant {
    pub fn of(run: &Run, home: &Home, harness: &dyn Harness, folder: &Path) -> Result<Self> {
        let mut grant = Self::unfenced(run, home)?;
        if run.access == Access::Project {
            // One that was given on an earlier night may have gone.
            let given = run.writable.iter().filter(|path| path.exists()).cloned();
            let (enforcer, needed) = fence_needs(home, harness)?;
            let added: Vec<PathBuf> = given.chain(needed).collect();
            grant.raise(Fence::around(folder, &added, enforcer)?, run)?;
        }
        Ok(grant)
    }

    /// For a reviewer, which may write only in a temporary folder of its own.
    pub fn to_read(run: &Run, home: &Home, harness: &dyn Harness) -> Result<Self> {
        let mut grant = Self::unfenced(run, home)?;
        let (enforcer, needed) = fence_needs(home, harness)?;
        let writable = needed.iter().map(|it| it.canonicalize());
        let fence = Fence {
            writable: writable.collect::<Result<_, _>>()?,
            sealed: Vec::new(),
            enforcer,
        };
        grant.raise(fence, run)?;
        Ok(grant)
    }

    fn unfenced(run: &Run, home: &Home) -> Result<Self> {
        let runs_folder = home.pack_dir().join("runs");
        create_private_dir(&runs_folder)?;
        Ok(Self {
            access: run.access,
            fence: None,
            scratch: tempfile::tempdir_in(runs_folder)?,
            environment: vec![(LOOP_MARK, run.mark.clone())],
        })
    }

    fn raise(&mut self, mut fence: Fence, run: &Run) -> Result<()> {
        // The temporary folder stays closed if the person's home is inside it.
        let temporary = std::env::temp_dir().canonicalize()?;
        if !fence.allows(&temporary) {
            let own = temporary.join(format!("loop-pack-{}", run.mark));
            create_private_dir(&own)?;
            self.environment.push(("TMPDIR", own.display().to_string()));
            fence.writable.push(own);
        }
        if fence.enforcer != Enforcer::Harness {
            fence.write_shells(self.scratch.path())?;
            let shells = self.scratch.path().display().to_string();
            self.environment.push((fence::FENCED_SHELLS, shells));
        }
        self.environment.push((fence::VARIABLE, fence.to_json()));
        self.fence = Some(fence);
        Ok(())
    }

    pub fn rights(&self) -> Rights<'_> {
        match (&self.fence, self.access) {
            (Some(fence), _) => Rights::Fenced(fence),
            (None, Access::Own) => Rights::Own,
            (None, Access::Full | Access::Project) => Rights::Full,
        }
    }

    /// Fails unless a command behind the fence can write in `folder`, and cannot outside it.
    /// `sandbox` is what puts a command in the harness's own.
    pub fn try_fence(&self, sandbox: &[String], folder: &Path) -> Result<()> {
        let Some(fence) = &self.fence else {
            return Ok(());
        };
        let inside = folder.join(format!(".loop-pack-{}", host_shim::store::fresh_id()));
        let outside = self.scratch.path().canonicalize()?.join("outside");
        let script = r#"(echo > "$2") 2>/dev/null; echo > "$1""#;
        let shell = ["sh", "-c", script, "sh"].map(String::from);
        let words = [sandbox, &fence.prefix(), &shell].concat();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).arg(&inside).arg(&outside);
        let tried = child::run(command.current_dir(folder), TRIAL_LIMIT);
        let _ = fs::remove_file(inside);
        tried.context(NO_FENCE)?;
        ensure!(
            !outside.exists() || fence.allows(&outside),
            "{NO_FENCE}: a write outside it went through"
        );
        Ok(())
    }
}

/// Who enforces a fence for this harness, and the folders that it must have open, which are made.
fn fence_needs(home: &Home, harness: &dyn Harness) -> Result<(Enforcer, Vec<PathBuf>)> {
    let needs = harness.fence_needs(home);
    for own in &needs.folders {
        create_private_dir(own)?;
    }
    let enforcer = match needs.has_sandbox {
        true => Enforcer::Harness,
        false => Enforcer::Program(home.current().join("bin/loop-pack").canonicalize()?),
    };
    Ok((enforcer, needs.folders))
}
