// Numbers as text, and sums of them.
const wholeNumbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const count = (n) => wholeNumbers.format(n);
const decimal = (x) => (x >= 100 || x === 0 ? count(x) : x.toPrecision(3));
const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const duration = (ns) => (ns < 1e6 ? `${decimal(ns / 1e3)} µs` : `${decimal(ns / 1e6)} ms`);

function bytes(n) {
  const unit = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return unit ? `${(n / 1024 ** unit).toFixed(1)} ${["", "KiB", "MiB", "GiB", "TiB"][unit]}` : `${n} B`;
}

const sum = (items, of = (item) => item) => items.reduce((total, item) => total + of(item), 0);
const largest = (items, of = (item) => item) => items.reduce((most, item) => Math.max(most, of(item)), 0);
const clamp = (n, least, most) => Math.max(least, Math.min(n, most));
const range = (n) => [...Array(n).keys()];
