// The table of the volume operations that are running. It is hidden while there are none.

/** @import { Operation } from "./report.d.ts" */
import { cell, element, find, rowHeading } from "./dom.js";
import { whole } from "./format.js";
import { Listing } from "./listing.js";

const section = find("#operations", HTMLElement);
const listing = new Listing("#operations", drawOperation, (row) => [row.volume, row.operation, row.step]);

/** @param {Operation} row */
function drawOperation({ operation, volume, step, seconds }) {
  const cells = [cell("Operation", operation), cell("Step", step), cell("Age", `${whole(seconds)}s`)];
  return element("tbody", "", element("tr", "", rowHeading(volume), ...cells));
}

/** @param {Operation[]} operations */
export function showOperations(operations) {
  section.hidden = operations.length === 0;
  listing.show(operations, "");
}
