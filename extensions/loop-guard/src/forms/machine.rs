//! The shorter lists.

#[rustfmt::skip]
pub fn volume_wipes(program: &str) -> &'static [&'static str] {
    match program {
        "docker" | "podman" | "nerdctl" => &[
            "compose down -v|--volumes", "volume rm|remove|prune", "system prune --volumes", "system reset",
            "rm -a|--all !--filter", "container rm -a|--all !--filter",
        ],
        "docker-compose" | "podman-compose" | "sail" => &["down -v|--volumes"],
        _ => &[],
    }
}

#[rustfmt::skip]
pub fn repository_deletions(program: &str) -> &'static [&'static str] {
    match program {
        "gh" => &["repo delete"],
        "glab" => &["repo|project delete"],
        "hub" => &["delete"],
        _ => &[],
    }
}

/// Those that need no device among their arguments to be sure of.
#[rustfmt::skip]
pub fn disk_wipes(program: &str) -> &'static [&'static str] {
    match program {
        "diskutil" => &[
            "erase*|zeroDisk|randomDisk|secureErase|partitionDisk|reformat",
            "apfs deleteContainer|deleteVolume|eraseVolume",
        ],
        "zfs" | "zpool" => &["destroy !-n"],
        "lvremove" => &["* !-t !--test"],
        _ => &[],
    }
}

#[rustfmt::skip]
pub fn broad_kills(program: &str) -> &'static [&'static str] {
    match program {
        "tmux" => &["kill-server !-L !-S", "kill-server -L=default"],
        "pm2" => &["kill", "delete|del|stop all"],
        "killall5" => &[""],
        _ => &[],
    }
}

/// Those that print the user's own login.
#[rustfmt::skip]
pub fn secret_prints(program: &str) -> &'static [&'static str] {
    match program {
        "gh" => &["auth token", "auth status -t|--show-token"],
        "gcloud" => &["auth .. print-access-token|print-identity-token"],
        "az" => &["account get-access-token !--query=expires*"],
        "aws" => &["configure get *secret*|*token*", "configure export-credentials", "ecr get-login-password"],
        "heroku" => &["auth:token"],
        "fly" | "flyctl" => &["auth token"],
        "vault" => &["print token"],
        "kubectl" => &["config view --raw"],
        _ => &[],
    }
}
