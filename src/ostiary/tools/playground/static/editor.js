// A plain textarea, laid over a copy of its text that has line numbers, colours and marks.

const TOKENS = /^(\s*(?:- )*)([^\s:#'"{[][^:#]*(?=:(?:\s|$)))?(.*?)((?:^|\s)#.*)?$/s;
const LONGEST_COLOURED = 500;

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function coloured(text) {
  if (text.length > LONGEST_COLOURED) return [text];
  if (/^\s*#/.test(text)) return [element("span", "comment", text)];
  const [, indent, key, rest, comment] = TOKENS.exec(text);
  return [indent, element("span", "key", key), rest, element("span", "comment", comment)];
}

export class Editor {
  constructor(area, onEdit) {
    this.area = area;
    this.lines = area.previousElementSibling;
    area.spellcheck = false;
    for (const help of ["autocapitalize", "autocomplete", "autocorrect"]) area.setAttribute(help, "off");
    area.addEventListener("input", () => {
      this.paint();
      onEdit();
    });
    area.addEventListener("keydown", (event) => this.keepIndent(event));
  }

  get text() {
    return this.area.value;
  }

  set text(value) {
    this.area.value = value;
    this.area.parentElement.scrollTop = 0;
    this.mark([]);
    this.paint();
  }

  // Only the lines between an unchanged start and an unchanged end are made anew.
  paint() {
    const texts = this.text.split("\n"), rows = [...this.lines.children];
    const shared = Math.min(texts.length, rows.length);
    let start = 0, end = 0;
    while (start < shared && rows[start].textContent === texts[start]) start++;
    while (end < shared - start && rows.at(-1 - end).textContent === texts.at(-1 - end)) end++;
    const fresh = new DocumentFragment();
    for (const text of texts.slice(start, texts.length - end)) fresh.append(element("div", "", ...coloured(text)));
    for (const row of rows.slice(start, rows.length - end)) row.remove();
    this.lines.insertBefore(fresh, rows[rows.length - end] ?? null);
  }

  mark(remarks) {
    for (const row of this.lines.querySelectorAll(":scope > :not([class=''])")) row.className = "";
    for (const { line, level } of remarks) this.row(line)?.classList.add(level);
    this.area.setAttribute("aria-invalid", remarks.some(({ level }) => level === "error"));
  }

  // A fault at the end of the text may be given the line after the last.
  row(line) {
    return this.lines.children[Math.min(line, this.lines.children.length) - 1];
  }

  goTo(line) {
    const before = this.text.split("\n").slice(0, Math.max(line - 1, 0));
    const at = before.reduce((length, text) => length + text.length + 1, 0);
    this.area.focus({ preventScroll: true });
    this.area.setSelectionRange(at, at);
    this.row(line)?.scrollIntoView({ block: "center" });
  }

  // Tab is left alone, so that the keyboard can always leave the editor.
  keepIndent(event) {
    if (event.key !== "Enter" || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    const before = this.text.slice(0, this.area.selectionStart);
    const indent = /^ */.exec(before.slice(before.lastIndexOf("\n") + 1))[0];
    // No other way to insert text keeps the browser's undo history.
    if (document.execCommand("insertText", false, `\n${indent}`)) event.preventDefault();
  }
}
