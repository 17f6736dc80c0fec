//! Shell functions are walked where they are called, with their arguments.

use std::rc::Rc;

use rable::Node;
use rule_sdk::{Runs, Word};

use super::limits::{OrLimit, WORD_WORK};
use super::output::Output;
use super::{Flattener, Scope};

pub struct Function {
    body: Rc<Node>,
    called: bool,
    running: bool,
    calls_itself: bool,
}

impl Flattener {
    pub(super) fn define(&mut self, name: &str, body: &Node, scope: &Scope) -> OrLimit<()> {
        self.spend(body.span.end.saturating_sub(body.span.start) + WORD_WORK)?;
        // Only one branch of an `if` defines it, and that may be the earlier one.
        self.walk_if_uncalled(name, scope)?;
        let function = Function {
            body: Rc::new(body.clone()),
            called: false,
            running: false,
            calls_itself: false,
        };
        self.functions.insert(name.into(), function);
        Ok(())
    }

    /// `None` if there is no such function.
    pub(super) fn call_function(
        &mut self,
        name: &str,
        arguments: Option<&[Word]>,
        scope: &mut Scope,
    ) -> OrLimit<Option<Output>> {
        let Some(function) = self.functions.get_mut(name) else {
            return Ok(None);
        };
        if function.running {
            function.calls_itself = true;
            return Ok(Some(Output::unknown()));
        }
        function.called = true;
        function.running = true;
        let body = function.body.clone();
        let first = self.commands.len();
        let output = self.with_locals(scope, |this, scope| {
            scope.make_local("@");
            scope.set("@", arguments.map(<[Word]>::to_vec));
            let exits = this.early_exits.len();
            let output = this.walk(&body, scope)?;
            this.join_early_exits(exits, scope);
            this.early_exits.truncate(exits);
            Ok(output)
        })?;
        if let Some(function) = self.functions.get_mut(name) {
            function.running = false;
            if function.calls_itself {
                self.repeat(first, Runs::Unbounded);
            }
        }
        Ok(Some(output))
    }

    pub(super) fn with_locals(
        &mut self,
        scope: &mut Scope,
        body: impl FnOnce(&mut Self, &mut Scope) -> OrLimit<Output>,
    ) -> OrLimit<Output> {
        let outer = std::mem::take(&mut scope.hidden);
        let output = body(self, scope);
        scope
            .variables
            .restore(&std::mem::replace(&mut scope.hidden, outer));
        output
    }

    /// Some harnesses keep one shell alive, where a later tool call could use them unseen.
    pub(super) fn walk_uncalled_functions(&mut self, scope: &Scope) -> OrLimit<()> {
        // This call does not run them, so they end none of its jobs and take none of its time.
        self.jobs.leave_running();
        let first = self.commands.len();
        for name in self.functions.keys().cloned().collect::<Vec<_>>() {
            self.walk_if_uncalled(&name, scope)?;
        }
        self.repeat(first, Runs::AtMost(0));
        Ok(())
    }

    fn walk_if_uncalled(&mut self, name: &str, scope: &Scope) -> OrLimit<()> {
        if self
            .functions
            .get(name)
            .is_some_and(|function| !function.called)
        {
            self.subshell(scope, |this, scope| this.call_function(name, None, scope))?;
        }
        Ok(())
    }
}
