// Requests to the service. Addresses are relative, so the dashboard also works under a proxy's path.

const PATIENCE = 90_000;
const [BUSY, ATTEMPTS, PAUSE] = [[429, 503], 30, 1000];

export const session = { key: null, role: null, person: false, may: [], models: null, feeds: null };
export const may = (role) => session.may.includes(role);
export const seesFeed = (name) => session.feeds?.includes(name) ?? true;
/** A key with limits can make a model only on a feed of its own. */
export const mayCreate = (feed) => may("admin") && (feed ? seesFeed(feed) : !session.models);
export const modelPath = (name, rest = "") => `v1/models/${encodeURIComponent(name)}${rest}`;
export const feedPath = (name, rest = "") => `v1/feeds/${encodeURIComponent(name)}${rest}`;

/** Its message is fit to show. `status` is 0 if the service did not answer. */
export class Problem extends Error {
  constructor({ status, detail, setting }) {
    super(detail);
    this.status = status;
    this.setting = setting;
  }
}

const unreachable = () => new Problem({ status: 0, detail: "The service does not answer." });

async function send(method, path, { query = {}, body, headers, signal = AbortSignal.timeout(PATIENCE) } = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value != null)));
  const payload = body?.constructor === Object ? JSON.stringify(body) : body;
  const response = await fetch(search ? `${path}?${search}` : path, { method, body: payload, headers, signal }).catch(
    () => Promise.reject(unreachable()),
  );
  if (response.ok) return response;
  if (response.status === 401 && session.role) dispatchEvent(new Event("signedout"));
  const { detail, setting } = await response.json().catch(() => ({}));
  const { status } = response;
  throw new Problem({ status, setting, detail: detail ?? `The service answered ${status}.` });
}

export async function request(...question) {
  const response = await send(...question);
  return response.status === 204 ? null : response.json().catch(() => Promise.reject(unreachable()));
}

export const get = (path, query) => request("GET", path, { query });
export const getText = async (path, query) => (await send("GET", path, { query })).text();

/** Asks again for a while if the service is busy. */
export async function patiently(ask) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await ask();
    } catch (error) {
      if (!BUSY.includes(error.status) || attempt === ATTEMPTS) throw error;
      await new Promise((resolve) => setTimeout(resolve, PAUSE));
    }
  }
}

/** An export followed by its lab file, as one body. */
export async function filesOf({ data, lab }) {
  // A browser fails the whole request, without a cause, if a chosen file has since changed.
  await Promise.all([data, lab].map((file) => file?.slice(0, 1).arrayBuffer())).catch(() => {
    throw new Problem({ status: 0, detail: "A file has changed or moved since you chose it. Choose it again." });
  });
  return new Blob([data, lab].filter(Boolean));
}

/** Run a step of trying an upload. Messages go to `onMessage`, one at a time, and the last is returned. */
export async function trial(step, { data, lab, feed }, { config, ...plan }, signal, onMessage = () => {}) {
  const query = { config: JSON.stringify(config), lab_bytes: lab?.size, feed, ...plan };
  const body = await filesOf({ data, lab });
  for await (const message of jsonLines(await send("POST", `dashboard/trial/${step}`, { query, body, signal }))) {
    if (message.type === "error") throw new Problem(message.error);
    if (message.type === "result") return message;
    await onMessage(message);
  }
  throw unreachable();
}

async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { done, value } = await reader.read().catch(() => Promise.reject(unreachable()));
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    yield* lines.filter(Boolean).map((line) => JSON.parse(line));
  }
}
