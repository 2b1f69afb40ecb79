// The table of which disk is on which Node.

/** @import { Volume } from "./report.d.ts" */
import { badge, cell, element, rowHeading } from "./dom.js";
import { size } from "./format.js";
import { Listing } from "./listing.js";

const listing = new Listing("#volumes", {
  draw: drawVolume,
  keyOf: ({ node, path }) => `${node} ${path}`,
  textOf: (row) => [row.path, row.id, row.claim, stateOf(row), row.node, size(row.bytes), row.uuid],
});

/** @param {Volume} volume */
function stateOf({ isVerified }) {
  return isVerified ? "Attached" : "As last seen";
}

/** @param {Volume} volume */
function drawVolume(volume) {
  const { path, id, claim, node, bytes, uuid, isVerified } = volume;
  const disk = rowHeading(path);
  if (id) disk.append(element("code", "", id));
  const row = element(
    "tr",
    "",
    disk,
    cell("Claim", claim),
    cell("State", badge(isVerified ? "good" : "warn", stateOf(volume))),
    cell("Node", node),
    cell("Size", size(bytes)),
    cell("UUID", uuid && element("code", "", uuid)),
  );
  return element("tbody", "", row);
}

/** @param {Volume[] | null} volumes */
export function showVolumes(volumes) {
  listing.show(volumes ?? [], (search) => {
    if (!volumes) return "Disks are watched only while CSI is served, with --csi-endpoint.";
    return search ? `No attached volume matches “${search}”.` : "No volume is attached.";
  });
}
