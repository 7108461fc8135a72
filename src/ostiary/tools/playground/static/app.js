// Sends the two panes whenever they change, and shows what comes back.

import { Editor } from "./editor.js";
import { details, verdicts } from "./results.js";

const PAUSE_MS = 150;
const part = (id) => document.getElementById(id);
const token = location.hash.slice(1);
const editors = { policy: new Editor(part("policy"), edited), object: new Editor(part("object"), edited) };
let examples = [], timer, isAsking = false;

async function ask(path, body) {
  try {
    const options = { method: body ? "POST" : "GET", headers: { Authorization: `Bearer ${token}` }, body };
    return await (await fetch(`api/${path}`, options)).json();
  } catch {
    return { rulings: [], remarks: [], screened: [], obstacle: "No answer. Is `ostiary play` still running?" };
  }
}

const experiment = () =>
  JSON.stringify({ policy: editors.policy.text, object: editors.object.text, operation: part("operation").value });

// One request at a time, and an answer about older text is never shown.
async function observe() {
  if (isAsking) return;
  isAsking = true;
  let sent, observation;
  while (sent !== experiment()) observation = await ask("observe", (sent = experiment()));
  isAsking = false;
  show(observation);
}

function show(observation) {
  part("verdict").replaceChildren(...verdicts(observation));
  part("results").replaceChildren(...details(observation, (pane, line) => editors[pane].goTo(line)));
  for (const [pane, editor] of Object.entries(editors)) editor.mark(observation.remarks.filter((each) => each.pane === pane));
  for (const id of ["verdict", "results"]) part(id).removeAttribute("aria-busy");
}

function observeSoon() {
  for (const id of ["verdict", "results"]) part(id).setAttribute("aria-busy", "true");
  clearTimeout(timer);
  timer = setTimeout(observe, PAUSE_MS);
}

// Each example keeps its edits for as long as the tab is open, so that choosing another loses nothing.
const draftKey = () => `${token} ${part("example").value}`;

function edited() {
  observeSoon();
  sessionStorage.setItem(draftKey(), experiment());
}

function open() {
  const { policy, object, operation = "CREATE" } = JSON.parse(sessionStorage.getItem(draftKey())) ?? examples[part("example").value];
  [editors.policy.text, editors.object.text, part("operation").value] = [policy, object, operation];
  sessionStorage.setItem(token, part("example").value);
  observeSoon();
}

addEventListener("hashchange", () => location.reload());
examples = await ask("examples");
if (examples.obstacle) {
  show(examples);
} else {
  part("example").append(...examples.map(({ title }, index) => new Option(title, index)));
  part("example").value = sessionStorage.getItem(token) ?? 0;
  part("example").addEventListener("change", open);
  part("operation").addEventListener("change", edited);
  part("reset").addEventListener("click", () => {
    sessionStorage.removeItem(draftKey());
    open();
  });
  open();
}
