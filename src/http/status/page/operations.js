// The table of the volume operations that are running.

/** @import { Operation } from "./report.d.ts" */
import { cell, element, rowHeading } from "./dom.js";
import { whole } from "./format.js";
import { Listing } from "./listing.js";

const listing = new Listing("#operations", {
  draw: drawOperation,
  keyOf: ({ operation, volume }) => `${operation} ${volume}`,
  textOf: ({ volume, operation, step }) => [volume, operation, step],
});

/** @param {Operation} row */
function drawOperation({ operation, volume, step, seconds }) {
  const cells = [cell("Operation", operation), cell("Step", step), cell("Age", `${whole(seconds)}s`)];
  return element("tbody", "", element("tr", "", rowHeading(volume), ...cells));
}

/** @param {Operation[]} operations */
export function showOperations(operations) {
  listing.show(operations, (search) =>
    search ? `No running operation matches “${search}”.` : "No volume operation is running.",
  );
}
