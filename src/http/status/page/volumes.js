// The table of which disk is on which Node.

/** @import { Volume } from "./report.d.ts" */
import { badge, cell, element, rowHeading } from "./dom.js";
import { size } from "./format.js";
import { Listing } from "./listing.js";

const listing = new Listing("#volumes", drawVolume, ({ path, node, uuid }) => [path, node, uuid]);

/** @param {Volume} volume */
function drawVolume({ path, node, bytes, uuid, isVerified }) {
  const row = element(
    "tr",
    "",
    rowHeading(path),
    cell("State", isVerified ? badge("good", "Attached") : badge("warn", "As last seen")),
    cell("Node", node),
    cell("Size", size(bytes)),
    cell("UUID", uuid && element("code", "", uuid)),
  );
  return element("tbody", "", row);
}

/** @param {Volume[] | null} volumes */
export function showVolumes(volumes) {
  if (volumes) listing.show(volumes, "No volume is attached.");
  else listing.show([], "Disks are watched only while CSI is served, with --csi-endpoint.");
}
