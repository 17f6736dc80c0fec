//! What only the root may do, because the world outside sees it.

use rule_sdk::{Arguments, Command, CommandExt, Git, Role, Rule, Subject, Syntax};
use serde::Deserialize;

use super::{Push, shown};
use shell::words::listed;

/// Programs, and the path of subcommands that does the deed.
type Table = &'static [(&'static str, &'static str)];

const PUSHES: Table = &[
    ("jj", "git push"),
    ("hg sl git-lfs hub", "push"),
    ("gt", "submit"),
];

const SECRETS: Table = &[
    ("gh", "secret set|delete|remove"),
    ("gh", "ssh-key|gpg-key add|delete"),
    ("gh", "repo deploy-key add|delete"),
    ("gh", "auth login|logout|refresh"),
    ("glab", "variable set|update|delete"),
    ("vault bao", "write|patch|delete"),
    (
        "vault bao",
        "kv|secret put|patch|delete|destroy|undelete|rollback",
    ),
    ("vault bao", "kv metadata put|patch|delete"),
    ("vault bao", "token create|revoke"),
    (
        "op",
        "item|document|vault|service-account create|edit|delete|remove|rm",
    ),
    ("op", "connect token create|edit|delete"),
    (
        "aws",
        "secretsmanager put-secret-value|create-secret|update-secret|delete-secret|rotate-secret|restore-secret|update-secret-version-stage",
    ),
    (
        "aws",
        "ssm put-parameter|delete-parameter|delete-parameters",
    ),
    (
        "aws",
        "iam create-access-key|update-access-key|delete-access-key|create-login-profile|update-login-profile",
    ),
    (
        "aws",
        "iam create-service-specific-credential|reset-service-specific-credential",
    ),
    ("gcloud", "secrets create|update|delete"),
    ("gcloud", "secrets versions add|destroy|disable"),
    ("gcloud", "iam service-accounts keys create|upload|delete"),
    (
        "az",
        "keyvault secret|key|certificate set|create|import|delete|purge",
    ),
    ("az", "ad sp|app credential reset|delete"),
    ("az", "ad sp create-for-rbac"),
    ("kubectl oc", "create|delete|patch|edit secret|secrets"),
    ("docker podman", "secret create|rm"),
    (
        "doppler infisical fly flyctl supabase",
        "secrets set|unset|delete|upload|import",
    ),
    ("wrangler", "secret put|delete|bulk"),
    ("pass gopass", "insert|add|edit|generate|rm"),
    ("bw", "create|edit|delete item"),
    ("secret-tool", "store|clear"),
    (
        "security",
        "add-generic-password|add-internet-password|delete-generic-password|delete-internet-password",
    ),
    ("npm", "token create|revoke"),
    ("git", "credential approve|reject"),
];

const RELEASES: Table = &[
    (
        "gh glab",
        "release create|new|edit|delete|upload|delete-asset",
    ),
    ("npm pnpm yarn bun", "publish|unpublish|deprecate"),
    ("npm", "pub|publ|publi|publis"),
    ("npm pnpm", "dist-tag add|rm"),
    ("pnpm", "recursive publish"),
    ("yarn", "npm publish"),
    ("yarn", "workspace * publish"),
    ("yarn", "workspace|workspaces * npm publish"),
    ("npm pnpm yarn bun", "changeset|lerna publish"),
    ("pnpm yarn bun", "semantic-release|release-it"),
    ("cargo", "publish|yank"),
    ("cargo", "workspaces|ws publish"),
    (
        "uv poetry flit hatch pdm rye maturin deno jsr lerna changeset vsce ovsx wasm-pack",
        "publish",
    ),
    ("twine maturin cabal setup.py", "upload"),
    ("gem", "push|yank"),
    (
        "docker podman buildah nerdctl helm nuget oras crane",
        "push",
    ),
    ("docker podman", "image|manifest|compose push"),
    ("dotnet", "nuget push|delete"),
    ("dart flutter", "pub publish"),
    ("pod", "trunk push"),
    ("mix", "hex.publish"),
    ("goreleaser", "release"),
    ("semantic-release release-it", ""),
];

const MERGES: Table = &[
    ("gh", "pr merge"),
    ("glab", "mr merge|accept"),
    ("hub", "pr merge"),
];

const WORKFLOWS: Table = &[
    ("gh", "workflow run|enable|disable"),
    ("gh", "run rerun"),
    ("glab", "ci|pipeline run|trigger|retry"),
];

