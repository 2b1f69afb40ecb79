// One card for each vCenter.

/** @import { Tone } from "./dom.js" */
/** @import { Report, VCenter } from "./report.d.ts" */
import { badge, element, find } from "./dom.js";
import { ago, counted } from "./format.js";
import { mirror } from "./mirror.js";

/** @type {Record<VCenter["state"], { label: string, tone: Tone }>} */
const STATES = {
  watching: { label: "Watching", tone: "good" },
  connecting: { label: "Connecting", tone: "busy" },
  refused: { label: "Login refused", tone: "bad" },
  down: { label: "Down", tone: "bad" },
};
/** @type {{ label: string, tone: Tone }} */
const OVERDUE = { label: "No answer", tone: "warn" };

const showCards = mirror(find("#vcenters ul", HTMLElement), drawCard, ({ name }) => name);

/** @param {VCenter & { nodes: number }} vcenter */
function drawCard({ name, server, state, reason, version, secondsSinceAnswer, isAnswerOverdue, nodes }) {
  const { label, tone } = isAnswerOverdue ? OVERDUE : STATES[state];
  const answer =
    secondsSinceAnswer === null ? "Has not answered yet" : `Last answered ${ago(secondsSinceAnswer)}`;
  const facts = [server, version && `vSphere ${version}`, nodes && counted(nodes, "Node")];
  return element(
    "li",
    "panel",
    element("h3", "", name),
    badge(tone, label),
    element("p", "facts", facts.filter(Boolean).join(" · ")),
    element("p", "facts answer", answer),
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
