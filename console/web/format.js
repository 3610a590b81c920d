// Numbers, sizes and times as text.

const NONE = '–';

/** @param {number | null} value */
export function number(value) {
  return value === null ? NONE : value.toLocaleString('en', { maximumFractionDigits: 1 });
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/** @param {number} value */
export function bytes(value) {
  const units = ['bytes', 'kB', 'MB', 'GB', 'TB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);

  return `${number(value / 1024 ** power)} ${units[power]}`;
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return NONE;
  if (seconds === 0) return '0 s';
  if (seconds < 1) return `${Math.ceil(seconds * 1000)} ms`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return count(Math.round(seconds / 86_400), 'day');
}

/**
 * In the browser's time zone. PostgreSQL has times that JavaScript lacks, which stay as they came.
 *
 * @param {string} time
 */
export function localTime(time) {
  const date = new Date(time);

  if (!/^\d{4}-.*[\dZ]$/.test(time) || Number.isNaN(date.getTime())) return time;
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, -5).replace('T', ' ');
}

/** @param {string} time */
export function fromNow(time) {
  const seconds = Math.round((Date.parse(time) - Date.now()) / 1000);

  if (Number.isNaN(seconds)) return '';
  return seconds >= 0 ? `in ${duration(seconds)}` : `${duration(-seconds)} ago`;
}
