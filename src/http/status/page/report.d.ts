// The shape of status.json, which report.rs writes and docs/reference/status.md describes.

export interface Report {
  version: string;
  hostName: string;
  role: "leader" | "standby" | "sole" | "dryRun" | "volumesOnly";
  listingProblem: string | null;
  isDeletionBraked: boolean;
  vcenters: VCenter[];
  actors: Mailbox[];
  nodes: ClusterNode[];
  volumes: Volume[] | null;
  operations: Operation[];
}

export interface VCenter {
  name: string;
  server: string;
  state: "watching" | "connecting" | "refused" | "down";
  reason: string | null;
  version: string | null;
  secondsSinceAnswer: number | null;
  isAnswerOverdue: boolean;
}

export interface Mailbox {
  actor: string;
  name: string;
  depth: number;
  inFlight: number;
  messages: number;
  waitSeconds: number;
}

export type NodeStatus = "initialised" | "waiting" | "stuck" | "no-vm" | "ambiguous" | "unknown" | "foreign";
export type NodeState = "stuck" | "missing" | "warning" | "unknown" | "pending" | "synced" | "unmanaged";

export interface ClusterNode {
  name: string;
  status: NodeStatus;
  state: NodeState;
  problems: { reason: string; message: string }[];
  isReady: boolean;
  zone: string | null;
  addresses: string[];
  vm: {
    name: string;
    uuid: string | null;
    vcenter: string;
    host: string | null;
    power: string | null;
  } | null;
}

export interface Volume {
  path: string;
  id: string | null;
  claim: string | null;
  node: string;
  bytes: number;
  uuid: string | null;
  isVerified: boolean;
}

export interface Operation {
  operation: string;
  volume: string;
  step: string;
  seconds: number;
}
