// A searchable table that draws one page of rows, however many there are.

import { find, setText } from "./dom.js";
import { whole } from "./format.js";
import { mirror } from "./mirror.js";

const PAGE_SIZE = 25;

/**
 * @template Row
 * @typedef {object} RowKind
 * @property {(row: Row) => HTMLTableSectionElement} draw
 * @property {(row: Row) => string} keyOf What stays the same while a row changes.
 * @property {(row: Row) => (string | null | undefined)[]} textOf The visible text, in which a search finds any part.
 * @property {(row: Row) => string | null | undefined} [hiddenIdOf] A search finds this only as a whole.
 */

/** @template Row */
export class Listing {
  /** @type {Row[]} */
  #rows = [];
  #page = 0;
  /** @type {(search: string) => string} */
  #whenEmpty = () => "";
  #kind;
  #showRows;
  #range;
  #previous;
  #next;

  /**
   * @param {string} section The selector of the element that holds the search box, the table and the pager.
   * @param {RowKind<Row>} kind
   */
  constructor(section, kind) {
    this.search = find(`${section} [type=search]`, HTMLInputElement);
    this.#kind = kind;
    this.#showRows = mirror(find(`${section} table`, HTMLTableElement), kind.draw, kind.keyOf);
    this.#range = find(`${section} .pager p`, HTMLElement);
    this.#previous = find(`${section} [name=previous]`, HTMLButtonElement);
    this.#next = find(`${section} [name=next]`, HTMLButtonElement);
    this.search.addEventListener("input", () => this.turnTo(0));
    this.#previous.addEventListener("click", () => this.turnTo(this.#page - 1));
    this.#next.addEventListener("click", () => this.turnTo(this.#page + 1));
  }

  /**
   * @param {Row[]} rows
   * @param {(search: string) => string} whenEmpty Says why no row is shown. `search` may be empty.
   */
  show(rows, whenEmpty) {
    this.#rows = rows;
    this.#whenEmpty = whenEmpty;
    this.turnTo(this.#page);
  }

  /** @param {number} page */
  turnTo(page) {
    const matches = this.#matches();
    const lastPage = Math.max(Math.ceil(matches.length / PAGE_SIZE) - 1, 0);
    this.#page = Math.min(Math.max(page, 0), lastPage);
    const first = this.#page * PAGE_SIZE;
    const shown = matches.slice(first, first + PAGE_SIZE);
    this.#showRows(shown);

    const range = `${whole(first + 1)}–${whole(first + shown.length)} of ${whole(matches.length)}`;
    setText(this.#range, shown.length > 0 ? range : this.#whenEmpty(this.search.value.trim()));
    this.#previous.hidden = this.#next.hidden = lastPage === 0;
    // A button that is really disabled would drop the keyboard's focus at the last page.
    this.#previous.ariaDisabled = String(this.#page === 0);
    this.#next.ariaDisabled = String(this.#page === lastPage);
  }

  #matches() {
    const words = this.search.value.toLowerCase().match(/\S+/g);
    if (!words) return this.#rows;
    return this.#rows.filter((row) => {
      const text = this.#kind.textOf(row).join(" ").toLowerCase();
      const hiddenId = this.#kind.hiddenIdOf?.(row)?.toLowerCase();
      return words.every((word) => text.includes(word) || word === hiddenId);
    });
  }
}
