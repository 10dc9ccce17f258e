// Between moments and what a date field holds, by the browser's time zone.

const padded = (number, digits = 2) => String(number).padStart(digits, "0");

export const dayOf = (date) =>
  `${padded(date.getFullYear(), 4)}-${padded(date.getMonth() + 1)}-${padded(date.getDate())}`;

// The first moment of a day, or of one some days after it.
export function startOf(day, later = 0) {
  const date = new Date(`${day}T00:00`);
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + later);
}

// The same day of the next month, or its last day if it is shorter.
export function monthAfter(day) {
  const date = startOf(day);
  const [year, month] = [date.getFullYear(), date.getMonth()];
  return dayOf(new Date(Math.min(new Date(year, month + 1, date.getDate()), new Date(year, month + 2, 0))));
}
