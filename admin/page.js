"use strict";
// Text from the server reaches the page only through append and textContent.
const $ = id => document.getElementById(id);

function el(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), {className});
  node.append(...children);
  return node;
}
const row = (...children) => el("div", "row", ...children);
const tableRow = (...cells) => el("tr", "", ...cells.map(cell => el("td", "", ...[cell].flat())));

function say(text, bad) {
  Object.assign($("message"), {textContent: text, className: bad ? "bad" : "good"});
}

async function call(path, options) {
  // Built from the origin, since fetch refuses a page address that holds a password.
  const response = await fetch(new URL(path, location.origin + location.pathname), options);
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

// fields may be a function, to be asked at the click.
function button(text, action, fields, method = "POST") {
  const lasts = method === "POST" && !["reset", "redrive", "purge"].includes(action);
  return Object.assign(el("button", "", text), {onclick: async () => {
    const given = typeof fields === "function" ? fields() : fields;
    if (!given) return;
    try {
      const {jobs} = await call(action, {method, body: JSON.stringify(lasts ? {...given, for: $("for").value} : given)});
      say(`${given.guard}: ${text}${given.id ? `, ${jobs} jobs` : ""}: done`);
      if (given.id) await showDead(given.guard);
    } catch (error) {
      say(error.message, true);
    }
    await refresh();
  }});
}

function ask(question, suggestion, field, others) {
  return () => {
    const answer = prompt(question, suggestion);
    return answer && {...others, [field]: answer};
  };
}

function chart(g) {
  const svg = tag => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const peak = Math.max(1, ...g.served, ...g.refused), width = Math.max(g.served.length - 1, 10), node = svg("svg");
  node.setAttribute("viewBox", `0 0 ${width} 1`);
  node.setAttribute("preserveAspectRatio", "none");
  for (const [name, values] of [["bad", g.refused], ["good", g.served]]) {
    const line = node.appendChild(svg("polyline"));
    line.setAttribute("class", name);
    line.setAttribute("points", values.map((v, i) => `${width + 1 - values.length + i},${1 - v / peak}`).join(" "));
  }
  return [node, row(
    ...g.counted ? [el("span", "good", `${g.served.at(-1) ?? 0}/s ${g.counted}`)] : [],
    el("span", "bad", `${g.refused.at(-1) ?? 0}/s refused`),
    el("span", "dim", `peak ${Math.max(0, ...g.served, ...g.refused)} in ${g.served.length} s`))];
}

const controls = {
  degrade: (g, guard) => [row(...["auto", "normal", "stale", "reduced", "read-only"].map(value => button(value, "level", {guard, value})))],
  breaker: (g, guard) => [
    ...Object.entries(g.circuits).map(([key, state]) => row(`${key}: ${state}`, button("reset", "breaker", {guard, key, value: "reset"}))),
    row(button("force open", "breaker", {guard, value: "open"}), button("force closed", "breaker", {guard, value: "closed"}),
      button("reset all", "breaker", {guard, value: "reset"}))],
  ratelimit: (g, guard) => [
    ...Object.entries(g.limits).map(([rule, limit]) =>
      row(`${rule}: ${limit}`, button("change", "limit", ask(`New limit for ${rule}`, limit, "value", {guard, rule})))),
    row(button("block a key", "block", ask("Address or key to block", "", "key", {guard})),
      button("unblock a key", "block", ask("Address or key to unblock", "", "key", {guard}), "DELETE"),
      button("reset a key", "reset", ask("Address or key to reset", "", "key", {guard})))],
  queue: (g, guard) => [row(
    Object.assign(el("button", "look", "dead letters"), {onclick: () => showDead(guard).catch(error => say(error.message, true))}),
    button("redrive all", "redrive", {guard, id: "all"}))],
};

function card(g) {
  const shadow = g.shadow ? "off" : "on", state = g.state.replaceAll("_", " ") + (g.shadow ? ", shadow" : "");
  return el("section", "",
    row(el("h2", "", g.name), el("span", "dim", g.kind), el("span", state === "normal" ? "state good" : "state bad", state)),
    ...chart(g), row(...g.detail ? [el("span", "dim", g.detail)] : []), ...controls[g.kind]?.(g, g.name) ?? [],
    row(...g.kind === "queue" ? [] : [button(g.shadow ? "leave shadow mode" : "enter shadow mode", "shadow", {guard: g.name, value: shadow})]));
}

function fill(id, rows) {
  $(id).replaceChildren(...rows.length ? rows : [tableRow(el("span", "dim", "None"), "")]);
}

async function showDead(guard) {
  const letters = await call("dead-letters?" + new URLSearchParams({guard}));
  $("dead").hidden = false;
  fill("letters", letters.map(({id, attempts, error}) => tableRow(id, `${attempts} attempts`, error,
    [button("redrive", "redrive", {guard, id}), button("purge", "purge", () => confirm(`Delete ${id} for good?`) && {guard, id})])));
}

const subjectField = {limit: "rule", block: "hash", breaker: "key"};

function draw(state) {
  const kinds = new Map(state.guards.map(g => [g.name, g.kind])), names = new Map(state.clients.map(c => [c.hash, c.client]));
  document.body.className = state.writable ? "" : "read-only";
  $("scope").textContent = "Figures are this replica's. " +
    (!state.writable ? "Read-only." : state.fleet ? "Changes reach every replica." : "So are changes.");
  const problems = Object.entries(state.problems).map(([name, text]) => el("section", "bad", `${name}: ${text}`));
  if ($("problems").textContent !== problems.map(p => p.textContent).join("")) $("problems").replaceChildren(...problems);
  $("guards").replaceChildren(...state.guards.map(card));
  fill("clients", state.clients.map(({client, guard, hash, refusals}) => tableRow(client, guard, String(refusals),
    kinds.get(guard) === "ratelimit" ? [button("block", "block", {guard, hash}), button("reset", "reset", {guard, hash})] : "")));
  fill("settings", state.settings.map(s => tableRow(`${s.guard}: ${s.action}`, names.get(s.subject) ?? s.subject ?? "", s.value,
    `${Math.ceil((new Date(s.expires) - Date.now()) / 60000)} min left`,
    button("undo", s.action, {guard: s.guard, ...s.subject && {[subjectField[s.action]]: s.subject}}, "DELETE"))));
  const unlisted = state.blocks - state.settings.filter(s => s.action === "block").length;
  $("unlisted").textContent = unlisted > 0 ? `${unlisted.toLocaleString("en")} more blocks are not listed.` : "";
}

// A redraw would take away a button that is being pressed, or text that is being copied.
let pressed = false;
addEventListener("pointerdown", () => pressed = true);
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => setTimeout(() => pressed = false));

async function refresh() {
  const failed = "Cannot reach the service: ";
  try {
    const state = await call("state");
    if ($("message").textContent.startsWith(failed)) say("");
    const focused = [...document.querySelectorAll("button")].indexOf(document.activeElement);
    const label = document.activeElement.textContent;
    if (!pressed && getSelection().isCollapsed) draw(state);
    const same = document.querySelectorAll("button")[focused];
    if (same?.textContent === label && same.closest("main")) same.focus({preventScroll: true});
  } catch (error) {
    say(failed + error.message, true);
  }
}

(async function poll() {
  await refresh();
  setTimeout(poll, 2000);
})();
