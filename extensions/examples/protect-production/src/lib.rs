//! Blocks `terraform destroy`, `kubectl delete` and `helm uninstall` against production.
//!
//! A rule sees only the call, so a context or workspace that an earlier call selected is unknown.

use rule_sdk::{Command, CommandExt, Rule, Subject, Syntax};
use serde::Deserialize;

const TERRAFORM: Syntax = Syntax::go("--chdir --var --var-file --target");
const KUBERNETES: Syntax = Syntax::plain(
    "-n --namespace --context --kube-context --kubeconfig --cluster --user --as -s --server",
);

#[derive(Deserialize)]
#[serde(default)]
struct ProtectProduction {
    /// What production is called in contexts, namespaces, workspaces, files and folders.
    names: Vec<String>,
}

impl Default for ProtectProduction {
    fn default() -> Self {
        Self {
            names: vec!["prod".into(), "production".into()],
        }
    }
}

impl Rule for ProtectProduction {
    const NAME: &'static str = "protect-production";

    fn judge(&self, subject: &Subject) -> Option<String> {
        let mut selected = None;
        for command in &subject.commands {
            if selects_target(command) {
                selected = self.named_by(command).or(selected);
            } else if destroys(command)
                && let Some(name) = self.named_by(command).or(selected)
            {
                return Some(format!(
                    "This `{}` command would destroy something in {name}. \
                     Show the user a plan or a dry run, and leave the change to them.",
                    command.program
                ));
            }
        }
        None
    }
}

impl ProtectProduction {
    fn named_by(&self, command: &Command) -> Option<&String> {
        let variables = command.assignments.iter().map(|it| &it.value);
        let words = command.argv.iter().chain(variables).map(|word| &word.text);
        let namespace = command.arguments(KUBERNETES).value("-n").map(String::from);
        let mut texts = words.chain(&command.folder).chain(&namespace);
        texts.find_map(|text| self.names.iter().find(|name| mentions(text, name)))
    }
}

/// `prod` is in `eu-prod-1` and `prod.tfvars`, but not in `products`.
fn mentions(text: &str, name: &str) -> bool {
    let spaced = |text: &str| {
        let words = text.replace(|c: char| !c.is_alphanumeric(), " ");
        format!(" {} ", words.to_lowercase())
    };
    spaced(text).contains(&spaced(name))
}

fn destroys(command: &Command) -> bool {
    match command.program.as_str() {
        "terraform" | "tofu" => {
            let given = command.arguments(TERRAFORM);
            given.starts_with("destroy") || given.starts_with("apply") && given.has("--destroy")
        }
        "kubectl" | "helm" => {
            let given = command.arguments(KUBERNETES);
            let is_dry = given.has("--dry-run") && given.value("--dry-run") != Some("none");
            given.starts_with("delete|drain|uninstall") && !is_dry
        }
        _ => false,
    }
}

fn selects_target(command: &Command) -> bool {
    let given = command.arguments(KUBERNETES);
    match command.program.as_str() {
        "terraform" | "tofu" => given.starts_with("workspace select"),
        "kubectl" => given.starts_with("config use-context|set-context"),
        "kubectx" | "kubens" => true,
        _ => false,
    }
}

rule_sdk::export!(ProtectProduction);
