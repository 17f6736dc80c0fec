//! Walks the parser's tree.

use std::rc::Rc;

use rable::{ListItem, ListOperator, Node, NodeKind};
use rule_sdk::{Access, Redirection, Runs, Word};

use super::expand::{Quoting, raw};
use super::limits::{OrLimit, WORD_WORK};
use super::output::Output;
use super::run::Call;
use super::{Flattener, Scope, branches};
use crate::situation::Outlet;
use crate::words::{is_name, listed, literal};

impl Flattener {
    pub(super) fn walk(&mut self, node: &Node, scope: &mut Scope) -> OrLimit<Output> {
        self.spend(WORD_WORK)?;
        match &node.kind {
            NodeKind::Command { .. } => self.simple(node, None, scope),
            NodeKind::List { items } => self.list(items, scope),
            NodeKind::Pipeline { commands, .. } => self.pipeline(commands, scope),
            NodeKind::Negation { pipeline } | NodeKind::Time { pipeline, .. } => {
                self.walk(pipeline, scope)
            }
            NodeKind::Coproc { command, .. } => self.background(command, scope),
            NodeKind::Function { name, body } => {
                self.define(name, body, scope)?;
                Ok(Output::none())
            }
            NodeKind::If { redirects, .. }
            | NodeKind::While { redirects, .. }
            | NodeKind::Until { redirects, .. }
            | NodeKind::For { redirects, .. }
            | NodeKind::ForArith { redirects, .. }
            | NodeKind::Select { redirects, .. }
            | NodeKind::Case { redirects, .. }
            | NodeKind::Subshell { redirects, .. }
            | NodeKind::BraceGroup { redirects, .. }
            | NodeKind::ConditionalExpr { redirects, .. }
            | NodeKind::ArithmeticCommand { redirects, .. } => {
                let expand = |this: &mut Self, scope: &mut Scope| {
                    let mut call = Call::default();
                    this.redirect(redirects, &mut call, scope).map(|()| call)
                };
                self.each_reading(scope, expand, |this, call, scope| {
                    this.redirected(node, call, scope)
                })
            }
            _ => Ok(Output::none()),
        }
    }

    fn redirected(&mut self, node: &Node, mut call: Call, scope: &mut Scope) -> OrLimit<Output> {
        let inherited = scope.input.clone();
        let exits = self.early_exits.len();
        scope.input = call.input.take().or(inherited.clone());
        let first = self.commands.len();
        if !call.redirections.is_empty() {
            self.record(&call, scope)?;
        }
        let output = self.nested(|this| this.compound(node, scope))?;
        if !matches!(
            node.kind,
            NodeKind::If { .. } | NodeKind::Case { .. } | NodeKind::BraceGroup { .. }
        ) {
            self.end_loop(exits);
        }
        scope.input = inherited;
        self.deliver(first, output, &call, scope)
    }

    fn compound(&mut self, node: &Node, scope: &mut Scope) -> OrLimit<Output> {
        match &node.kind {
            NodeKind::Subshell { body, .. } => {
                return self.subshell(scope, |this, scope| this.walk(body, scope));
            }
            NodeKind::BraceGroup { body, .. } => return self.walk(body, scope),
            NodeKind::If { .. } => return self.branches(&branches::of_if(node), scope),
            NodeKind::While {
                condition, body, ..
            }
            | NodeKind::Until {
                condition, body, ..
            } => {
                let first = self.commands.len();
                let output = self.while_loop(condition, body, scope)?;
                let ends_on = matches!(node.kind, NodeKind::Until { .. });
                if branches::constant(condition) == Some(ends_on) {
                    self.repeat(first + 1, Runs::AtMost(0));
                }
                return Ok(output);
            }
            NodeKind::ForArith {
                init,
                cond,
                incr,
                body,
                ..
            } => {
                self.arithmetic(init, scope)?;
                return self.conditional_loop(
                    scope,
                    |this, scope| this.arithmetic(cond, scope).map(drop),
                    |this, scope| {
                        let output = this.walk(body, scope)?;
                        this.arithmetic(incr, scope)?;
                        Ok(output)
                    },
                );
            }
            NodeKind::For {
                var, words, body, ..
            }
            | NodeKind::Select {
                var, words, body, ..
            } => {
                return self.list_loop(var, words.as_deref(), body, scope);
            }
            NodeKind::Case { word, patterns, .. } => {
                let choices = patterns.iter().flat_map(|pattern| &pattern.patterns);
                for word in [&**word].into_iter().chain(choices) {
                    self.text(raw(word), Quoting::Whole, scope)?;
                }
                return self.branches(
                    &patterns.iter().map(branches::of_case).collect::<Vec<_>>(),
                    scope,
                );
            }
            NodeKind::ConditionalExpr { body, .. } => self.condition(body, scope)?,
            NodeKind::ArithmeticCommand { raw_content, .. } => {
                self.arithmetic(raw_content, scope)?;
            }
            _ => {}
        }
        Ok(Output::unknown())
    }

