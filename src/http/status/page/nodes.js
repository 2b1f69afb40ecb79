// The table of Nodes. The report already has the problems first.

/** @import { ClusterNode } from "./report.d.ts" */
import { badge, cell, element, find, rowHeading } from "./dom.js";
import { Listing } from "./listing.js";
import { STATE_TONES, hasProblem } from "./states.js";

const listing = new Listing("#nodes", {
  draw: drawNode,
  keyOf: ({ name }) => name,
  textOf,
  hiddenIdOf: ({ vm }) => vm?.uuid,
});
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
  // Focus alone would scroll only as far as the search box, and leave the results below the window.
  listing.search.focus({ preventScroll: true });
  find("#nodes", HTMLElement).scrollIntoView();
});

/** @param {ClusterNode["vm"]} vm */
function unusualPower(vm) {
  return vm && vm.power !== "on" ? vm.power : null;
}

/** @param {ClusterNode} node */
function drawNode({ name, status, state, problems, isReady, zone, addresses, vm }) {
  const tone = STATE_TONES[state];
  const power = unusualPower(vm);
  const facts = element(
    "tr",
    "",
    rowHeading(name),
    cell("State", badge(tone, status), isReady ? null : element("small", "", "NotReady")),
    cell("VM", vm?.name ?? null, power && element("small", "", power)),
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
  return [
    name,
    status,
    readiness,
    vm?.name,
    unusualPower(vm),
    vm?.vcenter,
    vm?.host,
    zone,
    ...addresses,
    ...said,
  ];
}

/** @param {string} search */
function whenEmpty(search) {
  if (!problemsOnly.checked) return search ? `No Node matches “${search}”.` : "No Nodes are known.";
  const finding = search ? `No Node with a problem matches “${search}”.` : "No Node has a problem.";
  return `${finding} Turn off “Problems only” to include the others.`;
}

/** @param {ClusterNode[]} nodes */
export function showNodes(nodes) {
  latest = nodes;
  listing.show(problemsOnly.checked ? nodes.filter(hasProblem) : nodes, whenEmpty);
}
