// What is wrong beyond single Nodes, each with its cause and what to do about it.

/** @import { Tone } from "./dom.js" */
/** @import { Mailbox, Report, VCenter } from "./report.d.ts" */
import { element, find } from "./dom.js";
import { ago, whole } from "./format.js";
import { mirror } from "./mirror.js";
import { BACKLOG } from "./states.js";

/** @typedef {{ subject: string, tone: Tone, text: string }} Alarm */

const BRAKE =
  "So many VMs are missing that their Nodes are kept. Check the account's role and the config's datacenters.";
const OUT_OF_TOUCH = "What is shown of its VMs may be out of date. Check vCenter and the network to it.";

const showList = mirror(find("#alarms", HTMLElement), drawAlarm, ({ subject }) => subject);

/** @param {Alarm} alarm */
function drawAlarm({ subject, tone, text }) {
  return element("li", `problem ${tone}`, element("b", "", subject), " ", text);
}

/** @param {Mailbox[]} mailboxes */
export function queuedIn(mailboxes) {
  return mailboxes.reduce((sum, { depth }) => sum + depth, 0);
}

/**
 * @param {VCenter} vcenter
 * @returns {Alarm[]}
 */
function vcenterAlarms({ name, state, reason, secondsSinceAnswer, isAnswerOverdue }) {
  const subject = `vCenter ${name}`;
  if (state === "down") return [{ subject, tone: "bad", text: `${reason}. ${OUT_OF_TOUCH}` }];
  if (reason !== null) return [{ subject, tone: "bad", text: reason }];
  if (!isAnswerOverdue || secondsSinceAnswer === null) return [];
  return [{ subject, tone: "warn", text: `It last answered ${ago(secondsSinceAnswer)}. ${OUT_OF_TOUCH}` }];
}

/**
 * @param {Mailbox[]} mailboxes
 * @returns {Alarm[]}
 */
function backlogAlarms(mailboxes) {
  const queued = queuedIn(mailboxes);
  if (queued < BACKLOG) return [];
  const { actor } = mailboxes.reduce((deepest, next) => (next.depth > deepest.depth ? next : deepest));
  const remedy =
    "A burst of work passes. If this lasts, check how fast vCenter answers, and the pod's CPU limit.";
  const text = `${whole(queued)} messages are queued, with the longest queue at ${actor}. ${remedy}`;
  return [{ subject: "Backlog", tone: "warn", text }];
}

/** @param {Report} report */
export function showAlarms({ listingProblem, isDeletionBraked, vcenters, actors }) {
  /** @type {Alarm[]} */
  const alarms = [];
  if (listingProblem !== null) alarms.push({ subject: "Kubernetes", tone: "bad", text: listingProblem });
  if (isDeletionBraked) alarms.push({ subject: "Deletion brake", tone: "bad", text: BRAKE });
  showList([...alarms, ...vcenters.flatMap(vcenterAlarms), ...backlogAlarms(actors)]);
}