/// Options with a value that may stand before a subcommand, or whose value could pass for an option.
fn syntax(program: &str) -> Syntax {
    match program {
        "vault" | "bao" => Syntax::go("--address --namespace --mount --format --field"),
        _ => Syntax::plain(match program {
            "gh" | "glab" => "-R -b -t -n --repo --hostname --body --title --notes --subject",
            "aws" => {
                "--region --profile --output --endpoint-url --query --color --ca-bundle --cli-read-timeout --cli-connect-timeout"
            }
            "gcloud" => {
                "--project --account --configuration --format --verbosity --impersonate-service-account"
            }
            "az" => "-o --output --subscription --query",
            "op" => "--account --vault --format --session",
            "npm" => {
                "-w -C --workspace --prefix --registry --userconfig --loglevel --tag --access --otp --cache --scope"
            }
            "pnpm" | "yarn" | "bun" => {
                "-F -C --filter --dir --cwd --registry --tag --access --reporter"
            }
            "cargo" => "-C -Z -p --config --color --manifest-path --package",
            "kubectl" | "oc" | "helm" => "-n --namespace --context --kube-context --kubeconfig",
            "docker" | "podman" => "-H -c -f --host --context --config --file",
            "gradle" | "gradlew" => "-x -p --exclude-task --project-dir --task",
            "uv" | "poetry" => "-C --directory --project",
            _ => "",
        }),
    }
}

/// A program's arguments, unless it was only asked for help or a rehearsal.
fn in_earnest(command: &Command) -> Option<Arguments<'_>> {
    let mut given = command.arguments(syntax(&command.program));
    let channel = |first: &str| {
        first.starts_with('+') || command.program == "gcloud" && listed("alpha beta", first)
    };
    if given.operand(0).is_some_and(channel) {
        given.operands.remove(0);
    }
    let rehearses = given
        .has("--dry-run --dryrun --snapshot --generate-cli-skeleton --output-curl-string")
        && given.value("--dry-run") != Some("none")
        || given.has(match command.program.as_str() {
            "cargo" => "-n",
            "gradle" | "gradlew" => "-m",
            "semantic-release" | "release-it" | "pnpm" | "yarn" | "bun" => {
                "-d --changelog --release-version"
            }
            _ => "",
        });
    let asks = given.has("-h --h --help")
        || given.has("--version") && given.operands.is_empty()
        || given.operand(2) == Some("help");
    (!rehearses && !asks).then_some(given)
}

fn in_table(table: Table, command: &Command) -> bool {
    let mut paths = table
        .iter()
        .filter(|(programs, _)| listed(programs, &command.program))
        .peekable();
    paths.peek().is_some()
        && in_earnest(command).is_some_and(|given| paths.any(|(_, path)| given.starts_with(path)))
}

fn pushes(command: &Command) -> bool {
    let through_helper = |git: Git| {
        listed("subtree lfs", git.subcommand) && {
            let given = git.arguments("-P --prefix");
            given.starts_with("push") && !given.has("--dry-run")
        }
    };
    Push::of(command).is_some()
        || Git::of(command).is_some_and(through_helper)
        || in_table(PUSHES, command)
        || in_table(&[("gh", "repo create")], command)
            && command.arguments(syntax("gh")).has("--push")
}

fn releases(command: &Command) -> bool {
    let has = |test: fn(&Arguments) -> bool| in_earnest(command).is_some_and(|given| test(&given));
    in_table(RELEASES, command)
        || match command.program.as_str() {
            "docker" => has(|given| given.has("--push")),
            "cargo" => has(|given| given.starts_with("release") && given.has("-x --execute")),
            "goreleaser" => has(|given| given.operands.is_empty() && !given.has("-v")),
            "mvn" | "mvnw" => has(|given| {
                given
                    .operands
                    .iter()
                    .any(|goal| listed("deploy release:perform", &goal.text))
            }),
            "gradle" | "gradlew" | "sbt" => has(|given| {
                given
                    .operands
                    .iter()
                    .any(|task| task.text.rsplit(':').next() == Some("publish"))
            }),
            _ => false,
        }
}

/// The reason for the first of a lane's commands that `test` picks.
pub fn root_only(subject: &Subject, deed: &str, test: impl Fn(&Command) -> bool) -> Option<String> {
    let command =
        (subject.role == Role::Lane).then(|| subject.commands.iter().find(|c| test(c)))??;
    Some(format!(
        "{} {deed}, which only the root may do. Finish your part, and say in your report what the root should run.",
        shown(command)
    ))
}

macro_rules! lane_rule {
    ($rule:ident, $name:literal, $deed:literal, $test:expr) => {
        #[derive(Deserialize)]
        pub struct $rule;

        impl Rule for $rule {
            const NAME: &'static str = $name;

            fn judge(&self, subject: &Subject) -> Option<String> {
                root_only(subject, $deed, $test)
            }
        }
    };
}

lane_rule!(LanePush, "lane-push", "pushes", pushes);
lane_rule!(
    LaneSecret,
    "lane-secret",
    "changes a secret or credential",
    |c| in_table(SECRETS, c)
);
lane_rule!(
    LaneRelease,
    "lane-release",
    "publishes or changes a release",
    releases
);
lane_rule!(LaneMerge, "lane-merge", "merges a pull request", |c| {
    in_table(MERGES, c)
});
lane_rule!(
    LaneWorkflow,
    "lane-workflow",
    "starts or switches a workflow",
    |c| in_table(WORKFLOWS, c)
);
