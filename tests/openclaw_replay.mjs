// Loads the plugin as OpenClaw does, then answers one [hook or /command, event, context] a line.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const current = () => JSON.parse(readFileSync(process.argv[2], "utf8"));
const { plugins } = current();
const { default: plugin } = await import(pathToFileURL(`${plugins.load.paths[0]}/index.mjs`));
const handlers = {};
plugin.register({
  pluginConfig: plugins.entries[plugin.id].config,
  runtime: { config: { current } },
  logger: { info: console.error, warn: console.error },
  on: (name, handler) => (handlers[name] = handler),
  registerService: ({ start }) => (handlers.start = start),
  registerCommand: ({ name, handler }) => {
    handlers[`/${name}`] = (_, context) => handler({ ...context, config: current() });
  },
});

for await (const line of createInterface({ input: process.stdin })) {
  const [name, event, { tools = ["memory_search"], ...context }] = JSON.parse(line);
  const toolAuthority = { allows: (tool) => tools.includes(tool) };
  console.log(JSON.stringify((await handlers[name](event, { ...context, toolAuthority })) ?? {}));
}
