// Marks for the time axis. Charts plot plain milliseconds, so the hour that daylight saving repeats is not folded over.

import { DAY, HOUR, MINUTE, SECOND, clock, day, month } from "./format.js";

const STEPS = [
  ...[1, 2, 5, 10, 15, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 4, 7, 14].map((count) => count * DAY),
];
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 600];

/** About `most` round local times, as Plotly takes them. */
export function timeTicks(start, end, most) {
  const least = (end - start) / most;
  const step = STEPS.find((size) => size >= least);
  const dates = step ? evenly(start, end, step) : monthly(start, end, least);
  const label = (date) => {
    if (!step) return `${month(date)} ${date.getFullYear()}`;
    return step >= DAY || clock(date, true) === "00:00:00" ? day(date) : clock(date, step < MINUTE);
  };
  return { tickmode: "array", tickvals: dates.map(Number), ticktext: dates.map(label) };
}

function evenly(start, end, step) {
  // Zones differ from UTC by quarters of an hour, so every round local time is among those tried.
  const stride = Math.min(step, 15 * MINUTE);
  const dates = [];
  for (let time = Math.ceil(start / stride) * stride; time <= end; time += stride) {
    const date = new Date(time);
    if ((time - date.getTimezoneOffset() * MINUTE) % step === 0) dates.push(date);
  }
  return dates;
}

function monthly(start, end, least) {
  const months = MONTH_STEPS.find((count) => count * 30 * DAY >= least) ?? MONTH_STEPS.at(-1);
  const dates = [];
  for (
    let date = new Date(new Date(start).getFullYear(), 0);
    date <= end;
    date = new Date(date.getFullYear(), date.getMonth() + months)
  ) {
    if (date >= start) dates.push(date);
  }
  return dates;
}
