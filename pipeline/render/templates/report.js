// Draws the findings that are in view. Every string goes in as a text node, never as markup.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const sources = new Map(Object.entries(data.sources));
const byId = (id) => document.getElementById(id);
// Rows of a long table shown before "Show all".
const TABLE_ROWS = 6;

// An element, given as "tag.class.class". Children that are false, 0, empty or missing are left out.
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}

function button(name, onclick, ...children) {
  return Object.assign(el(`button.${name}`, ...children), { type: "button", onclick });
}

const digits = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${digits(number)} ${noun}${number === 1 ? "" : "s"}`;
const place = (file, line) => (file ? file + (line ? `:${line}` : "") : "");
const shortPlace = (file, line) => place(file?.split("/").slice(file.startsWith("/") ? -1 : -2).join("/"), line);
const address = (entry) => `#${encodeURIComponent(entry.id)}`;
const badge = (name) => el(`span.badge.${name}`, name);
const words = (parts) => parts.map((part, index) => (index % 2 ? el("code", part) : part));
const section = (title, ...content) => content.some(Boolean) && el("section", el("h4", title), ...content);
const labelled = (name, label, ...content) => el(`p.${name}`, el("b", label), ": ", ...content);
const lines = (name, rows) => el(`pre.${name}`, el("code", rows));
const line = (text, marked) => el(marked ? "mark.line" : "span.line", text);

function facts(pairs) {
  return el("dl.facts", pairs.filter(([, value]) => value).map(([name, value]) => [el("dt", name), el("dd", value)]));
}

function source(file, at, around) {
  const known = sources.get(file);
  if (known?.[at] === undefined) return null;
  const rows = [];
  for (let number = at - around; number <= at + around; number++) {
    if (known[number] === undefined) continue;
    rows.push(line(known[number], number === at));
    rows.at(-1).dataset.line = number;
  }
  return lines("source", rows);
}

function frame([name, file, at]) {
  const where = Object.assign(el("span.where", shortPlace(file, at), " "), { title: place(file, at) });
  return [name && el("span.mono", name, " "), where];
}

// A frame's line of source, with the name or operator at `column` marked.
function quote([, file, at], column) {
  const text = sources.get(file)?.[at];
  const token = column && text?.slice(column - 1).match(/^(\w+|[-+*/%&|^<>=!]+|\S)/)?.[0];
  if (!token) return text && el("span.quote", text.trim());
  const [before, after] = [text.slice(0, column - 1), text.slice(column - 1 + token.length)];
  return el("span.quote", before.trimStart(), el("mark", token), after);
}

function ladder(finding) {
  if (!finding.ladder || (!finding.measured && finding.ladder.flatMap((rung) => rung[2]).length < 2)) return null;
  let stopped = !finding.measured;
  const rungs = finding.ladder.map(([role, depth, frames]) => {
    const items = frames.map((at, index) => {
      if (index < depth) return el("li.passed", frame(at), quote(at));
      if (stopped) return el("li", frame(at), finding.measured && quote(at));
      stopped = true;
      return el("li.stopped", frame(at), el("span.badge", "never got here"), quote(at));
    });
    const reached = depth >= frames.length ? "reached" : `${depth} of ${counted(frames.length, "frame")}`;
    return el("div.rung", el("div", el("b", role), finding.measured && el("span.quiet", reached)), el("ol", items));
  });
  return section(finding.measured ? "Target states: how far fuzzing got" : "Reported states", el("div.ladder", rungs));
}

function table(titles, rows) {
  const draw = (cells) => el("tr", cells.map((cell) => el("td", cell)));
  const body = el("tbody", rows.slice(0, TABLE_ROWS).map(draw));
  const showAll = (event) => {
    for (const row of rows.slice(TABLE_ROWS)) body.append(draw(row));
    event.target.remove();
  };
  const more = rows.length > TABLE_ROWS && button("link", showAll, `Show all ${digits(rows.length)}`);
  return [el("table", el("thead", el("tr", titles.map((title) => el("th", title)))), body), more];
}

function hexView([size, hex]) {
  const bytes = hex.match(/../g) ?? [];
  const character = (pair) => (pair >= "20" && pair < "7f" ? String.fromCharCode(parseInt(pair, 16)) : ".");
  const rows = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const row = bytes.slice(at, at + 16);
    const halves = `${row.slice(0, 8).join(" ")}  ${row.slice(8).join(" ")}`.padEnd(50);
    rows.push(line([el("span.quiet", at.toString(16).padStart(8, "0")), "  ", halves, row.map(character).join("")]));
  }
  if (size > bytes.length) rows.push(line(el("span.quiet", `… and ${counted(size - bytes.length, "more byte")}`)));
  return size > 0 && lines("hex", rows);
}

