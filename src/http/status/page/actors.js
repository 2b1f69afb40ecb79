// Turns the mailboxes' running totals into present loads, for the diagram and the table under it.

/** @import { Mailbox } from "./report.d.ts" */
import { showDiagram } from "./diagram.js";
import { cell, element, find, rowHeading } from "./dom.js";
import { duration, whole } from "./format.js";
import { mirror } from "./mirror.js";

/**
 * @typedef {Mailbox & { isActive: boolean, wait: number | null }} Load
 * `wait` is the mean of the messages that were taken up in the latest interval that had any.
 */

const showRows = mirror(find("#actors tbody", HTMLElement), drawRow, keyOf);
/** @type {Map<string, Load>} */
let previous = new Map();

/** @param {Mailbox} mailbox */
function keyOf({ actor, name }) {
  return `${actor}/${name}`;
}

/**
 * @param {Mailbox} mailbox
 * @returns {Load}
 */
function loadOf(mailbox) {
  const before = previous.get(keyOf(mailbox));
  // One total tells nothing about the present. Totals fall when the controller restarts.
  if (!before || before.messages > mailbox.messages || before.waitSeconds > mailbox.waitSeconds) {
    return { ...mailbox, isActive: mailbox.inFlight > 0, wait: null };
  }
  const messages = mailbox.messages - before.messages;
  return {
    ...mailbox,
    isActive: mailbox.inFlight > 0 || messages > 0,
    wait: messages > 0 ? (mailbox.waitSeconds - before.waitSeconds) / messages : before.wait,
  };
}

/** @param {Load} load */
function drawRow({ actor, name, depth, inFlight, wait, messages }) {
  const heading = rowHeading(actor);
  return element(
    "tr",
    "",
    heading,
    cell("Name", name || null),
    cell("Queued", whole(depth)),
    cell("In flight", whole(inFlight)),
    cell("Wait", duration(wait)),
    cell("Messages", whole(messages)),
  );
}

/** @param {Mailbox[]} mailboxes */
export function showActors(mailboxes) {
  const loads = mailboxes.map(loadOf);
  previous = new Map(loads.map((load) => [keyOf(load), load]));
  showDiagram(loads);
  showRows(loads);
}
