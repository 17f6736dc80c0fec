// The bridge forwards opencode's hooks and events to `loop-pack serve`, and carries out its answers.

import type { Hooks, PluginInput } from "@opencode-ai/plugin";
import type { Event as HostEvent } from "@opencode-ai/sdk/v2";
import type { Installation } from "../entry/loop-pack.ts";
import { Conversations } from "./conversations.ts";
import { Host } from "./host.ts";
import { offerCommands, offerTools, readOffer } from "./offer.ts";
import { resumedSession } from "./resumed.ts";

/** opencode starts a folder's plugins anew when its settings change, and a wait must outlast that. */
const folders = new Map<string, Conversations>();

const recent = new Set<string>();
const RECENT_EVENTS = 1_000;

/** A copy of the plugin that is parked in `dispose` still gets events, as its successor does. */
function isNew(id: string): boolean {
  if (recent.has(id)) return false;
  recent.add(id);
  if (recent.size > RECENT_EVENTS) recent.delete(recent.values().next().value ?? "");
  return true;
}

export async function attach(
  { client, directory, serverUrl }: PluginInput,
  installation: Installation,
): Promise<Hooks> {
  const all = folders.get(directory) ?? new Conversations(new Host(client, directory, installation));
  const { host } = all;
  host.client = client;
  host.offer ??= await readOffer(host);
  folders.set(directory, all);
  // Not awaited: opencode answers nothing until its plugins have started.
  resumedSession(host, serverUrl).then((id) => (id ? all.resume(id) : undefined), host.complain);
  const commands = offerCommands(all, host.offer);

  return {
    ...offerTools(all, host.offer),
    "command.execute.before": commands.run,
    async config(config) {
      host.configure(config);
      commands.add(config);
    },
    async event({ event }) {
      const happening = event as HostEvent;
      if (!isNew(happening.id)) return;
      const { sessionID } = happening.properties as { sessionID?: string };
      host.audience.hear(happening, all.find(sessionID)?.link.role);
      all.find(sessionID)?.hear(happening);
      if (happening.type === "session.deleted") all.close(happening.properties.info.id);
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      await (await all.open(sessionID)).turns.admit(message, parts);
    },
    async "experimental.session.compacting"({ sessionID }) {
      all.find(sessionID)?.requests.expectSummary();
    },
    async "experimental.chat.messages.transform"(_, { messages }) {
      await all.find(messages.at(-1)?.info.sessionID)?.requests.prepare(messages);
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const instructions = all.find(sessionID)?.link.opened?.instructions;
      // Some providers take only one system message.
      if (instructions) system.push([...system.splice(-1), instructions].join("\n"));
    },
    async "chat.params"({ sessionID, agent, model }) {
      if (agent !== "title") await (await all.open(sessionID)).requests.start(model);
    },
    async "tool.execute.before"({ sessionID, callID: id, tool: name }, { args }) {
      const judged = all
        .open(sessionID)
        .then((conversation) => conversation.judge({ id, name, arguments: args }));
      const reason = await judged.catch((cause) => Promise.reject(installation.refusal(cause)));
      if (reason) throw new Error(reason);
    },
    async "shell.env"({ sessionID, callID }, { env }) {
      if (callID) Object.assign(env, all.find(sessionID)?.link.opened?.shell_environment);
    },
    dispose: () => all.outlast(),
  };
}
