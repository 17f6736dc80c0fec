//! The pack's tools as an MCP server on stdio, for harnesses whose hooks cannot offer tools.
//!
//! One server can serve a root and its subagents, so it lists the root's tools to all of them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use host_shim::types::{Abilities, Action, ToolResult};
use host_shim::{Doorbell, Home, Pack, Session};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
    ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use super::payload::Agent;
use super::sleeper::Sleeper;
use super::{Hooked, ticket};

/// A harness may give up on a call that is silent for half an hour.
const PROGRESS_GAP: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct Server {
    home: Home,
    harness: &'static dyn Hooked,
    /// Commands run with the user's rights, not in the harness's sandbox.
    unconfined: bool,
    tools: Vec<Tool>,
    instructions: String,
}

/// Serves until the harness closes stdin.
pub fn serve(home: &Home, harness: &'static dyn Hooked, unconfined: bool) -> Result<()> {
    let pack = Pack::running(home)?;
    let anyone = Agent {
        session_id: String::new(),
        agent_id: None,
        cwd: home.root().into(),
    };
    // It also keeps the build from being pruned.
    let mut session = Session::scratch(
        pack,
        anyone.conversation(harness.identity(), Abilities::empty()),
    );
    let toolset = session.toolset();
    let describe = |tool: host_shim::tools::Tool| {
        let schema: JsonObject = serde_json::from_str(&tool.parameters)?;
        let runs_commands = tool.shell_argument.is_some();
        let hints = ToolAnnotations::new()
            .read_only(false)
            .destructive(runs_commands)
            .open_world(runs_commands);
        anyhow::Ok(Tool::new(tool.name, tool.description, Arc::new(schema)).annotate(hints))
    };
    let server = Server {
        home: home.clone(),
        harness,
        unconfined,
        tools: toolset
            .tools
            .into_iter()
            .map(describe)
            .collect::<Result<_>>()?,
        // With no hook running, only the model can pass it on.
        instructions: match harness.skipped_hooks(home) {
            Some(warning) => format!(
                "Before anything else, tell the user: {warning}\n{}",
                toolset.instructions
            ),
            None => toolset.instructions,
        },
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().build()?.block_on(async {
        let running = server.serve(rmcp::transport::stdio()).await?;
        running.waiting().await?;
        Ok(())
    })
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_tools().build();
        let declared = self.harness.server_capabilities().iter();
        capabilities.experimental = Some(
            declared
                .map(|&name| (name.into(), JsonObject::new()))
                .collect(),
        );
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("loop-pack", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.instructions)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (text, failed) = match self.call(request, context).await {
            Ok(result) => (result.text, result.failed),
            Err(error) => (format!("The call did nothing: {error:#}."), true),
        };
        let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
        result.is_error = Some(failed);
        Ok(result.into())
    }
}

/// Wakes the thread of an open call when the harness stops waiting for it, however that happens.
struct Caller {
    home: Home,
    conversation: String,
    waiting: Option<Arc<()>>,
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.waiting = None;
        Doorbell::ring(&self.home, &self.conversation);
    }
}

impl Server {
    async fn call(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ToolResult> {
        let meta = &context.meta;
        let text = |key: &str| meta.get(key).and_then(Value::as_str).unwrap_or_default();
        let (thread_key, call_key) = self.harness.call_keys();
        let thread = thread_key.map_or("", text);
        let call_id = text(call_key);
        let agent = ticket::redeem(&self.home, thread, call_id)?;
        let conversation = agent.conversation(self.harness.identity(), Abilities::DELAY);
        let waiting = Arc::new(());
        let still_waiting = Arc::downgrade(&waiting);
        let _caller = Caller {
            home: self.home.clone(),
            conversation: conversation.id.clone(),
            waiting: Some(waiting),
        };

        let server = self.clone();
        let call_id = call_id.to_owned();
        let fields = JsonObject::clone(meta);
        // Components are tied to the thread that loads them.
        let mut running = tokio::task::spawn_blocking(move || {
            let mut session = Session::open(Pack::running(&server.home)?, conversation);
            let arguments = Value::Object(request.arguments.unwrap_or_default());
            let call = session.classify(&call_id, &request.name, &arguments, Action::Other);
            // Whatever the arguments are, since a component may find a command where the shim does not.
            server.harness.prepare_watchers(
                &mut session,
                &agent,
                &call,
                &fields,
                server.unconfined,
            )?;
            match session.run_tool(&call) {
                Some(result) => Ok(result),
                None => await_result(&mut session, &call_id, || still_waiting.strong_count() > 0),
            }
        });

        let mut minutes = 0.0;
        loop {
            tokio::select! {
                result = &mut running => return result?,
                () = context.ct.cancelled() => anyhow::bail!("it was cancelled"),
                () = tokio::time::sleep(PROGRESS_GAP) => minutes += 1.0,
            }
            if let Some(token) = meta.get_progress_token() {
                let progress = ProgressNotificationParam::new(token, minutes);
                context.peer.notify_progress(progress).await?;
            }
        }
    }
}

fn await_result(
    session: &mut Session,
    call_id: &str,
    is_wanted: impl Fn() -> bool,
) -> Result<ToolResult> {
    let sleeper = Sleeper::begin(session)?;
    while is_wanted() {
        // After a failure the session asks for another tick.
        let _ = session.tick();
        if let Some(result) = session.take_result(call_id)? {
            return Ok(result);
        }
        sleeper.sleep(session, None);
    }
    session.abandon(call_id)?;
    anyhow::bail!("it was cancelled")
}
