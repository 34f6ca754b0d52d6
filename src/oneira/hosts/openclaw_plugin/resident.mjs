// A client of the home's gateway, which it starts when there is none.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const IDLE_SECONDS = 1800;
const START_MS = 6000;
const HEALTH_MS = 2000;
const CALL_MS = 10_000;

// Not `fetch` or the global agent, which OpenClaw may point at a proxy.
const direct = new Agent();

export class Resident {
  #config;
  #reaching;

  constructor(config) {
    this.#config = config;
  }

  async call(name, body, ms = CALL_MS) {
    this.#reaching ??= this.#reach().finally(() => (this.#reaching = undefined));
    const { url, token } = await this.#reaching;
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    return send(`${url}/v1/${name}`, ms, { method: "POST", headers }, JSON.stringify(body));
  }

  /** What the gateway does not take goes to a process of its own, which needs no gateway. */
  async record(body) {
    try {
      await this.call("record", body);
    } catch (error) {
      if (error.status === 400) return; // such as a key of no known kind, which is never recorded
      await this.run(["oneira.hosts.courier", this.#config.home], JSON.stringify(body));
    }
  }

  /** Run one of oneira's modules to its end. */
  async run(command, input = "") {
    const { home, python, settings } = this.#config;
    const path = join(home, "gateway.log");
    const log = openSync(path, "a", 0o600);
    const env = settings ? { ...process.env, ONEIRA_CONFIG: settings } : process.env;
    const options = { cwd: home, env, detached: true, stdio: ["pipe", "ignore", log] };
    const child = spawn(python, ["-P", "-m", ...command], options);
    closeSync(log);
    child.unref();
    child.stdin.on("error", () => {}).end(input); // its exit status tells of any failure
    const [status] = await once(child, "exit");
    if (status !== 0) throw new Error(`${command[0]} failed; see ${path}`);
  }

  async #reach() {
    let card = await this.#find();
    if (card) return card;
    let failure;
    const options = ["--home", this.#config.home, "--port", "0", "--idle-exit", `${IDLE_SECONDS}`];
    this.run(["oneira", "gateway", ...options]).catch((error) => (failure = error));
    for (const deadline = Date.now() + START_MS; !failure && Date.now() < deadline; ) {
      await sleep(50);
      if ((card = await this.#find())) return card;
    }
    throw failure ?? new Error("the gateway is still starting");
  }

  async #find() {
    try {
      const card = JSON.parse(readFileSync(join(this.#config.home, "gateway.json"), "utf8"));
      // After a crash, the port on the card may be another program's.
      const health = await send(`${card.url}/healthz`, HEALTH_MS);
      return health.pid === card.pid ? card : undefined;
    } catch (error) {
      if (error.name === "AbortError") throw new Error("the gateway does not answer");
    }
  }
}

async function send(url, ms, options, body) {
  const outgoing = request(url, { ...options, agent: direct, signal: AbortSignal.timeout(ms) });
  outgoing.on("error", () => {}); // one that comes while the answer is read is thrown from there
  const [response] = await once(outgoing.end(body), "response");
  const answer = await json(response);
  const status = response.statusCode;
  if (status !== 200) throw Object.assign(new Error(answer.error?.message), { status });
  return answer;
}
