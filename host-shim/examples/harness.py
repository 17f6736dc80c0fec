"""A whole agent harness on loop-pack's protocol, with only `tool_call` and `before_settle`.

    python3 harness.py HOME BASE_URL MODEL PROMPT

It gives a chat-completions model a shell tool, guards that tool, and waits for free.
"""

import itertools
import json
import os
import subprocess
import sys
import urllib.request
import uuid
from typing import Any

Json = dict[str, Any]

SHELL = {
    "name": "shell",
    "description": "Run a shell command.",
    "parameters": {"type": "object", "properties": {"command": {"type": "string"}}},
}


class Pack:
    """One request at a time, so a parked request simply blocks."""

    def __init__(self, home: str) -> None:
        command = [f"{home}/loop-pack/current/bin/loop-pack", "serve", "--home", home]
        self.shim = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.ids = itertools.count()

    def ask(self, kind: str, **fields: Any) -> Json:
        """Raises if there is no answer, so no tool ever runs without a verdict."""
        assert self.shim.stdin and self.shim.stdout
        request = {"id": next(self.ids), "type": kind, **fields}
        self.shim.stdin.write(json.dumps(request).encode() + b"\n")
        self.shim.stdin.flush()
        for line in map(json.loads, self.shim.stdout):
            if "result" in line:
                return line["result"]
            if "error" in line:
                raise RuntimeError(line["error"])
            if line["notice"] == "notify":
                print(line["text"], file=sys.stderr)
        raise RuntimeError("loop-pack serve exited")


def complete(base_url: str, body: Json) -> Json:
    """Returns the model's message."""
    headers = {"Content-Type": "application/json"}
    data = json.dumps({**body, "stream": True}).encode()
    text = ""
    calls: dict[int, Json] = {}
    request = urllib.request.Request(f"{base_url}/chat/completions", data, headers)
    with urllib.request.urlopen(request) as stream:
        for line in stream:
            if not line.startswith(b"data: {"):
                continue
            delta = json.loads(line[6:])["choices"][0]["delta"]
            text += delta.get("content") or ""
            for part in delta.get("tool_calls") or []:
                call = calls.setdefault(part["index"], part)
                if call is not part:
                    call["function"]["arguments"] += part["function"]["arguments"]
    message = {"role": "assistant", "content": text}
    return {**message, "tool_calls": list(calls.values())} if calls else message


def run_tool(pack: Pack, tool_call: Json) -> str:
    """Returns the text of the call's result."""
    name = tool_call["function"]["name"]
    arguments = json.loads(tool_call["function"]["arguments"])
    call = {"id": tool_call["id"], "name": name, "arguments": arguments}
    if name == SHELL["name"]:
        call["action"] = {"kind": "shell", "command": arguments["command"]}
    verdict = pack.ask("tool_call", call=call)
    if verdict["decision"] != "allow":
        return verdict["reason"]
    if name == SHELL["name"]:
        return subprocess.getoutput(arguments["command"])
    result = pack.ask("run_tool", call=call)["result"]
    return (result or pack.ask("await_tool", call_id=call["id"])["result"])["text"]


def settle(pack: Pack, text: str) -> str | None:
    """Returns the text that continues the conversation, or None when it is over."""
    if message := pack.ask("before_settle", ending="completed", text=text)["message"]:
        return message["text"]
    pack.ask("observe", event={"kind": "settled", "ending": "completed"})
    if wake := pack.ask("next_wake", wait=True)["wake"]:
        pack.ask("acknowledge", ids=wake["ids"])
        return wake["message"]["text"]
    return None


def main(home: str, base_url: str, model: str, prompt: str | None) -> None:
    pack = Pack(home)
    identity = {"harness": "example", "conversation": str(uuid.uuid4()), "role": "root"}
    opened = pack.ask("open", protocol=1, cwd=os.getcwd(), **identity)
    tools = [
        {"type": "function", "function": tool} for tool in [SHELL, *opened["tools"]]
    ]
    messages = [{"role": "system", "content": opened["instructions"]}]
    if refusal := pack.ask("input", text=prompt)["refusal"]:
        sys.exit(refusal)
    if advice := pack.ask("take_advice")["message"]:
        prompt = f"{prompt}\n\n{advice['text']}"
    while prompt is not None:
        messages.append({"role": "user", "content": prompt})
        while True:
            reply = complete(
                base_url, {"model": model, "messages": messages, "tools": tools}
            )
            messages.append(reply)
            if "tool_calls" not in reply:
                break
            for call in reply["tool_calls"]:
                content = run_tool(pack, call)
                messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": content}
                )
        prompt = settle(pack, reply["content"])
    print(reply["content"])


if __name__ == "__main__":
    main(*sys.argv[1:])
