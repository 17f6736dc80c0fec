//! Answers the requests of one conversation.

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::input::{self, Ability, Call, Input, Open, Request};
use super::output::{
    Admission, CommandResponse, Done, MaybeMessage, MaybeResult, MaybeWake, Notice, Opened, Output,
    Verdict,
};
use super::parked::Parked;
use super::{Adapter, PROTOCOL, convert, push_fence};
use crate::observer::Event;
use crate::ownership::{Claim, Duty};
use crate::pending::Kind;
use crate::shell::Reach;
use crate::types::{Action, ToolCall};
use crate::{Conversation, Directive, Identity, Pack, Session, shell_observer};

pub struct Server {
    session: Session,
    adapter: Option<&'static Adapter>,
    reruns: bool,
    /// The arguments that come before a command of the harness's own shell tool.
    shell: Vec<String>,
    /// Missing while another process has the conversation open.
    delivery: Option<Claim>,
    is_second: bool,
    parked: Vec<(u64, Parked)>,
    /// `wake_ready` has been sent for what is in the outbox.
    hinted: bool,
    status: Option<Notice>,
    /// The last trouble that the person was told of, outside any request.
    trouble: Option<String>,
}

impl Server {
    /// Trouble with the store is reported and is no reason to fail: verdicts do not need it.
    pub fn open(
        pack: Pack,
        open: Open,
        adapter: Option<&'static Adapter>,
    ) -> Result<(Self, Opened)> {
        ensure!(
            open.protocol == PROTOCOL,
            "this loop-pack speaks protocol {PROTOCOL}, not {}",
            open.protocol
        );
        ensure!(
            !open.conversation.is_empty(),
            "`conversation` is empty; give each conversation an id of its own"
        );
        ensure!(
            open.cwd.is_absolute(),
            "`cwd` must be an absolute path, not {:?}",
            open.cwd
        );
        let conversation = Conversation {
            id: open.conversation,
            harness: adapter.map_or(Identity::OTHER, |adapter| adapter.identity),
            role: open.role,
            cwd: open.cwd,
            abilities: convert::abilities(&open.abilities),
        };
        let mut session = Session::open(pack, conversation);
        let reruns = open.abilities.contains(&Ability::Rerun) && !open.shell.is_empty();
        if reruns {
            session.set_rerun_shell(open.shell.clone());
        }
        if reruns || adapter.is_some() {
            session.set_watcher_reach(|| Reach::Same);
        }
        let fence = push_fence::raise(&mut session, open.shell.clone())?;
        let shell_prelude = match shlex::try_join(fence.iter().map(String::as_str))? {
            words if words.is_empty() => words,
            words => format!("export {words}; "),
        };
        let variables = fence.iter().filter_map(|word| word.split_once('='));
        session.on_probe(|limit| {
            let ms = limit.as_millis() as u64;
            Notice::Busy { ms }.send()
        });

        let toolset = session.toolset();
        let replacing = adapter.filter(|_| !toolset.tools.is_empty());
        let replaced = replacing.iter().flat_map(|adapter| adapter.replaced_tools);
        let mut opened = Opened {
            protocol: PROTOCOL,
            tools: toolset.tools.into_iter().map(Into::into).collect(),
            instructions: toolset.instructions,
            hidden_tools: replaced.map(|&tool| tool.into()).collect(),
            shell_prelude,
            shell_environment: variables
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            commands: session.commands().into_iter().map(Into::into).collect(),
            lanes: Vec::new(),
        };
        let mut server = Self {
            session,
            adapter,
            reruns,
            shell: open.shell,
            delivery: None,
            is_second: false,
            parked: Vec::new(),
            hinted: false,
            status: None,
            trouble: None,
        };
        match server.resume(&open.delivered, open.takeover) {
            Ok(lanes) => opened.lanes = lanes,
            Err(error) => server.report(error),
        }
        Ok((server, opened))
    }

