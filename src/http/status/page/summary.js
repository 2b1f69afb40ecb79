// The top of the page: which replica this is, and whether anything needs attention.

/** @import { Report } from "./report.d.ts" */
import { queuedIn, showAlarms } from "./alarms.js";
import { badge, element, find, setText } from "./dom.js";
import { counted, whole } from "./format.js";
import { mirror } from "./mirror.js";
import { BACKLOG, STATUS_TONES, hasProblem } from "./states.js";

const ROLES = {
  leader: "Leader",
  standby: "Standby",
  sole: "Sole replica",
  dryRun: "Dry run",
  volumesOnly: "Volumes only",
};

const verdict = find("#verdict", HTMLElement);
const totals = find("#totals span", HTMLElement);
const shortcut = find("#totals a", HTMLElement);
const showReplica = mirror(find("#replica", HTMLElement), drawReplica);
const showShares = mirror(find("#shares", HTMLElement), drawShare);

/** @param {Pick<Report, "role" | "hostName" | "version">} replica */
function drawReplica({ role, hostName, version }) {
  const tone = role === "leader" || role === "sole" ? "busy" : "quiet";
  return element("span", "", badge(tone, ROLES[role]), ` ${hostName} · v${version}`);
}

/** @param {{ tone: string, count: number }} share */
function drawShare({ tone, count }) {
  const share = element("span", tone);
  share.style.flexGrow = String(count);
  return share;
}

/** @param {Report} report */
function judge({ listingProblem, vcenters, nodes, actors }) {
  const failing = vcenters.filter((vcenter) => vcenter.reason !== null).length;
  const troubled = nodes.filter(hasProblem).length;
  if (failing + troubled > 0) {
    const subjects = [failing && counted(failing, "vCenter"), troubled && counted(troubled, "Node")];
    const verb = failing + troubled === 1 ? "needs" : "need";
    return { tone: "bad", text: `${subjects.filter(Boolean).join(" and ")} ${verb} attention` };
  }
  if (listingProblem !== null) return { tone: "bad", text: "The Nodes are not known" };
  const silent = vcenters.filter(({ isAnswerOverdue }) => isAnswerOverdue).length;
  if (silent > 0)
    return { tone: "warn", text: `${counted(silent, "vCenter does", "vCenters do")} not answer` };
  if (queuedIn(actors) >= BACKLOG) return { tone: "warn", text: "The controller is behind" };
  const isSettling =
    vcenters.some(({ state }) => state === "connecting") || nodes.some(({ state }) => state === "pending");
  return isSettling ? { tone: "busy", text: "Catching up" } : { tone: "good", text: "All is well" };
}

/** @param {Report} report */
export function showSummary(report) {
  const { role, hostName, version, nodes } = report;
  const { tone, text } = judge(report);
  const shares = Object.entries(STATUS_TONES)
    .map(([label, tone]) => ({ label, tone, count: nodes.filter((node) => node.status === label).length }))
    .filter(({ count }) => count > 0);
  const parts = shares.map(({ label, count }) => `${whole(count)} ${label}`);

  document.title = `${text} · vsphere-provider`;
  verdict.className = tone;
  setText(verdict, text);
  setText(totals, [counted(nodes.length, "Node"), ...parts].join(" · "));
  shortcut.hidden = !nodes.some(hasProblem);
  showShares(shares);
  showReplica([{ role, hostName, version }]);
  showAlarms(report);
}
