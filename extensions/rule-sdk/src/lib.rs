//! Write a loop-guard rule as one function.
//!
//! Implement [`Rule`] for a type that holds the rule's settings, and name the type in [`export!`].
//! The records that a rule sees are documented in `wit/rule.wit`.

mod arguments;
mod git;

pub use arguments::{Arguments, Flag, Syntax};
pub use git::Git;
pub use kit::subjects::{
    Access, Assignment, Certainty, Change, Command, Job, Redirection, Runs, Subject, Word,
};
pub use kit::time::Millis;
pub use kit::types::{Action, Folders, Role, ShellMode, SpawnAction, ToolCall};

/// A rule is deserialised from its table in config.toml, which may be empty. A rule with no
/// settings can be a unit struct.
pub trait Rule: serde::de::DeserializeOwned {
    /// The rule's key in `[loop-guard.rules]`, and the name of its settings table. It starts with
    /// a lower-case letter, and goes on with those, digits, `-` and `_`.
    const NAME: &'static str;

    /// Why the call must not run and what to do instead, or `None` to let it pass.
    fn judge(&self, subject: &Subject) -> Option<String>;
}

/// Questions that rules often ask of a command.
pub trait CommandExt {
    /// The words after the program's name, split into options and operands.
    fn arguments(&self, syntax: Syntax) -> Arguments<'_>;

    /// The value that the shell text gives an environment variable for this command.
    fn variable(&self, name: &str) -> Option<&str>;
}

impl CommandExt for Command {
    fn arguments(&self, syntax: Syntax) -> Arguments<'_> {
        syntax.parse(self.argv.get(1..).unwrap_or_default())
    }

    fn variable(&self, name: &str) -> Option<&str> {
        let last = self.assignments.iter().rfind(|a| a.name == name)?;
        Some(&last.value.text)
    }
}

/// Makes a [`Rule`] the component's export: `rule_sdk::export!(MyRule);`.
#[macro_export]
macro_rules! export {
    ($rule:ty) => {
        const _: () = {
            use $crate::glue::{judge, kit};

            static RULE: kit::settings::Configured<$rule> = kit::settings::Configured::empty();

            struct Component;

            impl kit::setup::Guest for Component {
                fn configure(settings: String) -> Result<Vec<String>, String> {
                    $crate::glue::configure(&RULE, &settings)
                }
            }

            impl judge::Guest for Component {
                fn name() -> String {
                    <$rule as $crate::Rule>::NAME.into()
                }

                fn judge(subject: $crate::Subject) -> Option<String> {
                    $crate::Rule::judge(&*RULE, &subject)
                }
            }

    kit::export!(Component: setup);
            #[cfg(target_arch = "wasm32")]
    judge::export!(Component with_types_in judge);
        };
    };
}

#[doc(hidden)]
pub mod glue {
    pub use kit;
    use kit::settings::{Configured, parse};

    /// serde reads a unit struct, which is a rule with no settings, from null and not from a table.
    pub fn configure<R: crate::Rule>(
        rule: &Configured<R>,
        table: &str,
    ) -> Result<Vec<String>, String> {
        #[derive(serde::Deserialize)]
        struct NoSettings {}

        rule.configure(table).or_else(|rejection| {
            if size_of::<R>() > 0 || rule.configure("null").is_err() {
                return Err(rejection);
            }
            Ok(parse::<NoSettings>(table)?.1)
        })
    }

    pub mod judge {
        wit_bindgen::generate!({
            path: "../../wit",
            inline: "package sdk:glue; world judge { export loop:pack/judge@1.0.0; }",
            with: {
                "loop:pack/types@1.0.0": kit::types,
                "loop:pack/subjects@1.0.0": kit::subjects,
            },
            pub_export_macro: true,
        });
        pub use exports::loop_::pack::judge::*;
    }
}
