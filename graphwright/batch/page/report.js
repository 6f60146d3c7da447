"use strict";
// Everything that a user or a model wrote enters the page through append(), which makes text nodes.

const PAGE = 200;
const WORST_FIRST = ["failing", "aborted", "pending", "unverified", "verified"];
const PICTURE = /^data:image\/(jpeg|png);base64,[A-Za-z0-9+/=]+$/;
const byId = (id) => document.getElementById(id);
const jobs = JSON.parse(byId("data").textContent);
const view = { status: "", sort: "status", reversed: false, matches: [] };

const tokens = (job) => job.usage.input_tokens + job.usage.output_tokens;
const count = (number) => number.toLocaleString("en");
const collator = new Intl.Collator(undefined, { numeric: true });
const ORDERS = {
  row: (a, b) => a.row - b.row,
  status: (a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status),
  name: (a, b) => collator.compare(a.name, b.name),
  files: (a, b) => b.files.length - a.files.length,
  tokens: (a, b) => tokens(b) - tokens(a),
  seconds: (a, b) => b.seconds - a.seconds,
};

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function section(title, children) {
  return children.length ? [element("h2", "", title), ...children] : [];
}

function checkLines(check) {
  const badge = element("span", `badge ${check.outcome}`, check.outcome);
  const findings = check.findings.map(({ path, test, message }) =>
    element("pre", "", [test || path, message].filter(Boolean).join("\n")));
  return [element("p", "", badge, " ", element("b", "", check.name), " ", check.summary), ...findings];
}

function screenshots(checks) {
  const pictures = checks.map((check) => check.screenshot).filter((url) => PICTURE.test(url));
  return pictures.map((src) => Object.assign(element("img", "screenshot"), { src, alt: "The page, as it loaded" }));
}

function fileLine(path, contents) {
  const name = element("code", "", path);
  if (!contents.has(path)) return element("p", "", name);
  return element("details", "", element("summary", "", name), element("pre", "", contents.get(path)));
}

function templateLines({ version, effect, changed, notes }) {
  const head = [version, effect].filter(Boolean).join(": ") + (changed.length ? ` ${changed.join(", ")}` : "");
  return [head, ...notes].map((line) => element("p", "", line));
}

function detail(job) {
  const contents = new Map(job.contents);
  const { calls, input_tokens, output_tokens } = job.usage;
  const facts = [`Model calls: ${calls}`, `${count(input_tokens)} tokens in, ${count(output_tokens)} out`];
  if (job.cost !== null) facts.push(`cost ${job.cost.toFixed(4)}`);
  if (job.run_id) facts.push(`run ${job.run_id}`);
  if (job.resumed) facts.push("from an earlier run");
  return element("div", "detail",
    ...section("Requirement", job.requirement ? [element("p", "", job.requirement)] : []),
    ...section("Template", job.template ? templateLines(job.template) : []),
    ...section("Screenshot", screenshots(job.checks)),
    ...section("Errors", job.errors.map((error) => element("pre", "", error))),
    ...section("Checks", job.checks.flatMap(checkLines)),
    ...section("Files", job.files.map((path) => fileLine(path, contents))),
    ...section("Run it", [job.run_command, ...(job.other_parts ?? []).map((steps) => steps.join(" && "))]
      .filter(Boolean).map((command) => element("pre", "", command))),
    ...section("Usage", [element("p", "quiet", facts.join(" · "))]));
}

function row(job) {
  const made = element("details", "job", element("summary", "columns",
    element("span", "number quiet", job.row),
    element("span", `badge ${job.status}`, job.status),
    element("span", "name", job.name),
    element("span", "wide quiet", job.requirement.slice(0, 200)),
    element("span", "number wide", job.files.length),
    element("span", "number wide", count(tokens(job))),
    element("span", "number wide", `${job.seconds.toFixed(1)} s`)));
  made.addEventListener("click", () => made.append(detail(job)), { once: true });
  return made;
}

function searchText(job) {
  const findings = job.checks.flatMap((check) => check.findings.map((finding) => finding.message));
  return (job.text ??= [job.name, job.requirement, ...job.errors, ...job.files, ...findings].join("\n").toLowerCase());
}

function showMore() {
  const list = byId("jobs");
  list.append(...view.matches.slice(list.childElementCount, list.childElementCount + PAGE).map(row));
  byId("shown").textContent = `Showing ${count(list.childElementCount)} of ${count(view.matches.length)}`;
  byId("more").hidden = list.childElementCount === view.matches.length;
}

function refresh() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  view.matches = jobs
    .filter((job) => (!view.status || job.status === view.status) && words.every((word) => searchText(job).includes(word)))
    .sort(ORDERS[view.sort]);
  if (view.reversed) view.matches.reverse();
  byId("jobs").replaceChildren();
  showMore();
  if (!view.matches.length) byId("jobs").append(element("p", "empty", "No job matches."));
}

for (const setting of ["status", "sort"]) {
  const buttons = document.querySelectorAll(`[data-${setting}]`);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      if (setting === "sort") view.reversed = view.sort === button.dataset.sort && !view.reversed;
      view[setting] = button.dataset[setting];
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
      refresh();
    });
  }
}
byId("search").addEventListener("input", refresh);
byId("more").addEventListener("click", showMore);
refresh();
