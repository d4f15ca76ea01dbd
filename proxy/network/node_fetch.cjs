// Node loads this file through NODE_OPTIONS in a sandbox that has a network of its own.
// Before Node 22.21, fetch ignores the proxy variables, so this file sends it to the proxy.
"use strict";

const GLOBAL_DISPATCHER = Symbol.for("undici.globalDispatcher.1");
const OWN_LOOPBACK = ["localhost", "127.0.0.1", "[::1]", "0.0.0.0"];

// Node 22 would warn at every start that NODE_USE_ENV_PROXY is experimental.
function hideProxyWarning() {
  for (const listener of process.listeners("warning")) {
    process.removeListener("warning", listener);
    process.on("warning", (warning) => warning.code === "UNDICI-EHPA" || listener(warning));
  }
}

function connectThrough(proxy, { hostname, port, protocol, servername }, done) {
  const isSecure = protocol === "https:";
  const host = hostname.replace(/^\[|\]$/g, "");
  const path = `${host.includes(":") ? `[${host}]` : host}:${port || (isSecure ? 443 : 80)}`;
  const options = { method: "CONNECT", path, headers: { host: path }, agent: false };
  const request = require("http").request(proxy, options);
  request.once("error", done);
  request.once("connect", (response, socket) => {
    if (response.statusCode !== 200) {
      socket.destroy();
      return done(new Error(`${response.statusCode} ${response.statusMessage}`));
    }
    if (!isSecure) return done(null, socket);
    const name = servername || (require("net").isIP(host) ? undefined : host);
    const secure = require("tls").connect({ socket, host, servername: name });
    secure.once("error", done);
    secure.once("secureConnect", () => done(null, secure.removeListener("error", done)));
  });
  request.end();
}

function leavesSandbox(input) {
  try {
    return !OWN_LOOPBACK.includes(new URL(input.url || input).hostname);
  } catch (error) {
    return false; // fetch reports the bad URL itself.
  }
}

function sendFetchTo(proxy) {
  const original = globalThis.fetch;
  let dispatcher;
  globalThis.fetch = function fetch(input, init = undefined) {
    void Headers; // Reading this makes Node create its global dispatcher.
    const Agent = Object(globalThis[GLOBAL_DISPATCHER]).constructor;
    // A program that has chosen a mock or a proxy of its own keeps it.
    if (Agent.name !== "Agent" || (init && init.dispatcher) || !leavesSandbox(input)) {
      return original(input, init);
    }
    dispatcher = dispatcher || new Agent({ connect: (to, done) => connectThrough(proxy, to, done) });
    const get = (given, name) => (name === "dispatcher" ? dispatcher : given[name]);
    return original(input, new Proxy(init || {}, { get }));
  };
}

// Bun and Deno obey the proxy variables by themselves.
if (!process.versions.bun && !process.versions.deno) {
  hideProxyWarning();
  const obeysVariables = process.allowedNodeEnvironmentFlags.has("--use-env-proxy");
  if (!obeysVariables && process.env.HTTPS_PROXY && "fetch" in globalThis) {
    sendFetchTo(process.env.HTTPS_PROXY);
  }
}
