// Shows the page that the address names, and keeps it fresh.

import { PAGES } from "./pages.js";
import { card, element, when } from "./parts.js";

const REFRESH_MILLISECONDS = 15000;
const main = document.querySelector("main");
let latest = 0;

class TokenNeeded extends Error {}

async function api(path) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/${path}`, { headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (response.status === 401) throw new TokenNeeded();
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

function signIn() {
  const refused = sessionStorage.getItem("token") !== null;
  sessionStorage.removeItem("token");
  const input = element("input", { type: "password", "aria-label": "Token", pattern: "[ -~]+", required: "" });
  const form = element("form", {}, input, element("button", {}, "Open"));
  form.onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", input.value.trim());
    show();
  };
  return [card(refused ? "That is not the token" : "This dashboard needs its token", form)];
}

function scanStatus({ state, at }) {
  if (state === "idle") return at ? ["Scanned ", when(at)] : ["Nothing to scan"];
  return [{ scanning: "Scanning…", standby: "Standby: showing stored reports", off: "Reports are off" }[state]];
}

const notice = (text) => element("p", { class: "card notice", role: "alert" }, text);

async function build(name, query) {
  try {
    const data = await api("overview");
    const { unreadable } = data.scan;
    document.querySelector("#scan").replaceChildren(...scanStatus(data.scan));
    const warnings = unreadable.length ? [notice(`Not scanned, since they cannot be listed: ${unreadable.join(", ")}.`)] : [];
    return [...warnings, ...(await (PAGES.get(name) ?? PAGES.get(""))(data, query, api))];
  } catch (error) {
    return error instanceof TokenNeeded ? signIn() : [notice(error.message)];
  }
}

async function show() {
  const turn = ++latest;
  const [, name = "", search] = location.hash.match(/^#\/(\w*)\??(.*)/) ?? [];
  const content = await build(name, new URLSearchParams(search));
  if (turn !== latest) return;
  const focused = document.activeElement.name;
  main.replaceChildren(...content);
  if (focused) main.querySelector(`[name="${CSS.escape(focused)}"]`)?.focus();
  const section = { object: "results", namespaces: "" }[name] ?? name;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash.split("?")[0] === `#/${section}` ? "page" : null;
  }
}

addEventListener("hashchange", () => show().then(() => scrollTo(0, 0)));
setInterval(() => {
  const inUse = document.activeElement.form || !getSelection().isCollapsed;
  if (!document.hidden && !inUse) show();
}, REFRESH_MILLISECONDS);
show();
