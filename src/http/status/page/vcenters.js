// One card for each vCenter.

/** @import { Tone } from "./dom.js" */
/** @import { Report, VCenter } from "./report.d.ts" */
import { badge, element, find, mirror } from "./dom.js";
import { counted } from "./format.js";

/** @type {Record<VCenter["state"], { label: string, tone: Tone }>} */
const STATES = {
  watching: { label: "Watching", tone: "good" },
  connecting: { label: "Connecting", tone: "busy" },
  refused: { label: "Login refused", tone: "bad" },
  down: { label: "Down", tone: "bad" },
};

const showCards = mirror(find("#vcenters ul", HTMLElement), drawCard);

/** @param {VCenter & { nodes: number }} vcenter */
function drawCard({ name, server, state, reason, version, nodes }) {
  const { label, tone } = STATES[state];
  const facts = [server, version && `vSphere ${version}`, nodes && counted(nodes, "Node")];
  return element(
    "li",
    "panel",
    element("h3", "", name),
    badge(tone, label),
    element("p", "facts", facts.filter(Boolean).join(" · ")),
    reason && element("p", `problem ${tone}`, reason),
  );
}

/** @param {Report} report */
export function showVCenters({ vcenters, nodes }) {
  showCards(
    vcenters.map((vcenter) => ({
      ...vcenter,
      nodes: nodes.filter(({ vm }) => vm?.vcenter === vcenter.name).length,
    })),
  );
}
