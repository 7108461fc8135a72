// The pieces that pages are built from. Text only ever enters the page as text nodes.

export const RESULTS = ["pass", "fail", "warn", "error", "skip"];
export const SEVERITIES = ["critical", "high", "medium", "low", "info"];
export const NONE = "-";

export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

export const number = (value) => value.toLocaleString("en");
export const violations = (counts) => counts.fail + counts.warn + counts.error;

// Rounded down, so that 100% means that there is no violation.
export function percent(part, whole, digits = 1) {
  return whole ? `${Math.floor((part * 10 ** (digits + 2)) / whole) / 10 ** digits}%` : "–";
}

export const compliance = (counts) => percent(counts.pass, counts.pass + violations(counts));

export function when(seconds) {
  const ahead = seconds - Date.now() / 1000;
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, length] = units.find(([, each]) => Math.abs(ahead) >= each) ?? ["second", 1];
  const text = new Intl.RelativeTimeFormat("en").format(Math.round(ahead / length), unit);
  return element("time", { title: new Date(seconds * 1000).toLocaleString() }, text);
}

export function resultsAt(query) {
  return `#/results?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
}

export const link = (href, ...text) => element("a", { href }, ...text);
export const small = (...text) => element("small", {}, ...text);
export const muted = (...text) => element("span", { class: "muted" }, ...text);
export const badge = (text, tone = text) => text && element("span", { class: `badge ${tone}` }, text);

export function bar(counts) {
  const present = RESULTS.filter((result) => counts[result]);
  const label = present.map((result) => `${number(counts[result])} ${result}`).join(", ");
  const parts = present.map((result) => {
    const part = element("span", { class: result });
    part.style.flexGrow = counts[result];
    return part;
  });
  return element("div", { class: "bar", role: "img", title: label, "aria-label": label }, parts);
}

export function card(title, ...children) {
  return element("section", { class: "card" }, title && element("h2", {}, title), ...children);
}

export function tile(title, figure, tone, ...children) {
  return card(title, element("div", { class: `figure ${tone}` }, figure), ...children);
}

// A column is its heading, a function from a row to its cell, and optionally a class.
export function table(columns, rows, whenEmpty) {
  if (!rows.length) return element("p", { class: "empty" }, whenEmpty);
  const headings = columns.map(([heading, , style]) => element("th", { class: style, scope: "col" }, heading));
  const cells = (row) => columns.map(([, cell, style]) => element("td", { class: style }, cell(row)));
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, headings)),
    element("tbody", {}, rows.map((row) => element("tr", {}, cells(row)))),
  );
}
