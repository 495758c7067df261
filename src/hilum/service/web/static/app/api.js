// Calls to the server.

export class Refusal extends Error {
  /** `status` is 0 if the server gave no answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function address(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().map((value) => [name, value]),
  );
  const given = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""));
  return `api/${path}${given.size ? `?${given}` : ""}`;
}

/** The response, if it is no error. `json` is sent as the body; the other options are those of `fetch`. */
export async function call(path, { query, json, ...options } = {}) {
  if (json)
    Object.assign(options, { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } });
  const response = await fetch(address(path, query), options).catch(() => {
    throw new Refusal(0, "the server does not answer");
  });
  if (response.status < 400) return response;
  if (response.status === 401 && path !== "login") {
    dispatchEvent(new Event("check-session"));
    throw new Refusal(401, "your session has ended");
  }
  const { detail } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, detail ?? `the server answered ${response.status}`);
}

export async function get(path, query) {
  return (await call(path, { query })).json();
}

/** Give `show` the answer now, and whenever it changes, until `signal`. Returns a function that asks at once. */
export function watch(path, query, show, signal, onError = () => {}) {
  let timer, tag, latest, shown;
  async function ask(forced) {
    clearTimeout(timer);
    if (signal.aborted) return;
    const turn = (latest = {});
    try {
      const response = await call(path, { query: query(), headers: tag ? { "If-None-Match": tag } : {} });
      const answer = response.status === 304 ? shown : await response.text();
      if (turn !== latest || signal.aborted) return;
      tag = response.headers.get("ETag");
      onError(null);
      if (answer !== shown || forced) show(JSON.parse((shown = answer)));
    } catch (error) {
      if (turn !== latest) return;
      onError(error);
    }
    timer = setTimeout(ask, document.hidden ? 15000 : 1500);
  }
  document.addEventListener("visibilitychange", () => ask(), { signal });
  ask();
  return () => ask(true);
}