    fn resume(&mut self, delivered: &[String], takeover: bool) -> Result<Vec<String>> {
        self.session.acknowledge(delivered)?;
        if !self.delivers() {
            self.report(anyhow!("this conversation is open in another process too, which gets its wakes until it quits"));
        } else if !takeover {
            self.session.observe(Event::Opened)?;
        }
        let lanes = self.session.pending(Kind::Lane)?;
        Ok(lanes.into_iter().map(|lane| lane.key).collect())
    }

    /// A claim that cannot be made at all must not cost a wake.
    fn delivers(&mut self) -> bool {
        if self.delivery.is_none() {
            let claim = Duty::Delivery.claim(&self.session.pack().home, self.conversation_id());
            self.is_second = matches!(claim, Ok(None));
            self.delivery = claim.ok().flatten();
        }
        !self.is_second
    }

    pub fn conversation_id(&self) -> &str {
        &self.session.conversation().id
    }

    pub fn handle(&mut self, Input { id, request }: Input) {
        let outcome = self.answer(id, request).transpose();
        // First, so that a harness that waits for the answer has already acted on them.
        self.send_directives();
        if let Some(outcome) = outcome {
            Output::answer(id, outcome).send();
        }
    }

    /// `None` when the request is parked.
    fn answer(&mut self, id: u64, request: Request) -> Result<Option<Value>> {
        let session = &mut self.session;
        let done = |()| json!(Done {});
        Ok(Some(match request {
            Request::Open(_) => bail!(
                "a conversation is already open; start another `loop-pack serve` for the next"
            ),
            Request::Ping => done(()),
            Request::Input { text } => json!(Admission {
                refusal: session.input(&text)?
            }),
            Request::ToolCall { call } => {
                let call = classify(session, self.adapter, call);
                let mut verdict = Verdict::from(session.admit(&call).decision);
                if let Verdict::Allow { command, arguments } = &mut verdict {
                    let amendments = session.amendments(&call);
                    *command = amendments.command.filter(|_| self.reruns);
                    *arguments = amendments.arguments;
                    if let (Some(fence), Action::Shell(shell)) = (session.fence(), &call.action)
                        && self.adapter.is_some_and(|it| it.fences_each_command)
                        && !call.from_pack
                    {
                        let own = command.take().unwrap_or_else(|| shell.command.clone());
                        let words = [fence.prefix(), self.shell.clone(), vec![own]].concat();
                        let words = shlex::try_join(words.iter().map(String::as_str))?;
                        *command = Some(format!("exec {words}"));
                    }
                }
                json!(verdict)
            }
            Request::Answer { call, answer } => {
                let call = classify(session, self.adapter, call);
                done(session.answered(&call, answer)?)
            }
            Request::RunTool { call } => {
                let call = classify(session, self.adapter, call);
                json!(MaybeResult::from(session.run_tool(&call)))
            }
            Request::RunCommand { name, arguments } => {
                json!(run_command(session, &name, &arguments)?)
            }
            Request::BeforeSettle(stop) => {
                json!(MaybeMessage::from(session.before_settle(&stop)?))
            }
            Request::Acknowledge { ids } => {
                self.hinted = false;
                done(session.acknowledge(&ids)?)
            }
            Request::TakeAdvice => json!(MaybeMessage::from(session.take_advice()?)),
            Request::Observe { event } => done(self.observe(event)?),
            Request::Tokens { count } => done(session.tally_tokens_early(count)?),
            Request::Cancel { request } => done(self.cancel(request)?),
            Request::AwaitTool { call_id } => return self.park(id, Parked::Tool { call_id }),
            Request::BeforeRequest => return self.park(id, Parked::Request { until_ms: None }),
            Request::NextWake { .. } if self.is_second => json!(MaybeWake { wake: None }),
            Request::NextWake { wait } => {
                self.hinted = false;
                session.tick()?;
                return self.park(id, Parked::Wake { wait });
            }
        }))
    }

