//! Synthetic transcripts in the row shapes of the real harnesses, bookkeeping rows included: for
//! sizes and kinds of damage that a real run cannot produce on demand.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Pi,
    Codex,
    Claude,
}

impl Format {
    pub const ALL: [Self; 3] = [Self::Pi, Self::Codex, Self::Claude];
}

/// What a transcript holds, as counted while writing it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Written {
    pub bytes: u64,
    pub requests: u64,
    pub input_tokens: u64,
}

/// Writes one conversation of at least `bytes`, in which work and polling take turns. Tool output
/// is source-like text of 100 bytes to 25 kB, with an escape every 20 bytes or so.
pub fn write_synthetic(path: &Path, format: Format, bytes: u64, seed: u64) -> Written {
    const LINES: [&str; 4] = [
        "    let retries = settings.get(\"retries\").unwrap_or(3);\n",
        "test store::keeps_every_wake ... ok\n",
        "\tif (queue.length === 0) return; // nothing to do → idle\n",
        "}\n\n",
    ];
    let mut rng = Rng::with_seed(seed);
    let source: Vec<&str> = (0..4096).map(|_| LINES[rng.usize(..4)]).collect();
    let mut transcript = Transcript::create(path, format, seed);
    while transcript.written.bytes < bytes {
        transcript.input_tokens = rng.u64(20_000..180_000);
        transcript.person("Fix the failing build, then wait for CI.");
        for _ in 0..rng.u32(5..40) {
            let from = rng.usize(..3000);
            let lines = rng.usize(1..6) * (4 << rng.u32(..6));
            let command = format!("sed -n {from},+{lines}p src/store.rs");
            transcript.shell(rng.i64(2..20), &command, &source[from..][..lines].concat());
        }
        for _ in 0..rng.u32(..30) {
            transcript.shell(30, "sleep 30; gh run view", "status: in_progress\n");
        }
        transcript.say("Waiting for CI.");
        transcript.stop_hook(rng.i64(1..900), "WAKE t1: look at CI");
        transcript.say("The build is green.");
    }
    transcript.finish()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    Usual,
    /// Codex does not tell this from the usual one.
    Long,
}

pub struct Transcript {
    /// What each request from now on costs.
    pub input_tokens: u64,
    /// The part of that which is read from the cache. Half, if it is not set.
    pub cached_tokens: Option<u64>,
    /// Whether the rest is written to the cache, and if so for which lifetime.
    pub writes: Option<Lifetime>,
    pub model: &'static str,
    /// What pi says that each request costs. The other formats do not say.
    pub recorded_usd: f64,
    /// The id of the job that Codex's results say is still running.
    pub running: Option<String>,
    file: BufWriter<File>,
    format: Format,
    rng: Rng,
    session: String,
    turn: String,
    now: Timestamp,
    written: Written,
}

impl Transcript {
    /// The seed decides every id, so two transcripts share records for as long as they agree.
    pub fn create(path: &Path, format: Format, seed: u64) -> Self {
        let mut transcript = Self {
            input_tokens: 1000,
            cached_tokens: None,
            writes: None,
            model: "main",
            recorded_usd: 0.0168,
            running: None,
            file: BufWriter::new(File::create(path).expect("a writable path")),
            format,
            rng: Rng::with_seed(seed),
            session: format!("session-{seed:08x}"),
            turn: String::new(),
            now: "2026-03-02T09:00:00Z".parse().expect("a time"),
            written: Written::default(),
        };
        let header = json!({"id": transcript.session, "cwd": "/work/app", "version": 3});
        match format {
            Format::Pi => transcript.row("session", header),
            Format::Codex => transcript.row("session_meta", header),
            Format::Claude => transcript.row("mode", json!({"mode": "normal"})),
        }
        transcript
    }

    pub fn person(&mut self, text: &str) {
        self.turn = format!("{:012x}-{}", self.now.as_millisecond(), self.id());
        let message = json!({"role": "user", "content": [{"type": "text", "text": text}]});
        match self.format {
            Format::Pi => self.row("message", json!({"message": message})),
            Format::Claude => self.row("user", json!({"message": message})),
            Format::Codex => self.codex_message("user", text),
        }
    }