    fn condition(&mut self, node: &Node, scope: &mut Scope) -> OrLimit<()> {
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            match &node.kind {
                NodeKind::BinaryTest { op, left, right } => {
                    self.compare_words(raw(left), op, raw(right), scope);
                    pending.extend([&**right, left]);
                }
                NodeKind::CondAnd { left, right } | NodeKind::CondOr { left, right } => {
                    pending.extend([&**right, left]);
                }
                NodeKind::UnaryTest { op, operand } => {
                    self.assured.note_test(op, raw(operand));
                    pending.push(operand);
                }
                NodeKind::CondNot { operand } | NodeKind::CondParen { inner: operand } => {
                    pending.push(operand)
                }
                _ => _ = self.text(raw(node), Quoting::Whole, scope)?,
            }
        }
        Ok(())
    }

    /// The parser nests a list to the left, as deep as it is long, so this does not recurse.
    fn list(&mut self, items: &[ListItem], scope: &mut Scope) -> OrLimit<Output> {
        let mut output = Output::none();
        let mut pending: Vec<_> = items
            .iter()
            .rev()
            .map(|i| (&i.command, i.operator))
            .collect();
        // The operator before this item, and where the item before that started.
        let mut before = None;
        let mut previous = 0;
        // The variables on the ways that skip the rest of a run of `&&`, or of `||`.
        let mut skipping = scope.variables.clone();
        // Where the shell is if a `cd` in this run of `&&` and `||` fails.
        let mut stranded: Option<Rc<Word>> = None;
        // Where the present run of `&&` began, and whether a `||` came before it.
        let mut chain = self.commands.len();
        let mut has_alternative = false;
        while let Some((node, operator)) = pending.pop() {
            let first = self.commands.len();
            // A `sleep` succeeds, so what follows `sleep 9 ||` runs only in its place.
            let replaces_sleep = before == Some(ListOperator::Or)
                && self.commands.last().is_some_and(|c| c.program == "sleep");
            let in_background = operator == Some(ListOperator::Background);
            output.complete &= operator != Some(ListOperator::Or);
            match &node.kind {
                // `a && b &` is one job, but in `a & b &` the last operator belongs to `b`.
                NodeKind::List { items }
                    if !(in_background && is_and_or(items.first().and_then(|i| i.operator))) =>
                {
                    let inner = items.iter().rev();
                    pending.extend(inner.map(|item| (&item.command, item.operator.or(operator))));
                    continue;
                }
                _ if in_background => output.append(self.background(node, scope)?),
                _ => output.append(self.walk(node, scope)?),
            }
            match before {
                Some(ListOperator::And) => self.make_follow(chain..first),
                Some(ListOperator::Or) => (chain, has_alternative) = (self.commands.len(), true),
                _ => (chain, has_alternative) = (first, false),
            }
            // A test such as `[[ -d x ]]` is no command, so no range shows it.
            has_alternative |= operator == Some(ListOperator::And) && self.commands.len() == first;
            if has_alternative {
                self.make_optional(first);
            }
            if replaces_sleep {
                self.keep_longest_sleep(vec![previous..first, first..self.commands.len()]);
            }
            if before == Some(ListOperator::Or) && self.gives_up(node, first) {
                stranded = None;
            }
            if is_and_or(operator) {
                stranded = stranded.or(scope.assume_entered().map(|place| place.at_worst()));
            } else if stranded.is_some() {
                scope.place.if_cd_failed = stranded.take();
                scope.if_entered = None;
            }
            let ran = scope.variables.clone();
            if is_and_or(before) && operator == before {
                skipping.join(&ran);
            } else {
                if is_and_or(before) {
                    scope.variables.join(&skipping);
                }
                skipping = ran;
            }
            before = operator;
            previous = first;
        }
        Ok(output)
    }

    fn background(&mut self, node: &Node, scope: &mut Scope) -> OrLimit<Output> {
        let first = self.commands.len();
        let output = self.subshell(scope, |this, scope| this.walk(node, scope))?;
        self.send_to_background(first, scope);
        Ok(output)
    }

    pub(super) fn send_to_background(&mut self, first: usize, scope: &mut Scope) {
        let pid = self
            .jobs
            .start_in_shell(first..self.commands.len(), scope.shell);
        scope.set("!", vec![pid]);
    }

    fn pipeline(&mut self, stages: &[Node], scope: &Scope) -> OrLimit<Output> {
        let mut output = Output::none();
        let mut side_by_side = Vec::new();
        for (index, stage) in stages.iter().enumerate() {
            // The parser puts a bare redirection between a compound command and its `|&`.
            if matches!(stage.kind, NodeKind::Redirect { .. }) {
                continue;
            }
            let piped = (!output.known.text.is_empty()).then(|| Rc::from(output.known.text));
            let first = self.commands.len();
            output = self.subshell(scope, |this, scope| {
                if index > 0 {
                    scope.input = piped.clone();
                }
                match stage.kind {
                    NodeKind::Command { .. } => this.simple(stage, piped, scope),
                    _ => this.walk(stage, scope),
                }
            })?;
            if let Some(writers) = side_by_side.last().cloned() {
                self.divert(writers, Outlet::Piped(first..self.commands.len()));
            }
            side_by_side.push(first..self.commands.len());
        }
        self.keep_longest_sleep(side_by_side);
        Ok(output)
    }

    fn simple(
        &mut self,
        node: &Node,
        input: Option<Rc<str>>,
        scope: &mut Scope,
    ) -> OrLimit<Output> {
        let NodeKind::Command {
            assignments,
            words,
            redirects,
        } = &node.kind
        else {
            return Ok(Output::none());
        };
        if words
            .first()
            .is_some_and(|first| listed("[ test", raw(first)))
        {
            for two in words.windows(2) {
                self.assured.note_test(raw(&two[0]), raw(&two[1]));
            }
            for three in words.windows(3) {
                self.compare_words(raw(&three[0]), raw(&three[1]), raw(&three[2]), scope);
            }
        }
        let expand = |this: &mut Self, scope: &mut Scope| {
            this.defaulted.clear();
            let mut call = Call {
                input: input.clone(),
                argv: this.argv(words, scope)?,
                ..Call::default()
            };
            this.redirect(redirects, &mut call, scope)?;
            // Before a command's name, assignments last only for that command.
            let mut temporary =
                (!words.is_empty() && !assignments.is_empty()).then(|| scope.clone());
            for assignment in assignments {
                let target = temporary.as_mut().unwrap_or(scope);
                call.assignments
                    .extend(this.assign(raw(assignment), target)?);
            }
            Ok(call)
        };
        self.each_reading(scope, expand, |this, call, scope| {
            let first = this.commands.len();
            let output = if call.argv.is_empty() && call.redirections.is_empty() {
                Output::none()
            } else if words.is_empty() || assignments.is_empty() {
                this.run(&call, scope)?
            } else {
                this.with_locals(scope, |this, scope| {
                    for assignment in &call.assignments {
                        scope.make_local(&assignment.name);
                        scope.set(&assignment.name, vec![assignment.value.clone()]);
                    }
                    this.run(&call, scope)
                })?
            };
            this.deliver(first, output, &call, scope)
        })
    }

    fn argv(&mut self, words: &[Node], scope: &mut Scope) -> OrLimit<Vec<Word>> {
        let mut argv: Vec<Word> = Vec::new();
        let mut is_global = false;
        for word in words.iter().map(raw) {
            let program = argv.first().map_or("", |first| &first.text);
            if listed("export local declare readonly typeset", program) {
                is_global |= word.starts_with('-') && word.contains('g');
                let name = word.split(['=', '+']).next().unwrap_or(word);
                if is_name(name) && !is_global && !listed("export readonly", program) {
                    scope.make_local(name);
                }
                if let Some(given) = self.assign(word, scope)? {
                    let text = format!("{}={}", given.name, given.value.text);
                    argv.push(crate::words::word(text, given.value.certainty));
                    continue;
                }
                self.choose(name, scope);
            } else if program == "cd" && word.starts_with('"') {
                self.assured.entered.insert(word.trim_matches('"').into());
            } else if argv.is_empty() && word == "shift" {
                self.choose("@", scope);
            }
            argv.extend(self.words(word, scope)?);
        }
        Ok(argv)
    }

    fn redirect(&mut self, redirects: &[Node], call: &mut Call, scope: &mut Scope) -> OrLimit<()> {
        for node in redirects {
            match &node.kind {
                NodeKind::HereDoc {
                    content,
                    quoted: true,
                    ..
                } => {
                    self.spend(content.len())?;
                    call.input = Some(content.as_str().into());
                }
                NodeKind::HereDoc { content, .. } => {
                    call.input = Some(self.text(content, Quoting::Body, scope)?.text.into());
                }
                NodeKind::Redirect { op, target, .. } if op == "<<<" => {
                    let text = self.text(raw(target), Quoting::Whole, scope)?.text;
                    call.input = Some((text + "\n").into());
                }
                NodeKind::Redirect { op, target, fd, .. }
                    if op.contains('>')
                        && *fd <= 1
                        && call.reader.is_none()
                        && let Some(script) = raw(target)
                            .strip_prefix(">(")
                            .and_then(|rest| rest.strip_suffix(')')) =>
                {
                    call.reader = Some(script.into());
                }
                NodeKind::Redirect { op, target, fd, .. } => {
                    let target = self
                        .words(raw(target), scope)?
                        .pop()
                        .unwrap_or_else(|| literal(""));
                    let access = match op.as_str() {
                        "<&" | ">&-" => continue,
                        ">&" if target.text.parse::<u32>().is_ok() => continue,
                        "<" => Access::Read,
                        ">>" | "&>>" => Access::Append,
                        _ => Access::Write,
                    };
                    if access == Access::Read {
                        call.input = self.read_file(&target, scope)?.map(Rc::from);
                    } else if *fd <= 1 {
                        call.stdout = Some(call.redirections.len());
                    }
                    call.redirections.push(Redirection { access, target });
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn is_and_or(operator: Option<ListOperator>) -> bool {
    matches!(operator, Some(ListOperator::And | ListOperator::Or))
}