    fn observe(&mut self, mut event: input::Event) -> Result<()> {
        let session = &mut self.session;
        let ran = match &mut event {
            input::Event::ToolEnded { ran, .. } if self.reruns => ran.take(),
            _ => None,
        };
        let event = convert::event(event, |call| classify(session, self.adapter, call));
        if let (Event::ToolEnded(finished), Some(ran)) = (&event, ran)
            && let Some(run) = convert::run(&finished.call, *ran, &session.conversation().cwd)
        {
            session.observe_shell(shell_observer::Event::Ran(run))?;
        }
        session.observe(event)
    }

    fn park(&mut self, id: u64, mut request: Parked) -> Result<Option<Value>> {
        let result = request.poll(&mut self.session)?;
        if result.is_none() {
            self.parked.push((id, request));
        }
        Ok(result)
    }

    /// The request may have been answered while the cancellation was on its way.
    fn cancel(&mut self, id: u64) -> Result<()> {
        for (_, request) in self.parked.extract_if(.., |(parked, _)| *parked == id) {
            Output::answer(id, Ok(json!(Done {}))).send();
            request.abandon(&mut self.session)?;
        }
        Ok(())
    }

    /// Does what has fallen due, and tells the harness what that and the latest requests changed.
    pub fn catch_up(&mut self) {
        let ticked = self.delivers().then(|| self.session.tick()).transpose();
        self.parked.retain_mut(|(id, request)| {
            let outcome = request.poll(&mut self.session).transpose();
            outcome
                .map(|outcome| Output::answer(*id, outcome).send())
                .is_none()
        });
        self.send_directives();
        if let Err(error) = ticked.and(self.announce()) {
            if self.trouble.is_none() {
                let summary = format!("wakes may be late: {error:#}");
                let _ = self.session.incident("loop-pack-store-fault", &summary);
            }
            self.report(error.context("wakes may be late"));
        }
    }

    fn announce(&mut self) -> Result<()> {
        let ready = !self.is_second
            && !self.session.is_held()?
            && !self.session.pending(Kind::Wake)?.is_empty();
        if ready && !self.hinted {
            Notice::WakeReady.send();
        }
        self.hinted = ready;
        let status = Notice::Status {
            line: self.session.status_line()?,
            waiting: self.session.is_waiting()?,
            unattended: self.session.is_unattended()?,
        };
        if self.status.replace(status.clone()).as_ref() != Some(&status) {
            status.send();
        }
        Ok(())
    }

    /// When to catch up if nothing else happens first, on the wall clock.
    pub fn next_due(&mut self) -> Option<u64> {
        let holds = self.parked.iter().filter_map(|(_, request)| request.due());
        let due = match self.is_second {
            true => Some(crate::now_ms() + 1_000),
            false => self.session.next_due(),
        };
        holds.chain(due).min()
    }

    pub fn report(&mut self, error: anyhow::Error) {
        let text = format!("loop-pack: {error:#}");
        if self.trouble.replace(text.clone()).as_ref() != Some(&text) {
            Notice::from(Directive::Notify(text)).send();
        }
    }

    fn send_directives(&mut self) {
        for directive in self.session.take_directives() {
            Notice::from(directive).send();
        }
    }
}

fn classify(session: &mut Session, adapter: Option<&Adapter>, call: Call) -> ToolCall {
    let mut action = match (call.action, adapter) {
        (Some(action), _) => action.into(),
        (None, Some(adapter)) => (adapter.classify)(&call.name, &call.arguments),
        (None, _) => Action::Other,
    };
    if let Action::Spawn(spawn) = &mut action {
        spawn.unfenced = call.unfenced;
    }
    session.classify(&call.id, &call.name, &call.arguments, action)
}

fn run_command(session: &mut Session, name: &str, arguments: &str) -> Result<CommandResponse> {
    let response = session
        .run_command(name, arguments)
        .map_err(|problem| anyhow!(problem))?;
    if let Some(prompt) = &response.prompt
        && let Some(refusal) = session.input(prompt)?
    {
        bail!(refusal);
    }
    Ok(CommandResponse {
        notice: response.notice,
        prompt: response.prompt,
    })
}