function command(text) {
  const shown = lines("replay", line(text));
  const copy = async (event) => {
    getSelection().selectAllChildren(shown);
    // Where the clipboard is out of reach, the command stays selected for the user to copy.
    const done = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    event.target.textContent = done ? "Copied" : "Selected";
  };
  return el("div.command", shown, button("copy", copy, "Copy"));
}

function reproduction(entry) {
  const file = entry.reproducer && Object.assign(el("a.mono", entry.reproducer), { href: entry.href, download: "" });
  const size = entry.bytes && `, ${counted(entry.bytes[0], "byte")}`;
  const report = entry.sanitizer?.map((text, index) => line(text, entry.marked?.includes(index)));
  return [
    section(
      "Reproducer",
      entry.replay && command(entry.replay),
      file && el("p", file, size, entry.found && `, found after ${entry.found}`),
      entry.conditions?.length && labelled("conditions", "Conditions", entry.conditions.join("; ")),
      entry.bytes && hexView(entry.bytes),
    ),
    section("Sanitizer report", report && lines("sanitizer", report)),
  ];
}

function callerItem(caller) {
  return el("li", frame(caller), quote(caller));
}

function crashLink(crash) {
  return el("p", Object.assign(el("a", crash.kind), { href: address(crash) }));
}

function headroomLine([measure, distance]) {
  return el("p.headroom", measure.replace(/^./, (first) => first.toUpperCase()), ": ", el("b", distance));
}

function variableRow([at, column, pointer, lowest, highest, ranges]) {
  return [[frame(at), quote(at, column)], pointer ? "pointer offset" : "integer", lowest, highest, digits(ranges)];
}

// The details of all but the first page of findings are compressed until one of them is chosen.
async function withDetails(row) {
  const index = data.findings.indexOf(row);
  const page = Math.floor(index / data.page);
  if (typeof data.details[page] === "string") {
    const packed = new Blob([Uint8Array.from(atob(data.details[page]), (byte) => byte.charCodeAt(0))]);
    data.details[page] = new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).json();
  }
  return { ...row, ...(await data.details[page])[index % data.page] };
}

async function findingDetail(row) {
  const finding = await withDetails(row);
  const { branch, headroom, variables, callers } = finding;
  const ran = `${counted(finding.hits ?? 0, "run")}, ${digits(finding.hitsInState ?? 0)} of them as reported`;
  const columns = ["Where", "Kind", "Lowest", "Highest", "Ranges seen"];
  const beside = finding.crashes?.map((id) => data.crashes.find((crash) => crash.id === id)).filter(Boolean) ?? [];
  return [
    el("h3", place(finding.file, finding.line) || "No location", badge(finding.status), historyBadge(finding)),
    labelled("message", finding.class, finding.message),
    el("div.callout", el("p", finding.reason), labelled("advice", "Next", words(finding.advice))),
    section("Source", finding.compiled && source(finding.file, finding.line, data.context)),
    reproduction(finding),
    ladder(finding),
    branch && section("Blocking branch", el("p", frame(branch)), source(branch[1], branch[2], data.branchContext)),
    callers && section("Callers, outermost first", el("ol.callers", callers.map(callerItem))),
    headroom && section("Headroom: at 0, one step more would have failed", headroom.map(headroomLine)),
    variables && section("Critical variables", table(columns, variables.map(variableRow))),
    section("Other crashes on this line", ...beside.map(crashLink)),
    section("Details", facts([
      ["Reported by", [finding.tool, finding.rule && [", ", el("code", finding.rule)], ", in ", el("code", finding.report)]],
      ["Harness", finding.harness && el("code", finding.harness)],
      ["Line ran in", finding.hits && ran],
      ["Focus of", finding.focused && counted(finding.focused, "run")],
      ["Id", el("code", finding.id)],
    ])),
  ];
}

function crashDetail(crash) {
  return [
    el("h3", place(crash.file, crash.line) || "No location", el("span.badge", crash.kind)),
    facts([
      ["Class", crash.class],
      ["Function", crash.function && el("code", crash.function)],
      ["Harness", el("code", crash.harness)],
    ]),
    reproduction(crash),
  ];
}

function historyBadge(finding) {
  return data.rerun && finding.history !== "unchanged" && badge(finding.history);
}

function rowContent(entry, badges, text) {
  const where = el("span.mono", shortPlace(entry.file, entry.line) || "No location");
  return [el("span.head", where, badges), el("span.quiet", text)];
}

