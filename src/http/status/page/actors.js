// Turns the mailboxes' running totals into present loads, for the diagram and the table under it.

/** @import { Mailbox } from "./report.d.ts" */
import { showDiagram } from "./diagram.js";
import { cell, element, find, mirror, rowHeading } from "./dom.js";
import { duration, whole } from "./format.js";

/**
 * @typedef {Mailbox & { isActive: boolean, wait: number | null }} Load
 * `wait` is the mean of the messages that were taken up in the latest interval that had any.
 */

const showRows = mirror(find("#actors tbody", HTMLElement), drawRow);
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
  const known = previous.get(keyOf(mailbox));
  // Totals fall when the controller restarts.
  const before =
    known && known.messages <= mailbox.messages && known.waitSeconds <= mailbox.waitSeconds ? known : null;
  const messages = mailbox.messages - (before?.messages ?? 0);
  const waited = mailbox.waitSeconds - (before?.waitSeconds ?? 0);
  return {
    ...mailbox,
    isActive: mailbox.inFlight > 0 || (before !== null && messages > 0),
    wait: messages > 0 ? waited / messages : (before?.wait ?? null),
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
