//! A home has stock settings, in a folder that its harness has never trusted. A test asks for the rest.

use std::fs;

use serde_json::json;

use crate::TestHome;
use crate::home::read_json;

/// pi and opencode allow all of these as they come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allow {
    /// Commands that change files. In Codex they may write only in the working folder and `TMPDIR`.
    Shell,
    /// The same, with only the guard between the shell and what it names.
    UnconfinedShell,
    /// Watchers, with no approval. Codex needs none.
    Watchers,
}

impl TestHome {
    /// Writes the settings by which a person would allow these.
    pub fn allowing(self, permissions: &[Allow]) -> Self {
        for permission in permissions {
            if self.env.contains_key("CODEX_HOME") {
                self.allow_in_codex(*permission);
            } else if self.env.contains_key("CLAUDE_CONFIG_DIR") {
                self.allow_in_claude_code(*permission);
            }
        }
        self
    }

    fn allow_in_codex(&self, permission: Allow) {
        let mode = match permission {
            Allow::Shell => "workspace-write",
            Allow::UnconfinedShell => "danger-full-access",
            Allow::Watchers => return,
        };
        let config = fs::read_to_string(self.dir.join("config.toml")).expect("a configuration");
        let work = json!(self.work);
        let config = format!(
            r#"approval_policy = "never"
sandbox_mode = "{mode}"
sandbox_workspace_write.exclude_slash_tmp = true
{config}
[projects.{work}]
trust_level = "trusted"
"#
        );
        self.write("config.toml", config);
    }

    fn allow_in_claude_code(&self, permission: Allow) {
        let rule = match permission {
            Allow::Shell | Allow::UnconfinedShell => "Bash",
            Allow::Watchers => "mcp__loop_pack",
        };
        self.merge_json("settings.json", json!({}));
        let settings = read_json(&self.dir.join("settings.json"));
        let rules = settings["permissions"]["allow"].as_array();
        let mut rules = rules.cloned().unwrap_or_default();
        rules.push(rule.into());
        self.merge_json("settings.json", json!({"permissions": {"allow": rules}}));
    }
}
