// A table that sorts, filters and selects. It makes elements for one page of rows at a time.
const rowsPerPage = 200;

// A column has a title, a value to sort and filter by, and optionally a way to show it. The one marked
// main heads a row on a narrow screen. The options are:
//   search   whether there is a filter box, beside which go the tools
//   pick     what a click, Enter or Space does with a row
//   fold     { label, has, content }, for rows that unfold
class Table {
  constructor(rows, columns, options = {}) {
    Object.assign(this, { rows, columns, options, page: 0, order: null, current: null, unfolded: new Set(), lines: new Map() });
    this.keeps = () => true;
    this.isRelated = () => false;
    this.filter = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
    this.filter.addEventListener("input", () => this.refresh());
    this.heads = columns.map((column) => this.head(column));
    this.body = html("tbody", {});
    this.body.addEventListener("keydown", (event) => this.press(event));
    this.scroller = html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, this.heads)), this.body));
    this.place = html("span", {});
    this.pager = controls(button("Previous", () => this.turnTo(this.page - 1)), button("Next", () => this.turnTo(this.page + 1)), this.place);
    this.node = html("div", { class: "table" }, options.search ? controls(this.filter, options.tools ?? []) : [], this.scroller, this.pager);
    this.refresh();
  }

  head(column) {
    const head = html("th", { class: cellClass(column), scope: "col" });
    const sort = () => {
      const sign = head.getAttribute("aria-sort") === "descending" ? 1 : -1;
      for (const other of this.heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      this.order = (a, b) => sign * ((column.value(a) > column.value(b)) - (column.value(a) < column.value(b)));
      this.refresh();
    };
    head.append(button(column.title, sort));
    return head;
  }

  refresh() {
    const wanted = this.filter.value.toLowerCase();
    const matches = (row) => !wanted || this.columns.some((column) => !column.number && column.value(row).toLowerCase().includes(wanted));
    this.shown = this.rows.filter((row) => this.keeps(row) && matches(row));
    if (this.order) this.shown.sort(this.order);
    this.turnTo(0);
  }

  turnTo(page) {
    this.page = clamp(page, 0, Math.ceil(this.shown.length / rowsPerPage) - 1);
    const first = this.page * rowsPerPage;
    const rows = this.shown.slice(first, first + rowsPerPage);
    this.lines = new Map(rows.map((row) => [row, this.line(row)]));
    this.body.replaceChildren(...this.lines.values());
    for (const row of rows.filter((row) => this.unfolded.has(row))) this.unfold(row, true);
    if (!rows.length) this.body.append(html("tr", { class: "detail" }, html("td", { colspan: this.columns.length }, "Nothing to list.")));
    this.place.textContent = `${count(first + 1)} to ${count(first + rows.length)} of ${count(this.shown.length)}`;
    this.pager.hidden = this.shown.length <= rowsPerPage;
    this.scroller.scrollTop = 0;
    this.markLines();
  }

  line(row) {
    const cells = this.columns.map((column) => {
      const value = column.value(row);
      return html("td", { class: cellClass(column), "data-title": column.title }, column.show ? column.show(value, row) : String(value));
    });
    const line = html("tr", {}, cells);
    if (this.options.fold?.has(row)) {
      const toggle = () => this.unfold(row, !this.unfolded.has(row));
      line.querySelector(".main").prepend(button(this.options.fold.label, toggle, { class: "fold", "aria-expanded": false }));
    }
    if (this.options.pick) line.addEventListener("click", () => this.options.pick(row));
    return line;
  }

  unfold(row, open) {
    const line = this.lines.get(row);
    line.querySelector(".fold").setAttribute("aria-expanded", open);
    if (open) {
      this.unfolded.add(row);
      line.after(html("tr", { class: "detail" }, html("td", { colspan: this.columns.length }, this.options.fold.content(row))));
    } else {
      this.unfolded.delete(row);
      line.nextSibling.remove();
    }
  }

  // The Tab key stops at one row, and the arrows move from there.
  markLines() {
    const stop = this.lines.has(this.current) ? this.current : this.lines.keys().next().value;
    for (const [row, line] of this.lines) {
      line.setAttribute("aria-current", row === this.current);
      line.classList.toggle("related", this.isRelated(row));
      for (const node of [line, ...line.querySelectorAll("button")]) node.tabIndex = row === stop ? 0 : -1;
    }
  }

  // mark makes one row current, or none, and scrolls the table to it or to the first that is related.
  mark(current, isRelated = () => false) {
    Object.assign(this, { current, isRelated });
    if (current && !this.shown.includes(current) && this.filter.value) {
      this.filter.value = "";
      this.refresh();
    }
    const position = current ? this.shown.indexOf(current) : this.shown.findIndex(isRelated);
    const page = Math.floor(position / rowsPerPage);
    if (position >= 0 && page !== this.page) this.turnTo(page);
    this.markLines();
    if (position >= 0) this.reveal(this.lines.get(this.shown[position]));
  }

  // reveal scrolls the table alone, and never the page.
  reveal(line) {
    const box = line.getBoundingClientRect();
    const frame = this.scroller.getBoundingClientRect();
    const top = frame.top + this.heads[0].closest("thead").offsetHeight;
    if (box.top < top) this.scroller.scrollTop += box.top - top;
    else if (box.bottom > frame.bottom) this.scroller.scrollTop += box.bottom - frame.bottom;
  }

  press(event) {
    const row = [...this.lines].find(([, line]) => line === event.target)?.[0];
    if (!row) return;
    const position = this.shown.indexOf(row);
    const moves = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity, Enter: 0, " ": 0 };
    const opens = { ArrowRight: true, ArrowLeft: false }[event.key];
    if (opens !== undefined && this.options.fold?.has(row)) {
      if (opens !== this.unfolded.has(row)) this.unfold(row, opens);
    } else if (event.key in moves) {
      const next = this.shown[clamp(position + moves[event.key], 0, this.shown.length - 1)];
      this.options.pick ? this.options.pick(next) : this.mark(next);
      this.lines.get(next).focus();
    } else {
      return;
    }
    event.preventDefault();
  }
}

const cellClass = (column) => (column.main ? "main" : column.number ? "number" : "");
const numberColumn = (title, value, show = count) => ({ title, value, show, number: true });
const orBlank = (show) => (n) => (n ? show(n) : "");
const onlyIf = (condition, ...items) => (condition ? items : []);

// clipped keeps a long name to a few lines, except in the selected row.
const clipped = (text) => html("span", { class: "clipped", title: text }, text);
