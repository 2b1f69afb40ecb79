// Builds elements. Strings only ever become text nodes, so a name can never turn into markup.

/** @typedef {"good" | "warn" | "bad" | "busy" | "quiet"} Tone */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string | null)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== null));
  return made;
}

/**
 * @template {Element} Found
 * @param {string} selector
 * @param {new () => Found} type
 */
export function find(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return element("span", `badge ${tone}`, text);
}

/**
 * A narrow screen has no column heads, and shows `label` instead.
 * @param {string} label
 * @param {...(Node | string | null)} content
 */
export function cell(label, ...content) {
  const made = element("td", "", ...content);
  made.dataset.label = label;
  return made;
}

/**
 * Leaves equal text alone, or a screen reader would announce it at every update.
 * @param {Element} target
 * @param {string} text
 */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** @param {string} text */
export function rowHeading(text) {
  const heading = element("th", "", text);
  heading.scope = "row";
  return heading;
}