    /// A message from an extension or a Stop hook, `seconds` later.
    pub fn stop_hook(&mut self, seconds: i64, text: &str) {
        self.pass(seconds);
        match self.format {
            Format::Pi => {
                let entry = json!({"customType": "extension", "content": text, "display": true});
                self.row("custom_message", entry);
            }
            Format::Codex => {
                let text = format!("<hook_prompt hook_run_id=\"stop:0\">{text}</hook_prompt>");
                self.codex_message("user", &text);
            }
            Format::Claude => {
                let message =
                    json!({"role": "user", "content": format!("Stop hook feedback:\n{text}")});
                self.row("user", json!({"message": message, "isMeta": true}));
            }
        }
    }

    /// One request, answered in words.
    pub fn say(&mut self, text: &str) {
        if let Format::Codex = self.format {
            self.codex_message("assistant", text);
        }
        self.request(&[json!({"type": "text", "text": text})]);
    }

    /// One request, answered with a command that takes `seconds`.
    pub fn shell(&mut self, seconds: i64, command: &str, output: &str) {
        let (tool, arguments) = match self.format {
            Format::Pi => ("bash", json!({"command": command})),
            Format::Codex => ("exec_command", json!({"cmd": command})),
            Format::Claude => ("Bash", json!({"command": command})),
        };
        self.call(seconds, tool, &arguments, Ok(output));
    }

    /// One request, answered with a call that takes `seconds`, or that the harness rejects.
    pub fn call(&mut self, seconds: i64, tool: &str, input: &Value, result: Result<&str, &str>) {
        let id = self.id();
        let block = match self.format {
            Format::Pi => json!({"type": "toolCall", "id": id, "name": tool, "arguments": input}),
            _ => json!({"type": "tool_use", "id": id, "name": tool, "input": input}),
        };
        if let Format::Codex = self.format {
            let call = json!({"type": "function_call", "name": tool,
                "arguments": input.to_string(), "call_id": id});
            self.row("response_item", call);
        }
        self.request(&[json!({"type": "text", "text": "Let me look."}), block]);
        self.pass(seconds);
        let (Ok(text) | Err(text)) = result;
        match self.format {
            Format::Pi => {
                let message = json!({"role": "toolResult", "toolCallId": id, "toolName": tool,
                    "content": [{"type": "text", "text": text}], "isError": result.is_err()});
                self.row("message", json!({"message": message}));
            }
            Format::Codex => {
                let state = match &self.running {
                    Some(job) => format!("Process running with session ID {job}"),
                    None => "Process exited with code 0".into(),
                };
                let ran =
                    format!("Chunk ID: {id:.6}\nWall time: {seconds} seconds\n{state}\nOutput:\n");
                let output = result.map_or_else(str::to_owned, |text| ran + text);
                let item = json!({"type": "function_call_output", "call_id": id, "output": output});
                self.row("response_item", item);
                let event = json!({"type": "item_completed",
                    "item": {"type": "CommandExecution", "id": id, "aggregated_output": text}});
                self.row("event_msg", event);
            }
            Format::Claude => {
                let block = json!({"tool_use_id": id, "type": "tool_result", "content": text,
                    "is_error": result.is_err()});
                let row = json!({"message": {"role": "user", "content": [block]},
                    "toolUseResult": {"stdout": text, "stderr": "", "interrupted": false}});
                self.row("user", row);
            }
        }
    }

    /// A request that the provider refuses, as each harness records that.
    pub fn refusal(&mut self, message: &str) {
        let id = self.id();
        match self.format {
            Format::Pi => {
                let message = json!({"role": "assistant", "content": [], "usage": {}, "stopReason": "error", "errorMessage": message});
                self.row("message", json!({"message": message}));
            }
            Format::Codex => {
                let error = json!({"message": message, "codex_error_info": "usage_limit_exceeded"});
                self.row(
                    "event_msg",
                    json!({"type": "task_complete", "error": error}),
                );
            }
            Format::Claude => {
                let message = json!({"id": id, "role": "assistant", "content": [{"type": "text", "text": message}], "usage": {}});
                self.row(
                    "assistant",
                    json!({"message": message, "isApiErrorMessage": true}),
                );
            }
        }
    }

    /// The context is replaced by a summary, with no record of the request that wrote it.
    pub fn compaction(&mut self) {
        match self.format {
            Format::Pi => self.row("compaction", json!({"summary": "So far"})),
            Format::Codex => self.row("compacted", json!({"message": "So far"})),
            Format::Claude => {
                let message = json!({"role": "user", "content": "So far"});
                self.row(
                    "user",
                    json!({"message": message, "isCompactSummary": true}),
                );
            }
        }
    }

