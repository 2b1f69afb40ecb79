// The table of Nodes. The report already has the problems first.

/** @import { ClusterNode } from "./report.d.ts" */
import { badge, cell, element, find, rowHeading } from "./dom.js";
import { Listing } from "./listing.js";
import { STATE_TONES, hasProblem } from "./states.js";

const listing = new Listing("#nodes", drawNode, textOf);
const problemsOnly = find("#nodes [type=checkbox]", HTMLInputElement);
/** @type {ClusterNode[]} */
let latest = [];

problemsOnly.addEventListener("change", () => {
  showNodes(latest);
  listing.turnTo(0);
});

find("#totals a", HTMLElement).addEventListener("click", () => {
  listing.search.value = "";
  problemsOnly.checked = true;
  problemsOnly.dispatchEvent(new Event("change"));
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey) return;
  if (event.target instanceof HTMLInputElement && event.target.type === "search") return;
  event.preventDefault();
  listing.search.focus();
});

/** @param {ClusterNode} node */
function drawNode({ name, status, state, problems, isReady, zone, addresses, vm }) {
  const tone = STATE_TONES[state];
  const facts = element(
    "tr",
    "",
    rowHeading(name),
    cell("State", badge(tone, status), isReady ? null : element("small", "", "NotReady")),
    cell("VM", vm?.name ?? null, vm?.power && vm.power !== "on" ? element("small", "", vm.power) : null),
    cell("vCenter", vm?.vcenter ?? null),
    cell("Host", vm?.host ?? null),
    cell("Zone", zone),
    cell("Addresses", ...addresses.map((address) => element("code", "", address))),
  );
  const explanations = problems.map(({ reason, message }) => {
    const wide = element("td", "", element("p", `problem ${tone}`, element("b", "", reason), " ", message));
    wide.colSpan = facts.cells.length;
    return element("tr", "explanation", wide);
  });
  return element("tbody", "", facts, ...explanations);
}

/** @param {ClusterNode} node */
function textOf({ name, status, problems, isReady, zone, addresses, vm }) {
  const said = problems.flatMap(({ reason, message }) => [reason, message]);
  const readiness = isReady ? null : "NotReady";
  return [name, status, readiness, zone, ...addresses, ...Object.values(vm ?? {}), ...said];
}

/** @param {ClusterNode[]} nodes */
export function showNodes(nodes) {
  latest = nodes;
  if (problemsOnly.checked) listing.show(nodes.filter(hasProblem), "No Node has a problem.");
  else listing.show(nodes, "No Nodes are known.");
}
