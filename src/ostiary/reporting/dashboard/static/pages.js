// Each page takes the overview, the address's query and the API, and gives its elements.

import {
  NONE, RESULTS, SEVERITIES, badge, bar, card, compliance, element, link, muted, number, percent, resultsAt,
  small, table, tile, violations, when,
} from "./parts.js";

const WORST_SHOWN = 6;
const WEEK = 7 * 86400;

const COMPLIANCE = [
  ["Results", (row) => bar(row.counts), "share"],
  ["Compliance", (row) => compliance(row.counts), "number"],
  ["Violations", (row) => number(violations(row.counts)), "number"],
];
const VERDICT = [
  ["Policy", (row) => [link(resultsAt({ policy: row.policy, source: row.source }), row.policy), small(row.rule)]],
  ["Severity", (row) => badge(row.severity)],
];

const worstFirst = (rows) => [...rows].sort((a, b) => violations(b.counts) - violations(a.counts));
const policyLink = (row, result) => link(resultsAt({ policy: row.name, source: row.source, result }), row.name);
const objectName = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);
const readGateways = (api) => api("gateways").catch((error) => ({ error, objectives: {}, costs: [] }));

function namespaceTable(rows) {
  const name = (row) => link(resultsAt({ namespace: row.name || NONE, result: "violation" }), row.name || "(cluster)");
  return table([["Namespace", name], ...COMPLIANCE], rows, "No results yet.");
}

function latencyTile({ objectives: { latency }, threshold }) {
  if (!latency?.reviews) return tile("Latency SLO", "–", "", muted(latency ? "No reviews yet" : "No gateway answers"));
  const { good, reviews, target } = latency;
  const goal = `within ${+(threshold * 1000).toFixed(2)} ms; the target is ${+(target * 100).toFixed(3)}%`;
  const tone = good / reviews >= target ? "pass" : "fail";
  return tile("Latency SLO", percent(good, reviews, 2), tone, bar({ pass: good, fail: reviews - good }), muted(goal));
}

function objectiveTable({ objectives, error, answered, known }) {
  const burn = (span) => [`Burn, ${span}`, ([, row]) => row.burn[span]?.toFixed(2) ?? "–", "number"];
  const left = ([, { good, reviews, target }]) => {
    if (!reviews || target >= 1) return "–";
    const share = 1 - (reviews - good) / (reviews * (1 - target));
    return share < 0 ? badge("spent", "fail") : percent(share, 1, 0);
  };
  const columns = [
    ["Objective", ([name]) => name],
    ["Good", ([, row]) => percent(row.good, row.reviews, 2), "number"],
    ["Budget left", left, "number"],
    burn("5m"),
    burn("1h"),
  ];
  const reviews = number(objectives.latency?.reviews ?? 0);
  return [
    table(columns, Object.entries(objectives), error?.message ?? "No gateway answers; see --gateway-metrics."),
    answered > 0 && small(`${reviews} reviews since they started, from ${answered} of ${known} gateways. A burn of 1 spends the budget exactly.`),
  ];
}

async function overview(data, _, api) {
  const { counts } = data;
  const gateways = await readGateways(api);
  const violating = data.namespaces.filter((row) => row.name && violations(row.counts)).length;
  const severities = [...SEVERITIES, ""].flatMap((name) => data.severities.filter((row) => row.name === name));
  const severity = (row) => link(resultsAt({ severity: row.name || NONE, result: "violation" }), badge(row.name || "none"));
  const judging = data.policies.filter((row) => RESULTS.some((result) => row.counts[result]));
  const enforced = data.policies.filter((row) => row.modes.includes("Enforce")).length;
  const kinds = ["fail", "warn", "error"].map((result) => link(resultsAt({ result }), badge(`${number(counts[result])} ${result}`, result)));
  const all = (href, rows) => rows.length > WORST_SHOWN && element("div", { class: "pager" }, link(href, `All ${number(rows.length)}`));
  return [
    element("div", { class: "tiles" },
      tile("Compliance", compliance(counts), "", bar(counts), muted(`${number(data.objects)} objects have results`)),
      tile("Violations", number(violations(counts)), "", element("p", {}, kinds), muted(`in ${number(violating)} namespaces`)),
      tile("Policies", number(data.policies.length), "", element("p", {}, badge(`${enforced} enforced`, "Enforce")), muted(`with ${number(data.exceptions.length)} exceptions`)),
      latencyTile(gateways)),
    element("div", { class: "columns" },
      card("By namespace", namespaceTable(worstFirst(data.namespaces).slice(0, WORST_SHOWN)), all("#/namespaces", data.namespaces)),
      card("By policy", table([["Policy", (row) => policyLink(row, "violation")], ...COMPLIANCE], worstFirst(judging).slice(0, WORST_SHOWN), "No results yet."), all("#/policies", data.policies)),
      card("By severity", table([["Severity", severity], ...COMPLIANCE], severities, "No results yet.")),
      card("Admission", objectiveTable(gateways))),
  ];
}

