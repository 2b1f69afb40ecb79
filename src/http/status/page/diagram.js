// The actors as boxes on a grid, with arrows that are fitted to wherever the grid puts them.

/** @import { Load } from "./actors.js" */
import { element, find } from "./dom.js";
import { duration, whole } from "./format.js";
import { mirror } from "./mirror.js";
import { BACKLOG } from "./states.js";

const KUBERNETES = "Kubernetes API";
const VCENTER = "vCenter";
const STRAINED_WAIT_SECONDS = 1;

/**
 * Each box's grid area, and the arrows that leave it. An actor that is not named here takes a free cell.
 * @type {Record<string, { area: string, asks?: string[], notifies?: string[] }>}
 */
const BOXES = {
  [KUBERNETES]: { area: "1 / 1 / 2 / 7", notifies: ["NodeRegistry", "CredentialActor"] },
  DiscoveryCoordinator: { area: "2 / 1", asks: ["SearchWorker"] },
  NodeRegistry: { area: "2 / 2", asks: ["DiscoveryCoordinator", "ZoneActor"] },
  CreationActor: { area: "2 / 3", asks: [KUBERNETES] },
  ClusterIdActor: { area: "2 / 4", asks: [KUBERNETES] },
  DiskQueueActor: { area: "2 / 5", asks: ["TaskActor"] },
  OperationActor: { area: "2 / 6", asks: [KUBERNETES] },
  SearchWorker: { area: "3 / 1", asks: ["VcSessionActor"] },
  ZoneActor: { area: "3 / 2", asks: ["VcSessionActor"] },
  CredentialActor: { area: "3 / 3", notifies: ["VcSessionActor"] },
  CacheActor: { area: "3 / 4", asks: ["VcSessionActor"] },
  TaskActor: { area: "3 / 5", asks: ["VcSessionActor"] },
  VolumeMapActor: { area: "3 / 6" },
  VcSessionActor: {
    area: "4 / 1 / 5 / 7",
    asks: ["LoginActor", VCENTER],
    notifies: ["NodeRegistry", "VolumeMapActor"],
  },
  LoginActor: { area: "5 / 1" },
  [VCENTER]: { area: "5 / 2 / 6 / 7" },
};

/** @typedef {{ name: string, instances: boolean[], depth: number, inFlight: number, wait: number | null }} Box */
/** @typedef {{ path: string, className: string }} Arrow */

const diagram = find("#diagram", HTMLElement);
const showBoxes = mirror(diagram, drawBox);
const showArrows = mirror(find("#diagram g", SVGElement), drawArrow);

new ResizeObserver(fitArrows).observe(diagram);

/**
 * @param {string} term
 * @param {string} value
 */
function figure(term, value) {
  return element("div", "", element("dt", "", term), element("dd", value === "0" ? "zero" : "", value));
}

/** @param {Box} box */
function drawBox({ name, instances, depth, inFlight, wait }) {
  const { area = "auto", asks = [], notifies = [] } = BOXES[name] ?? {};
  const box = element("div", instances.length > 0 ? "actor" : "outside", element("h3", "", name));
  box.dataset.name = name;
  box.style.setProperty("--area", area);
  if (instances.length === 0) return box;

  const ties = [...asks.map((other) => `asks ${other}`), ...notifies.map((other) => `notifies ${other}`)];
  box.classList.toggle("active", instances.includes(true));
  box.classList.toggle("strained", depth >= BACKLOG || (depth > 0 && (wait ?? 0) >= STRAINED_WAIT_SECONDS));
  box.append(
    element(
      "dl",
      "",
      figure("queued", whole(depth)),
      figure("in flight", whole(inFlight)),
      figure("wait", duration(wait)),
    ),
    element("span", "instances", ...instances.map((isActive) => element("i", isActive ? "active" : ""))),
    element("p", "ties", ties.join(", ")),
  );
  return box;
}

/** @param {Arrow} arrow */
function drawArrow({ path, className }) {
  const arrow = document.createElementNS("http://www.w3.org/2000/svg", "path");
  arrow.setAttribute("d", path);
  arrow.setAttribute("class", className);
  return arrow;
}

/** @param {HTMLElement} box */
function edgesOf({ offsetLeft: left, offsetTop: top, offsetWidth, offsetHeight }) {
  return { left, top, right: left + offsetWidth, bottom: top + offsetHeight, middle: top + offsetHeight / 2 };
}

/**
 * @param {HTMLElement} source
 * @param {HTMLElement} target
 * @param {HTMLElement[]} boxes
 */
function route(source, target, boxes) {
  const [from, to] = [edgesOf(source), edgesOf(target)];
  if (from.top === to.top) {
    return from.left < to.left
      ? `M${from.right} ${to.middle}H${to.left}`
      : `M${from.left} ${to.middle}H${to.right}`;
  }
  const x = (Math.max(from.left, to.left) + Math.min(from.right, to.right)) / 2;
  const [start, end] = from.top < to.top ? [from.bottom, to.top] : [from.top, to.bottom];
  const isBlocked = boxes
    .map(edgesOf)
    .some((box) => box.left < x && x < box.right && (box.middle - start) * (box.middle - end) < 0);
  if (!isBlocked) return `M${x} ${start}V${end}`;
  const gutter = to.right + parseFloat(getComputedStyle(diagram).columnGap) * 0.65;
  return `M${gutter} ${start}V${to.middle}H${to.right}`;
}

function fitArrows() {
  const boxes = [...diagram.children].filter((child) => child instanceof HTMLElement);
  const arrows = boxes.flatMap((source) => {
    const { asks = [], notifies = [] } = BOXES[source.dataset.name ?? ""] ?? {};
    return boxes.flatMap((target) => {
      const name = target.dataset.name ?? "";
      if (!asks.includes(name) && !notifies.includes(name)) return [];
      return { path: route(source, target, boxes), className: asks.includes(name) ? "asks" : "notifies" };
    });
  });
  showArrows(arrows);
}

/**
 * The instances of one actor share a box: their work is added up, and the longest wait is shown.
 * @param {Load[]} loads
 */
export function showDiagram(loads) {
  const names = new Set([...Object.keys(BOXES), ...loads.map(({ actor }) => actor)]);
  const boxes = [...names].map((name) => {
    const own = loads.filter(({ actor }) => actor === name);
    const waits = own.flatMap(({ wait }) => wait ?? []);
    return {
      name,
      instances: own.map(({ isActive }) => isActive),
      depth: own.reduce((sum, { depth }) => sum + depth, 0),
      inFlight: own.reduce((sum, { inFlight }) => sum + inFlight, 0),
      wait: waits.length > 0 ? Math.max(...waits) : null,
    };
  });
  showBoxes(
    boxes.filter(({ name, instances }) => instances.length > 0 || name === KUBERNETES || name === VCENTER),
  );
  fitArrows();
}
