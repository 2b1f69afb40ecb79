// Updates a list of elements with as few changes as it can, so that a selection survives each report.

/**
 * Returns a function that makes `parent` show one element for each item.
 * @template Item
 * @param {Element} parent
 * @param {(item: Item) => Element} draw
 * @param {(item: Item) => string} keyOf An item that keeps its key is updated in place.
 * @returns {(items: Item[]) => void}
 */
export function mirror(parent, draw, keyOf = JSON.stringify) {
  /** @type {Map<string, ChildNode>} */
  let shown = new Map();
  return (items) => {
    /** @type {typeof shown} */
    const wanted = new Map();
    for (const item of items) {
      let key = keyOf(item);
      while (wanted.has(key)) key += "+";
      const old = shown.get(key);
      wanted.set(key, old ? update(old, draw(item)) : draw(item));
    }
    for (const [key, child] of shown) if (!wanted.has(key)) child.remove();
    /** @type {ChildNode | null} */
    let following = null;
    for (const child of [...wanted.values()].reverse()) {
      if (child.parentNode !== parent || child.nextSibling !== following)
        parent.insertBefore(child, following);
      following = child;
    }
    shown = wanted;
  };
}

/**
 * Returns whichever of the two is in the page afterwards.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old instanceof Text && fresh instanceof Text) {
    rewrite(old, fresh.data);
    return old;
  }
  if (old.childNodes.length !== fresh.childNodes.length || !old.cloneNode().isEqualNode(fresh.cloneNode())) {
    old.replaceWith(fresh);
    return fresh;
  }
  [...fresh.childNodes].forEach((child, index) => update(old.childNodes.item(index), child));
  return old;
}

/**
 * Replaces only the characters that differ, such as the digits of a countdown.
 * @param {Text} node
 * @param {string} text
 */
function rewrite(node, text) {
  const shortest = Math.min(node.length, text.length);
  let [head, tail] = [0, 0];
  while (head < shortest && node.data[head] === text[head]) head++;
  while (head + tail < shortest && node.data.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, node.length - head - tail, text.slice(head, text.length - tail));
}
