// The shape of status.json, which report.rs writes and docs/status.md describes.

export interface Report {
  version: string;
  hostName: string;
  role: "leader" | "standby" | "sole" | "dryRun";
  listingProblem: string | null;
  isDeletionBraked: boolean;
  vcenters: VCenter[];
  actors: Mailbox[];
  nodes: ClusterNode[];
  volumes: Volume[] | null;
}

export interface VCenter {
  name: string;
  server: string;
  state: "watching" | "connecting" | "refused" | "down";
  reason: string | null;
  version: string | null;
}

export interface Mailbox {
  actor: string;
  name: string;
  depth: number;
  inFlight: number;
  messages: number;
  waitSeconds: number;
}

export type NodeState = "stuck" | "missing" | "warning" | "unknown" | "pending" | "synced" | "unmanaged";

export interface ClusterNode {
  name: string;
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
  node: string;
  bytes: number;
  uuid: string | null;
  isVerified: boolean;
}
