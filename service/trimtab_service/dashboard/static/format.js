// Numbers and times as text. Times are in the reader's zone, with the month by name so that no date is ambiguous.

export const NOTHING = "–";
export const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 36e5, 864e5];
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const two = (number) => String(number).padStart(2, "0");

export const count = (value) => WHOLE.format(value);
export const counted = (value, noun, plural = `${noun}s`) => `${count(value)} ${value === 1 ? noun : plural}`;
export const percent = (share, digits = 1) => (share == null ? NOTHING : `${(100 * share).toFixed(digits)}%`);
export const withUnits = (text, units) => (units && text !== NOTHING ? `${text} ${units}` : text);
export const words = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");

/** A computed figure, to so many significant digits. */
export function number(value, digits = 4) {
  if (value == null) return NOTHING;
  const size = Math.abs(value);
  if (size >= 1e9 || (size && size < 1e-4)) return value.toExponential(digits - 1);
  return size >= 10 ** (digits - 1) - 0.5 ? count(value) : size ? value.toPrecision(digits) : "0";
}

export const signed = (change) => (change > 0 ? "+" : "") + number(change, 3);

/** A prediction and its bounds to the same decimals, and enough of them to tell the bounds apart. */
export function estimate(value, lower, upper) {
  const size = Math.max(Math.abs(value), Math.abs(lower), Math.abs(upper));
  if (!(upper > lower) || size >= 1e9 || size < 1e-4) return [value, lower, upper].map((each) => number(each, 6));
  const decimals = Math.min(
    Math.max(3 - Math.floor(Math.log10(size)), 1 - Math.floor(Math.log10(upper - lower)), 0),
    8,
  );
  return [value, lower, upper].map((each) => (decimals ? each.toFixed(decimals) : count(each)));
}

/** A reading or a class, as it was sent but for the noise in a float's last digits. */
export function reading(value) {
  if (value == null) return NOTHING;
  return typeof value === "number" && !Number.isInteger(value) ? String(+value.toPrecision(7)) : String(value);
}

export const month = (date) => MONTHS[date.getMonth()];
export const day = (date) => `${date.getDate()} ${month(date)}`;
export const clock = (date, seconds) =>
  [date.getHours(), date.getMinutes(), ...(seconds ? [date.getSeconds()] : [])].map(two).join(":");

export function moment(time, seconds = true) {
  if (time == null) return NOTHING;
  const date = new Date(time);
  return `${day(date)} ${date.getFullYear()}, ${clock(date, seconds)}`;
}

/** As a datetime-local field takes it. */
export function fieldTime(time) {
  const date = new Date(time);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}T${clock(date, true)}`;
}

/** A time, or a row of a model without times. */
export const place = (at, timestamped) => (timestamped ? moment(at) : `row ${count(at)}`);

/** When a prediction, label or record of the API belongs. */
export const placeOf = ({ timestamp, row }) => (timestamp || row == null ? moment(timestamp) : place(row, false));

export function span(start, end, timestamped) {
  if (end <= start) return place(start, timestamped);
  if (!timestamped) return `rows ${count(start)} to ${count(end)}`;
  const seconds = end - start < 10 * MINUTE;
  const sameDay = new Date(start).toDateString() === new Date(end).toDateString();
  return `${moment(start, seconds)} to ${sameDay ? clock(new Date(end), seconds) : moment(end, seconds)}`;
}

export function duration(ms) {
  const units = [
    [DAY, "days"],
    [HOUR, "h"],
    [MINUTE, "min"],
  ];
  const [size, unit] = units.find(([size]) => ms >= 2 * size) ?? [SECOND, "s"];
  return `${ms && ms < SECOND ? ms / SECOND : count(ms / size)} ${unit}`;
}

export const ago = (seconds) => (seconds < 1 ? "just now" : `${duration(seconds * SECOND)} ago`);

/** The service's own sentences give times in UTC. */
export const inLocalTime = (message) => message.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => moment(time));
