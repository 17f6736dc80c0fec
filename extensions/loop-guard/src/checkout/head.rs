//! The branch that a command would find checked out, after the commands before it.

use rule_sdk::{Certainty, Git};
use shell::programs::{self, git_arguments};

use super::{Checkout, folder_of};
use crate::step::Step;

/// A text that changes branch more often than this is not followed.
const MOST_SWITCHES: usize = 4;

#[derive(Clone, PartialEq)]
pub enum Head {
    On(String),
    /// On a branch that the same text makes.
    OnNew(String),
    Detached,
}

impl Head {
    pub fn branch(&self) -> Option<&str> {
        match self {
            Self::On(name) | Self::OnNew(name) => Some(name),
            Self::Detached => None,
        }
    }
}

enum Switch {
    None,
    To(Head),
    /// `git checkout NAME`, where the name may be a file's.
    Perhaps(Head),
    Unknown,
}

impl Checkout<'_> {
    pub fn head(&self) -> Head {
        let full = self.symbolic_ref("HEAD").unwrap_or_default();
        full.strip_prefix("refs/heads/")
            .map_or(Head::Detached, |name| Head::On(name.into()))
    }

    /// Each that is possible, since a change of branch can fail. Nothing if the text does not show it.
    pub fn heads_at(&self, step: Step) -> Option<Vec<Head>> {
        let mut heads = vec![self.head()];
        let switches = step.earlier().map(|earlier| (earlier, switch(earlier)));
        let switches = switches.filter(|(_, switch)| !matches!(switch, Switch::None));
        for (count, (earlier, switch)) in switches.enumerate() {
            if count == MOST_SWITCHES {
                return None;
            }
            if self.is_apart_from(earlier) {
                continue;
            }
            let (head, has_happened) = match switch {
                Switch::To(Head::OnNew(name))
                    if !step.follows(earlier) && earlier.always_runs() =>
                {
                    let is_free = !self.has_ref(&format!("refs/heads/{name}"))?;
                    (Head::OnNew(name), is_free)
                }
                Switch::To(head) => (head, step.follows(earlier)),
                Switch::Perhaps(head) => {
                    let as_file = format!("{}/{}", self.folder, head.branch()?);
                    (
                        head,
                        step.follows(earlier) && self.world.entry_at(&as_file).is_none(),
                    )
                }
                Switch::None | Switch::Unknown => return None,
            };
            if has_happened {
                heads.clear();
            }
            heads.push(head);
        }
        Some(heads)
    }

    /// Whether a git command certainly acts on another checkout.
    fn is_apart_from(&self, step: Step) -> bool {
        let folder = Git::of(&step).and_then(|git| folder_of(step, &git));
        let other = folder.and_then(|folder| Checkout::around(self.world, &folder));
        step.remote || other.is_some_and(|other| other.top != self.top)
    }
}

fn switch(step: Step) -> Switch {
    let Some(git) = Git::of(&step) else {
        let switches = matches!(step.program.as_str(), "gh" | "glab")
            && programs::arguments(&step).starts_with("pr|mr checkout|merge");
        return if switches {
            Switch::Unknown
        } else {
            Switch::None
        };
    };
    let given = git_arguments(&git);
    match git.subcommand {
        "checkout" | "switch" => {}
        "branch" if given.has("-m -M --move") => return Switch::Unknown,
        "rebase" | "symbolic-ref" if given.operands.len() > 1 && !given.has("--onto") => {
            return Switch::Unknown;
        }
        "rebase" if given.operands.len() > 2 => return Switch::Unknown,
        _ => return Switch::None,
    }
    if let Some(flag) = given
        .all("-b -B -c -C --create --force-create --orphan")
        .next_back()
    {
        // `fix/$(date +%s)` keeps its spelling, which shows what it is not.
        return match flag.value {
            Some(name) if !name.starts_with(['$', '`']) => Switch::To(Head::OnNew(name.into())),
            _ => Switch::Unknown,
        };
    }
    let names_files = given
        .dashes
        .is_some_and(|before| before < given.operands.len());
    match given.operands[..] {
        _ if names_files => Switch::None,
        _ if given.has("-d --detach") => Switch::To(Head::Detached),
        [name] if name.certainty != Certainty::Literal || name.text.starts_with(['-', '@']) => {
            Switch::Unknown
        }
        [name] if given.has("-t --track") => match name.text.split_once('/') {
            Some((_, branch)) => Switch::To(Head::OnNew(branch.into())),
            None => Switch::Unknown,
        },
        [name] if git.subcommand == "switch" => Switch::To(Head::On(name.text.clone())),
        [name] if name.text != "HEAD" => Switch::Perhaps(Head::On(name.text.clone())),
        _ => Switch::None,
    }
}
