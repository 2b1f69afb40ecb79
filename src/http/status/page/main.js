// Polls status.json, hands each report to the sections, and says when contact is lost.

/** @import { Report } from "./report.d.ts" */
import { showActors } from "./actors.js";
import { find, setText } from "./dom.js";
import { showNodes } from "./nodes.js";
import { showOperations } from "./operations.js";
import { showSummary } from "./summary.js";
import { showVCenters } from "./vcenters.js";
import { showVolumes } from "./volumes.js";

const DEADLINE_MS = 8000;
const SHORTEST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 10_000;
/** A large cluster or a slow link is asked less often. */
const PAUSE_PER_MS_TAKEN = 4;

const main = find("main", HTMLElement);
const contact = find("#contact", HTMLElement);
const lost = find("#lost", HTMLElement);

/** @returns {Promise<Report>} */
async function fetchReport() {
  const reply = await fetch("status.json", { signal: AbortSignal.timeout(DEADLINE_MS) });
  if (!reply.ok) throw new Error(`it answered HTTP ${reply.status}`);
  return reply.json();
}

/** @param {unknown} error */
function causeOf(error) {
  if (error instanceof DOMException && error.name === "TimeoutError") return "it does not answer in time";
  if (error instanceof SyntaxError) return "its answer is no status report";
  return error instanceof Error && !(error instanceof TypeError) ? error.message : "it cannot be reached";
}

/** @param {Report} report */
function show(report) {
  const isFirst = main.hidden;
  main.hidden = false;
  showSummary(report);
  showVCenters(report);
  showActors(report.actors);
  showNodes(report.nodes);
  showVolumes(report.volumes);
  showOperations(report.operations);
  document.body.dataset.contact = "live";
  contact.className = "badge good";
  setText(contact, "Live");
  setText(lost, "");
  // The browser looked for the address's section while that was still hidden.
  if (isFirst && location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

/**
 * @param {string} cause
 * @param {Date | null} lastContact
 */
function showLoss(cause, lastContact) {
  const age = lastContact ? ` What you see is from ${lastContact.toLocaleString()}.` : "";
  document.title = "No contact · vsphere-provider";
  document.body.dataset.contact = "lost";
  contact.className = "badge bad";
  setText(contact, "No contact");
  setText(lost, `Lost contact with the controller: ${cause}.${age} Trying again.`);
}

/** A tab that nobody looks at costs the controller nothing. */
async function untilVisible() {
  while (document.hidden) {
    document.title = "Paused · vsphere-provider";
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/** @type {Date | null} */
let lastContact = null;
for (;;) {
  const started = performance.now();
  let pause = SHORTEST_PAUSE_MS;
  try {
    show(await fetchReport());
    lastContact = new Date();
    pause = Math.min(Math.max(pause, (performance.now() - started) * PAUSE_PER_MS_TAKEN), LONGEST_PAUSE_MS);
  } catch (error) {
    showLoss(causeOf(error), lastContact);
  }
  await new Promise((resolve) => setTimeout(resolve, pause));
  await untilVisible();
}
