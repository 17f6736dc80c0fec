// A compaction that the pack has asked for.

import { COMPACTION_PATIENCE_MS } from "../../../bridges/client/shim.ts";
import type { Link } from "./host.ts";

/** A compaction adds two, and a person may have sent more since. */
const LATEST_MESSAGES = 10;

/** The client that plugins get has no method for deleting a message, but this is what its methods call. */
interface Transport {
  _client: { delete(options: { url: string; throwOnError: true }): Promise<unknown> };
}

/** Resolves once it has worked, failed or been given up. */
export async function compact(link: Link, model?: { providerID: string; modelID: string }): Promise<void> {
  const { host, id } = link;
  const giveUp = () => host.client.session.abort({ path: { id } }).catch(host.complain);
  const overdue = setTimeout(giveUp, COMPACTION_PATIENCE_MS);
  await host.client.session.summarize({ path: { id }, body: model }).catch(host.complain);
  clearTimeout(overdue);
  await withdrawIfFailed(link);
}

/** opencode would otherwise try it again in place of each later turn. */
async function withdrawIfFailed({ host, id }: Link): Promise<void> {
  const { data } = await host.client.session.messages({
    path: { id },
    query: { limit: LATEST_MESSAGES },
    throwOnError: true,
  });
  const asked = data.findLast(({ parts }) => parts.some(({ type }) => type === "compaction"))?.info;
  const answers = data.flatMap(({ info }) =>
    info.role === "assistant" && info.parentID === asked?.id ? [info] : [],
  );
  if (!asked || answers.some(({ finish, error }) => finish && !error)) return;
  const transport = (host.client as unknown as Transport)._client;
  for (const message of [...answers, asked])
    await transport.delete({ url: `/session/${id}/message/${message.id}`, throwOnError: true });
}