// A list beside the details of its chosen entry.
class Browser {
  constructor(id, tone, row, detail) {
    this.root = byId(id);
    this.list = this.root.querySelector(".list");
    this.pane = this.root.querySelector(".detail");
    Object.assign(this, { tone, row, detail, entries: [], rows: new Map() });
    this.list.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      const next = step && this.entries[this.entries.indexOf(this.chosen) + step];
      if (!next) return;
      event.preventDefault();
      this.pick(next);
      this.rows.get(next).focus();
    };
  }

  show(entries) {
    this.entries = entries;
    this.rows.clear();
    this.list.replaceChildren();
    this.list.scrollTop = 0;
    this.extend();
    this.choose(this.rows.has(this.chosen) ? this.chosen : entries[0]);
  }

  extend(atLeast = 0) {
    this.list.querySelector(".more")?.remove();
    for (const entry of this.entries.slice(this.rows.size, Math.max(this.rows.size + data.page, atLeast))) {
      this.rows.set(entry, button(`row.${this.tone(entry)}`, () => this.pick(entry), this.row(entry)));
      this.list.append(this.rows.get(entry));
    }
    const left = this.entries.length - this.rows.size;
    if (left) this.list.append(button("link.more", () => this.extend(), `Show more (${digits(left)} left)`));
  }

  async choose(entry) {
    if (entry && !this.rows.has(entry)) this.extend(this.entries.indexOf(entry) + 1);
    this.rows.get(this.chosen)?.removeAttribute("aria-current");
    this.rows.get(entry)?.setAttribute("aria-current", "true");
    this.chosen = entry;
    const content = entry ? el(`div.${this.tone(entry)}`, await this.detail(entry)) : el("p.quiet", "Nothing matches.");
    if (this.chosen === entry) this.pane.replaceChildren(content);
  }

  // The user's own choice, which the address keeps so that it can be passed on.
  pick(entry) {
    this.choose(entry);
    history.replaceState(null, "", address(entry));
    if (this.pane.getBoundingClientRect().top < 0) this.pane.scrollIntoView();
  }
}

const findings = new Browser(
  "findings",
  (finding) => finding.status,
  (finding) => rowContent(finding, [historyBadge(finding), badge(finding.status)], finding.message),
  findingDetail,
);
const crashes = new Browser(
  "crashes",
  () => "crash",
  (crash) => rowContent(crash, el("span.badge", crash.kind), crash.function),
  crashDetail,
);

const tiles = [...document.querySelectorAll(".tile")];
const menus = ["class", "tool", "history"].map(byId);
// The ids of the findings that the chosen next step serves.
let stepIds = null;

function searchText(finding) {
  const { id, status, message, rule, tool, report, functions } = finding;
  return [id, status, finding.class, place(finding.file, finding.line), message, rule, tool, report, functions].join(" ").toLowerCase();
}

function filter() {
  const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const statuses = tiles.filter((tile) => tile.getAttribute("aria-pressed") === "true").map((tile) => tile.dataset.status);
  const chosen = menus.filter((menu) => menu.value).map((menu) => [menu.id, menu.value]);
  const shown = data.findings.filter(
    (finding) =>
      (!statuses.length || statuses.includes(finding.status)) &&
      (!stepIds || stepIds.has(finding.id)) &&
      chosen.every(([key, value]) => finding[key] === value) &&
      terms.every((term) => (finding.text ??= searchText(finding)).includes(term)),
  );
  byId("count").textContent = `${digits(shown.length)} of ${digits(data.findings.length)}`;
  byId("clear").hidden = !(terms.length || statuses.length || chosen.length || stepIds);
  findings.show(shown);
}

function resetFilters(ids = null) {
  for (const control of [byId("search"), ...menus]) control.value = "";
  for (const tile of tiles) tile.setAttribute("aria-pressed", "false");
  stepIds = ids;
  filter();
}

function followAddress() {
  const named = (entry) => address(entry) === location.hash;
  for (const [browser, entry] of [[findings, data.findings.find(named)], [crashes, data.crashes.find(named)]]) {
    if (!entry) continue;
    if (!browser.entries.includes(entry)) resetFilters();
    browser.choose(entry);
    browser.rows.get(entry).scrollIntoView({ block: "nearest" });
    browser.root.scrollIntoView();
  }
}

for (const menu of menus) {
  const values = [...new Set(data.findings.map((finding) => finding[menu.id]))].filter(Boolean).sort();
  for (const value of values) menu.add(new Option(value, value));
  menu.hidden = values.length < 2;
  menu.onchange = filter;
}
for (const tile of tiles) {
  tile.onclick = () => {
    tile.setAttribute("aria-pressed", tile.getAttribute("aria-pressed") !== "true");
    stepIds = null;
    filter();
  };
}
for (const link of document.querySelectorAll("[data-step]")) {
  link.onclick = () => {
    resetFilters(new Set(data.steps[link.dataset.step]));
    findings.root.scrollIntoView();
  };
}
byId("search").oninput = filter;
byId("clear").onclick = () => resetFilters();
byId("theme").onclick = () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
};
addEventListener("hashchange", followAddress);

filter();
crashes.show(data.crashes);
followAddress();
