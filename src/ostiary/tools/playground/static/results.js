// Turns an observation into elements. Text only ever becomes text nodes.

import { element } from "./editor.js";

const VERDICTS = {
  denied: ["Denied", "fail"],
  error: ["Allowed, but a rule gave an error", "error"],
  failed: ["Allowed, but a rule that is not enforced fails", "warn"],
  changed: ["Allowed, with changes", "pass"],
  allowed: ["Allowed", "pass"],
  unmatched: ["Allowed, since no rule applies", "skip"],
};
const CHANGES = { "+": "added", "-": "removed", "@": "muted" };

const all = (tag, className, children) => {
  const made = element(tag, className);
  for (const child of children) if (child) made.append(child);
  return made;
};
const card = (title, children) => children.length > 0 && all("section", "card", [element("h2", "", title), ...children]);

export function verdicts({ rulings, obstacle }) {
  if (obstacle) return [element("p", "skip", element("strong", "", obstacle))];
  return rulings.map(({ subject, verdict }) => {
    const [words, tone] = VERDICTS[verdict];
    return element("p", tone, element("strong", "", words), " ", element("span", "muted", subject));
  });
}

export function details({ rulings, remarks, screened }, goTo) {
  const place = (pane, line) => {
    const button = element("button", "place", `${pane}:${line}`);
    button.addEventListener("click", () => goTo(pane, line));
    return button;
  };
  const each = (show) =>
    rulings.flatMap((ruling) => {
      const shown = show(ruling).filter(Boolean);
      return rulings.length > 1 && shown.length ? [element("h3", "", ruling.subject), ...shown] : shown;
    });
  const costs = each(({ microseconds }) => [cost(microseconds)]);
  return [
    card("Findings", remarks.map((remark) => finding(remark, place))),
    card("What the user is told", each(({ message, warnings }) => [message, ...warnings].map(told))),
    card("Changes", each(changes)),
    card("Why", each(({ stories }) => stories.map((one) => story(one, place)))),
    card("Cost", costs.length ? [...costs, ...screened.map(spared)] : []),
  ].filter(Boolean);
}

const spared = (policy) => element("p", "muted", `In a cluster, the API server admits writes that comply with ${policy} by itself.`);
const told = (text) => text && element("pre", "", text);

function finding({ pane, line, level, check, message }, place) {
  const head = element("div", "", element("span", `badge ${level}`, level), line > 0 && place(pane, line), " ", element("span", "muted", check));
  return element("div", "finding", head, element(message.includes("\n") ? "pre" : "p", "", message));
}

// A mutation's own diff is part of the whole one. The others are objects that a rule generates or edits.
function changes({ diff, stories }) {
  const others = stories.filter(({ phase }) => phase !== "mutate").flatMap(({ diffs = [] }) => diffs);
  return [diff, ...others].filter(Boolean).map((text) =>
    all("pre", "diff", text.split("\n").map((line, at) => element("div", at < 2 ? "muted" : (CHANGES[line[0]] ?? ""), line))),
  );
}

function story({ policy, phase, rules }, place) {
  const shown = rules.filter(({ aside }) => !aside).flatMap(({ rule, verdict, causes, message }) => [
    element("p", "rule", element("span", `badge ${verdict}`, verdict), rule || policy, " ", element("span", "muted", rule ? `${policy}, ${phase}` : phase)),
    all("ul", "", [...causes.map((one) => cause(one, place)), message && element("li", "", element("span", "step", "message"), message)]),
  ]);
  return all("div", "", shown);
}

function cause({ step, text, place: where = "", expression, clues = [] }, place) {
  const [, pane, line] = /^(policy|object):(\d+)/.exec(where) ?? [];
  return all("li", "", [
    element("span", "step", step), text, " ", pane && place(pane, Number(line)),
    expression && element("pre", "", expression),
    ...clues.map((clue) => element("div", "clue", element("code", "", clue.text), " is ", element("code", "seen", clue.seen))),
  ]);
}

function cost(microseconds) {
  const [amount, unit] = microseconds < 1000 ? [microseconds, "µs"] : [microseconds / 1000, "ms"];
  return element("p", "", element("strong", "figure", `${Number(amount.toPrecision(2))} ${unit}`), " of CPU in a worker for this review, on this machine");
}
