// What counts as a problem, and how Nodes are coloured.

/** @import { Tone } from "./dom.js" */
/** @import { ClusterNode, NodeState, NodeStatus } from "./report.d.ts" */

/** So many queued messages are worth an operator's attention. */
export const BACKLOG = 100;

/**
 * The words are those of the `nodes` command, in the order in which the summary counts them.
 * @type {Record<NodeStatus, Tone>}
 */
export const STATUS_TONES = {
  stuck: "bad",
  "no-vm": "bad",
  ambiguous: "warn",
  unknown: "warn",
  waiting: "busy",
  initialised: "good",
  foreign: "quiet",
};

/**
 * A row is coloured by urgency, since a Node that is initialised can still have a problem.
 * @type {Record<NodeState, Tone>}
 */
export const STATE_TONES = {
  stuck: "bad",
  missing: "bad",
  warning: "warn",
  unknown: "warn",
  pending: "busy",
  synced: "good",
  unmanaged: "quiet",
};

/** @param {ClusterNode} node */
export function hasProblem(node) {
  return node.problems.length > 0;
}
