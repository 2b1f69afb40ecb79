// How each state of a Node is worded and coloured.

/** @import { Tone } from "./dom.js" */
/** @import { ClusterNode, NodeState } from "./report.d.ts" */

/** @type {Record<NodeState, { label: string, tone: Tone }>} */
export const NODE_STATES = {
  stuck: { label: "Stuck", tone: "bad" },
  missing: { label: "VM missing", tone: "bad" },
  warning: { label: "Warning", tone: "warn" },
  unknown: { label: "Unknown", tone: "warn" },
  pending: { label: "Pending", tone: "busy" },
  synced: { label: "Synced", tone: "good" },
  unmanaged: { label: "Unmanaged", tone: "quiet" },
};

/** @param {ClusterNode} node */
export function hasProblem(node) {
  return node.problems.length > 0;
}
