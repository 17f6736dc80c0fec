//! Rules that are in no build, and are known by their digests: the `pinned-rules` capability.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use sys::sha256_hex;
use wasmtime::component::InstancePre;
use wasmtime::{Result, format_err};

use super::capabilities::Capabilities;
use super::extension::{Guest, Hooks, explain, start};
use super::limits::{LARGE_INPUT_BYTES, refuel};
use super::{Loader, grants, precompiled};
use crate::wit::pinned_rules::{self, Failure, Pin};
use crate::wit::subjects::Subject;

/// A rule in Python is about 18 MiB.
const LARGEST_BYTES: u64 = 64 << 20;

/// Unwinds a component that needs a rule which has not been loaded, since that can be slow.
#[derive(Debug, thiserror::Error)]
#[error("it used a rule where none can be loaded")]
pub struct Unloaded(pub Pin);

/// A file's inode, size and time of change.
type Stamp = (u64, u64, i64, i64);

pub struct Pinned {
    pub pin: Pin,
    /// That of its file, from before it was read.
    stamp: Option<Stamp>,
    linked: Result<InstancePre<Capabilities>, Failure>,
    live: Option<(Hooks, Guest)>,
}

impl Pinned {
    /// A failure is kept, and met by each call until the file changes.
    pub fn load(loader: &Loader, pin: Pin) -> Self {
        Self {
            stamp: stamp(&pin),
            linked: link(loader, &pin),
            live: None,
            pin,
        }
    }

    pub fn has_changed(&self) -> bool {
        stamp(&self.pin) != self.stamp
    }

    /// Makes sure that there is an instance, which has taken its settings.
    pub fn prepare(&mut self) -> Result<&mut (Hooks, Guest), Failure> {
        let linked = self.linked.as_ref().map_err(Failure::clone)?;
        let live = match self.live.take() {
            Some(live) => live,
            None => instantiate(linked, &self.pin).map_err(fault)?,
        };
        Ok(self.live.insert(live))
    }

    pub fn judge(&mut self, subject: &Subject) -> Result<Option<String>, Failure> {
        let input_bytes = subject.call.arguments.len();
        let (hooks, guest) = self.prepare()?;
        let judge = hooks
            .judge
            .as_ref()
            .expect("only a rule with `judge` loads");
        let outcome = refuel(guest, input_bytes).and_then(|()| judge.call_judge(guest, subject));
        if outcome.is_err() || input_bytes > LARGE_INPUT_BYTES {
            self.live = None;
        }
        outcome.map_err(fault)
    }
}

fn fault(error: wasmtime::Error) -> Failure {
    Failure::Fault(explain(&error))
}

fn stamp(pin: &Pin) -> Option<Stamp> {
    let found = fs::metadata(pin.file.as_ref()?).ok()?;
    Some((found.ino(), found.len(), found.ctime(), found.ctime_nsec()))
}

fn link(loader: &Loader, pin: &Pin) -> Result<InstancePre<Capabilities>, Failure> {
    // The digest becomes part of a file's name.
    if pin.sha256.len() != 64 || !pin.sha256.bytes().all(|it| it.is_ascii_hexdigit()) {
        return Err(Failure::Mismatch);
    }
    let wasm = pin.file.as_deref().map(read).transpose()?;
    if wasm
        .as_ref()
        .is_some_and(|wasm| sha256_hex(wasm) != pin.sha256)
    {
        return Err(Failure::Mismatch);
    }
    let linking = || {
        let wasm = || wasm.ok_or(anyhow::anyhow!("it is no longer in the cache"));
        let component =
            precompiled::load(loader.linker.engine(), &loader.cache, &pin.sha256, wasm)?;
        grants::check(&component, &[])?;
        anyhow::ensure!(
            grants::exports(&component, "judge"),
            "it does not export `judge`"
        );
        Ok(loader.linker.instantiate_pre(&component)?)
    };
    linking().map_err(|error| Failure::Fault(format!("cannot be loaded: {error:#}")))
}

fn read(path: &str) -> Result<Vec<u8>, Failure> {
    // Opening a FIFO would otherwise block.
    let opened = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path);
    let mut file = opened.map_err(|_| Failure::Unreadable)?;
    let fits = |found: fs::Metadata| found.is_file() && found.len() <= LARGEST_BYTES;
    let mut wasm = Vec::new();
    match file.metadata().is_ok_and(fits) && file.read_to_end(&mut wasm).is_ok() {
        true => Ok(wasm),
        false => Err(Failure::Unreadable),
    }
}

fn instantiate(linked: &InstancePre<Capabilities>, pin: &Pin) -> Result<(Hooks, Guest)> {
    let (hooks, mut guest) = start(linked, "")?;
    match hooks.setup.call_configure(&mut guest, &pin.settings)? {
        Ok(_warnings) => Ok((hooks, guest)),
        Err(rejection) => Err(format_err!("it cannot use its settings: {rejection}")),
    }
}

impl pinned_rules::Host for Capabilities {
    fn load(&mut self, pin: Pin) -> Result<Result<(), Failure>> {
        let (scope, _) = self.spend(pin.settings.len())?;
        let outcome = scope.rules.ask_pinned(pin, None)?;
        Ok(outcome.map(drop))
    }

    fn judge(&mut self, pin: Pin, subject: Subject) -> Result<Result<Option<String>, Failure>> {
        let (scope, _) = self.spend(pin.settings.len())?;
        scope.rules.ask_pinned(pin, Some(&subject))
    }
}