    /// Codex's record of its two windows. Each has the percentage used, and the seconds until it resets.
    pub fn allowance(&mut self, five_hours: (f64, i64), week: (f64, i64)) {
        let window = |minutes: u32, (used, left): (f64, i64)| json!({"used_percent": used, "window_minutes": minutes, "resets_at": self.now.as_second() + left});
        let limits = json!({"limit_id": "codex", "primary": window(300, five_hours), "secondary": window(10_080, week)});
        self.row(
            "event_msg",
            json!({"type": "token_count", "info": null, "rate_limits": limits}),
        );
    }

    pub fn pass(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    pub fn finish(mut self) -> Written {
        self.file.flush().expect("room on the disk");
        self.written
    }

    fn request(&mut self, blocks: &[Value]) {
        let input = self.input_tokens;
        let cached = self.cached_tokens.unwrap_or(input / 2);
        let written = self.writes.map_or(0, |_| input - cached);
        let written_long = if self.writes == Some(Lifetime::Long) {
            written
        } else {
            0
        };
        let fresh = input - cached - written;
        let id = self.id();
        self.written.requests += 1;
        self.written.input_tokens += input;
        match self.format {
            Format::Pi => {
                let cost = json!({"input": 0.0123, "output": 0.0045, "total": self.recorded_usd});
                let usage = json!({"input": fresh, "output": 90, "cacheRead": cached,
                    "cacheWrite": written, "cacheWrite1h": written_long,
                    "totalTokens": input + 90, "cost": cost});
                let message = json!({"role": "assistant", "content": blocks, "provider": "mock",
                    "model": self.model, "usage": usage, "stopReason": "stop", "responseId": id});
                self.row("message", json!({"message": message}));
            }
            Format::Codex => {
                let usage = |input: u64| {
                    json!({"input_tokens": input, "cached_input_tokens": cached,
                        "cache_write_input_tokens": written, "output_tokens": 90,
                        "reasoning_output_tokens": 0, "total_tokens": input + 90})
                };
                let last = usage(input);
                let total = usage(self.written.input_tokens);
                let record = json!({"thread_id": self.session, "turn_id": self.turn,
                    "response_id": id, "model": self.model, "usage": last,
                    "turn_token_usage": total, "thread_token_usage": total});
                self.row("token_usage_record", record);
                let info = json!({"total_token_usage": total, "last_token_usage": last});
                let limits = json!({"limit_id": "codex", "primary": null, "secondary": null});
                let event = json!({"type": "token_count", "info": info, "rate_limits": limits});
                self.row("event_msg", event);
            }
            Format::Claude => {
                let params = json!({"model": self.model, "max_tokens": 128_000});
                let tail = [self.id(), self.id()];
                self.row("api-request", json!({"params": params, "tail": tail}));
                let usage = json!({"input_tokens": fresh, "output_tokens": 90,
                    "cache_creation_input_tokens": written, "cache_read_input_tokens": cached,
                    "cache_creation": {"ephemeral_5m_input_tokens": written - written_long,
                        "ephemeral_1h_input_tokens": written_long}});
                for (index, block) in blocks.iter().enumerate() {
                    let message = json!({"id": id, "type": "message", "role": "assistant",
                        "model": self.model, "content": [block], "usage": usage});
                    let row = json!({"message": message, "apiBlockIndex": index});
                    self.row("assistant", row);
                }
            }
        }
    }

    fn codex_message(&mut self, role: &str, text: &str) {
        let content = json!([{"type": "input_text", "text": text}]);
        let item = json!({"type": "message", "role": role, "content": content});
        self.row("response_item", item);
    }

    fn row(&mut self, kind: &str, fields: Value) {
        let time = format!("{:.3}", self.now);
        let id = self.id();
        let parent = self.id();
        let mut row = match self.format {
            Format::Pi => {
                json!({"type": kind, "id": id[..8], "parentId": parent[..8], "timestamp": time})
            }
            Format::Codex => json!({"timestamp": time, "type": kind}),
            Format::Claude => json!({"parentUuid": parent, "isSidechain": false, "type": kind,
                "uuid": id, "timestamp": time, "cwd": "/work/app", "sessionId": self.session}),
        };
        match (self.format, fields) {
            (Format::Pi | Format::Claude, Value::Object(fields)) => {
                row.as_object_mut().expect("an object").extend(fields);
            }
            (_, payload) => row["payload"] = payload,
        }
        let line = row.to_string() + "\n";
        self.written.bytes += line.len() as u64;
        let written = self.file.write_all(line.as_bytes());
        written.expect("room on the disk");
    }

    fn id(&mut self) -> String {
        format!("{:032x}", self.rng.u128(..))
    }
}