function filters(data, query) {
  const choice = (name, everything, options) => {
    const chosen = query.get(name);
    const known = !chosen || options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
    const entries = [["", everything], ...known].map(([value, text]) => element("option", { value, selected: value === chosen }, text));
    return element("select", { name, "aria-label": name }, entries);
  };
  const same = (names) => names.map((name) => [name, name]);
  const form = element("form", { role: "search" },
    element("input", { type: "search", name: "q", value: query.get("q") ?? "", "aria-label": "Search", placeholder: "Search objects, policies and messages" }),
    choice("result", "All results", [["violation", "Violations"], ...same(RESULTS)]),
    choice("severity", "All severities", [...same(SEVERITIES), [NONE, "none"]]),
    choice("namespace", "All namespaces", data.namespaces.map(({ name }) => [name || NONE, name || "(cluster)"])),
    choice("policy", "All policies", same([...new Set(data.policies.map(({ name }) => name))].sort())),
    query.has("exception") && choice("exception", "Any exception or none", []),
    element("button", {}, "Search"));
  form.onsubmit = (event) => {
    event.preventDefault();
    location.hash = resultsAt(Object.fromEntries(new FormData(form)));
  };
  for (const select of form.querySelectorAll("select")) select.onchange = () => form.requestSubmit();
  return form;
}

async function results(data, query, api) {
  const { total, offset, pageSize, results: rows } = await api(`results?${query}`);
  const from = (start) => resultsAt({ ...Object.fromEntries(query), offset: start });
  const object = (row) => [link(`#/object?${new URLSearchParams({ uid: row.object.uid })}`, objectName(row.object)), small(row.object.kind)];
  const columns = [["Result", (row) => badge(row.result)], ["Object", object], ...VERDICT, ["Message", (row) => row.message, "message"]];
  const pager = element("div", { class: "pager" },
    rows.length > 0 && muted(`${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}`),
    offset > 0 && link(from(Math.max(0, offset - pageSize)), "Previous"),
    offset + pageSize < total && link(from(offset + pageSize), "Next"));
  return [filters(data, query), card("", table(columns, rows, "Nothing matches."), pager)];
}

async function object(_, query, api) {
  const report = await api(`objects/${encodeURIComponent(query.get("uid"))}`);
  const message = (row) => [row.message, ...Object.entries(row.properties).map(([key, text]) => small(`${key}: ${text}`))];
  return [
    element("div", {},
      element("h1", {}, `${report.object.kind} ${objectName(report.object)}`),
      muted(`${report.object.apiVersion} · ${compliance(report.counts)} compliant · results changed `, when(report.changedAt))),
    card("", table([["Result", (row) => badge(row.result)], ...VERDICT, ["Message", message, "message"]], report.results, "No results.")),
  ];
}

async function policies(data, _, api) {
  const { costs } = await readGateways(api);
  const total = costs.reduce((sum, cost) => sum + cost.seconds, 0);
  const measured = new Map(costs.filter((cost) => cost.results).map((cost) => [`${cost.kind} ${cost.name}`, cost]));
  const cost = (show) => (row) => {
    const found = measured.get(`${row.kind} ${row.name}`);
    return found ? show(found) : "–";
  };
  const name = (row) => [policyLink(row), small(row.kind, row.category && ` · ${row.category}`), row.problem && element("small", { class: "problem" }, row.problem)];
  const columns = [
    ["Policy", name],
    ["Mode", (row) => row.modes.map((mode) => badge(mode))],
    ["Severity", (row) => badge(row.severity)],
    ...COMPLIANCE,
    ["Cost per result", cost(({ seconds, results }) => `${number(+((seconds / results) * 1e6).toPrecision(2))} µs`), "number"],
    ["Share of time", cost(({ seconds }) => percent(seconds, total)), "number"],
  ];
  return [card("Policies", table(columns, worstFirst(data.policies), "The cluster has no policies."))];
}

function exceptions(data) {
  const expiry = ({ expires }) => {
    if (!expires) return muted("never");
    const left = expires - Date.now() / 1000;
    return [left < 0 ? badge("expired", "fail") : left < WEEK && badge("soon", "warn"), when(expires)];
  };
  const name = (row) => [link(resultsAt({ exception: row.name.split("/").pop() }), row.name), row.problem && element("small", { class: "problem" }, row.problem)];
  const columns = [
    ["Exception", name],
    ["Policies", (row) => row.policies.join(", ")],
    ["Expires", expiry],
    ["Last use", (row) => (row.lastUse ? when(row.lastUse) : muted("not seen"))],
    ["Objects", (row) => number(row.objects), "number"],
  ];
  const soonest = [...data.exceptions].sort((a, b) => (a.expires ?? Number.MAX_VALUE) - (b.expires ?? Number.MAX_VALUE));
  return [card("Exceptions", table(columns, soonest, "The cluster has no exceptions."))];
}

const namespaces = (data) => [card("Namespaces", namespaceTable(worstFirst(data.namespaces)))];

export const PAGES = new Map(Object.entries({ "": overview, results, object, policies, exceptions, namespaces }));
