// Numbers, as people read them.

const WHOLE = new Intl.NumberFormat("en");
const ROUGH = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const SIZE = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

/** @param {number} value */
export function whole(value) {
  return WHOLE.format(value);
}

/**
 * @param {number} count
 * @param {string} one
 * @param {string} many
 */
export function counted(count, one, many = `${one}s`) {
  return `${whole(count)} ${count === 1 ? one : many}`;
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds < 0.001) return `${ROUGH.format(seconds * 1e6)}µs`;
  return seconds < 1 ? `${ROUGH.format(seconds * 1e3)}ms` : `${ROUGH.format(seconds)}s`;
}

/** @param {number} seconds */
export function ago(seconds) {
  if (seconds < 120) return `${seconds} s ago`;
  return seconds < 7200
    ? `${Math.floor(seconds / 60)} min ago`
    : `${whole(Math.floor(seconds / 3600))} h ago`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), SIZE_UNITS.length - 1);
  return `${SIZE.format(bytes / 1024 ** power)} ${SIZE_UNITS[power]}`;
}
