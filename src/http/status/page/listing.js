// A searchable table that draws one page of rows, however many there are.

import { find, mirror, setText } from "./dom.js";
import { whole } from "./format.js";

const PAGE_SIZE = 25;

/** @template Row */
export class Listing {
  /** @type {Row[]} */
  #rows = [];
  #page = 0;
  #whenEmpty = "";
  #textOf;
  #showRows;
  #range;
  #previous;
  #next;

  /**
   * @param {string} section The selector of the element that holds the search box, the table and the pager.
   * @param {(row: Row) => HTMLTableSectionElement} draw
   * @param {(row: Row) => (string | null | undefined)[]} textOf What a search looks through.
   */
  constructor(section, draw, textOf) {
    this.search = find(`${section} [type=search]`, HTMLInputElement);
    this.#textOf = textOf;
    this.#showRows = mirror(find(`${section} table`, HTMLTableElement), draw);
    this.#range = find(`${section} .pager p`, HTMLElement);
    this.#previous = find(`${section} [name=previous]`, HTMLButtonElement);
    this.#next = find(`${section} [name=next]`, HTMLButtonElement);
    this.search.addEventListener("input", () => this.turnTo(0));
    this.#previous.addEventListener("click", () => this.turnTo(this.#page - 1));
    this.#next.addEventListener("click", () => this.turnTo(this.#page + 1));
  }

  /**
   * @param {Row[]} rows
   * @param {string} whenEmpty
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
    const nothing = this.#rows.length > 0 ? "Nothing matches the search." : this.#whenEmpty;
    setText(this.#range, shown.length > 0 ? range : nothing);
    this.#previous.hidden = this.#next.hidden = lastPage === 0;
    // A button that is really disabled would drop the keyboard's focus at the last page.
    this.#previous.ariaDisabled = String(this.#page === 0);
    this.#next.ariaDisabled = String(this.#page === lastPage);
  }

  #matches() {
    const words = this.search.value.toLowerCase().match(/\S+/g);
    if (!words) return this.#rows;
    return this.#rows.filter((row) => {
      const text = this.#textOf(row).join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
  }
}
